//go:build e2e

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var stories = []func(*story){
	(*story).reimageAndRescue, (*story).palletToRetirement, (*story).holdAndPause, (*story).promote,
	(*story).swapPart, (*story).settleDrift, (*story).lend, (*story).patchOverlay,
}

// machinesPerStory is a canary and one more.
const machinesPerStory = 2

func runs(m *sim.Machine, system string) func() bool {
	return func() bool { return m.State().Running == system }
}

func (s *story) reimageAndRescue() {
	m, image := s.machines[0], fmt.Sprintf("build-%d.qcow2", s.round)
	url, name := s.site.fleet.Images().URL(image), m.Name()
	network := fmt.Sprintf("network: {ethernets: {eth0: {macAddress: %q, addresses: [192.0.2.%d/24]}}}", m.mac(), 10+s.round%200)
	drained, checked := s.hears("drain", name), s.hears("health", name)
	m.SetFaults(sim.Faults{FailDeployStep: true})
	alerted := s.hears("firing deploy-failed", name)
	number := s.destroy(name, m.declared(s.site.onDisk(image), network, "rescue: {credentialsName: rescue}"))
	s.expect("drain hook", drained)
	s.expect("stuck host's alert", alerted)
	s.await("a stuck host in the report", s.is(name, drift.Stuck))

	m.SetFaults(sim.Faults{})
	s.order(number, "retry "+name)
	s.expect("retry", runs(m.Machine, url))
	s.expect("health hook", checked)
	s.expect("template and network", func() bool {
		node, _ := s.site.ironic.Node(m.uuid)
		drive := fmt.Sprint(node.InstanceInfo["configdrive"])
		return strings.Contains(drive, name+".east.example") && strings.Contains(drive, fmt.Sprint("192.0.2.", 10+s.round%200))
	})
	// The next command edits the file as of the report, and would conflict with the retry until that is in it.
	s.await("the end of the reimage", s.is(name, drift.InSync))

	before := s.site.repo.git("show", mainRef+":"+m.file()) + "\n"
	s.order(number, "rescue "+name)
	s.expect("rescue", func() bool { node := s.shown(name).Node; return node != nil && node.ProvisionState == "rescue" })
	s.push(map[string]string{m.file(): before})
	s.await("the end of the rescue", runs(m.Machine, url))
}

// palletToRetirement puts a new machine in the bay each time, so the journal has one more host.
func (s *story) palletToRetirement() {
	fleet, repo := s.site.fleet, s.site.repo
	m := fleet.Add(sim.MachineSpec{Parts: sim.ServerParts(len(s.site.machines) + s.round)})
	fleet.SwapAddresses(m, s.bay)
	s.bay = m
	var number int
	s.expect("discovery", func() bool { number = s.ownPull("discovery", m.State().Serial); return number > 0 })
	s.merge(number)
	file := repo.git("diff", "--name-only", mainRef+"^", mainRef)
	document := repo.git("show", mainRef+":"+file) + "\n"
	name := must(inventory.Load(fstest.MapFS{"host.yaml": {Data: []byte(document)}})).Hosts[0].Name
	s.expect("burn-in", func() bool { return len(m.State().Stressed) > 0 })
	s.await("a new host's deployment", runs(m, fleet.Images().URL("fresh.qcow2")))
	s.await("a new host in sync", s.is(name, drift.InSync))

	s.destroy(name, map[string]string{file: document + "  state: retired\n"})
	s.expect("erasure", func() bool { return len(m.State().Sanitised) > 0 })
	s.expect("approved retirement", func() bool {
		ended, _ := repo.command("show", statusRef+":ended.md").Output() // there is none at first
		return slices.ContainsFunc(strings.Split(string(ended), "\n"), func(line string) bool {
			return strings.Contains(line, m.State().Serial) && strings.Contains(line, approver)
		})
	})
	m.SetFaults(sim.Faults{Down: true})
	s.push(map[string]string{file: ""})
}

func (s *story) holdAndPause() {
	m := s.machines[0]
	resets := m.State().Resets
	number := s.propose(m.Name(), m.declared(fmt.Sprint("reboot: after-hold-", s.round)))
	s.command(number, "hold "+m.Name(), "Committed")
	s.merge(number)
	s.expect("hold", s.is(m.Name(), drift.Held))
	s.order(number, "unhold "+m.Name())
	s.expect("unhold", func() bool { return m.State().Resets > resets })
	s.await("the end of the hold", s.is(m.Name(), drift.InSync))

	paused := func() bool { return s.metrics().sum("metalsync_paused", "") == 1 }
	s.command(number, "pause", "is paused")
	s.expect("pause", paused)
	s.command(number, "resume", "Steps start again")
	s.expect("resume", func() bool { return !paused() })
}

func (s *story) promote() {
	canary, other := s.machines[0], s.machines[1]
	value := fmt.Sprint("reboot: kernel-", s.round)
	resets := other.State().Resets
	number := s.propose(canary.Name(), map[string]string{canary.file(): canary.document(value), other.file(): other.document(value)})
	s.merge(number)
	s.expect("canary", func() bool { return s.shown(other.Name()).Reason == string(drift.ReasonWaitingPromotion) })
	s.order(number, "promote")
	s.expect("promotion", func() bool { return other.State().Resets > resets })
	s.await("the end of the rollout", s.is(other.Name(), drift.InSync))
}

func (s *story) swapPart() {
	const slot = "DIMM A3"
	m, serial := s.machines[0], fmt.Sprint("SPARE-", s.round, "-DIMM")
	alerted, resolved := s.hears("firing part-failed", m.Name()), s.hears("resolved part-failed", m.Name())
	m.FailPart(slot, "Uncorrectable memory error in "+slot)
	s.expect("failed part's alert", alerted)
	s.expect("BMC's log", func() bool { return len(s.shown(m.Name()).BMCLog) > 0 })
	m.ReplacePart(slot, serial)
	s.expect("resolved alert", resolved)
	s.expect("swapped part", func() bool { return s.site.repo.command("grep", "-q", serial, statusRef, "--", "parts").Run() == nil })
}

func (s *story) settleDrift() {
	m := s.machines[0]
	s.push(m.declared(fmt.Sprintf("expect: {memoryGiB: %d}", 2*m.State().MemoryGiB)))
	s.expect("drift pull request", func() bool { return s.ownPull("drift", m.Name()) > 0 })
	s.push(m.declared())
	s.await("the end of the drift", func() bool { return s.ownPull("drift", m.Name()) == 0 })
}

// lend plays a tenant, who takes a pooled node and gives it back.
func (s *story) lend() {
	m := s.machines[0]
	has := func(use string) func() bool {
		return func() bool { return s.metrics().sum("metalsync_pool_hosts", fmt.Sprintf("use=%q", use)) == 1 }
	}
	if s.round == 0 {
		// The system that it runs becomes its first tenant's.
		s.merge(s.propose(m.Name(), m.declared("state: pooled", "ironic: {resourceClass: small}")))
		s.await("the first tenant", func() bool { return s.shown(m.Name()).Reason == string(drift.ReasonWaitingTenant) })
		m.SetMedia("")
		m.PowerOff()
		s.site.ironic.Change(m.uuid, func(n *sim.Node) {
			n.ProvisionState, n.PowerState, n.InstanceInfo = "available", "power off", map[string]any{}
		})
		s.await("a free node", has("free"))
	}
	s.site.ironic.Change(m.uuid, func(n *sim.Node) { n.InstanceUUID = "00000000-0000-4000-8000-000000000001" })
	s.expect("tenant", has("used"))
	s.site.ironic.Change(m.uuid, func(n *sim.Node) { n.InstanceUUID = "" })
	s.await("the tenant's leaving", has("free"))
}

const overlay = `resources: [host.yaml]
patches:
  - target: {kind: Host}
    patch: '- {op: add, path: /spec/ironic, value: {traits: [%s]}}'
`

func (s *story) patchOverlay() {
	m, trait := s.machines[0], fmt.Sprint("CUSTOM_ROUND_", s.round)
	files := map[string]string{m.file(): "", "hosts/overlay/host.yaml": m.document(), "hosts/overlay/kustomization.yaml": fmt.Sprintf(overlay, trait)}
	s.merge(s.propose(m.Name(), files))
	s.expect("kustomize", func() bool { node, _ := s.site.ironic.Node(m.uuid); return slices.Contains(node.Traits, trait) })
}
