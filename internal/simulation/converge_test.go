package simulation

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var diskSerials = regexp.MustCompile(`DISK\w+`)

const (
	// longestApply is enough for every backoff and deadline.
	longestApply = 24 * time.Hour
	// mostWaits is far more than an apply needs, unless it goes round in circles.
	mostWaits = 2000
)

// apply is the apply command at each site, by agents that are already running or start now. It
// returns what they report of the declared hosts.
func (r *run) apply() map[*member]*drift.HostReport {
	hosts := map[*member]*drift.HostReport{}
	// A host that changes shards needs the old one to go first.
	for _, index := range []int{0, 1, 0}[:2*len(r.sites())-1] {
		a := r.agent(index)
		a.engine.Wake(engine.Full)
		r.waitsLeft = mostWaits
		snapshot, err := a.engine.Apply(context.Background(), r.world.Now().Add(longestApply))
		r.world.Must(err)
		for _, m := range r.members {
			if m.declared && m.site == a.site {
				hosts[m] = snapshot.Report.Host(m.name)
			}
		}
	}
	for _, m := range r.members {
		m.unseen = m.unseen && !r.inSight(m)
	}
	return hosts
}

// settle applies until no host waits only for time to pass, and checks the report.
func (r *run) settle() map[*member]*drift.HostReport {
	hosts := r.apply()
	for range 4 * len(r.members) {
		var wait time.Duration
		for _, host := range hosts {
			switch host.Reason {
			case "wipe-limit":
				wait = max(wait, time.Hour)
			case "waiting-window":
				wait = max(wait, window{}.Next(r.world.Now()).Sub(r.world.Now()))
			}
		}
		if slices.ContainsFunc(r.world.Ironic.Nodes(), func(node sim.Node) bool { return atWork(&node) }) {
			// An apply does not wait for overdue work, which Ironic ends by itself.
			wait = max(wait, r.callbackTimeout)
		}
		if wait == 0 || r.oracle.broken != nil {
			break
		}
		r.sleep(wait)
		hosts = r.apply()
	}
	for _, m := range r.members {
		if host := hosts[m]; host != nil {
			r.tell(m.Machine, "report: %s %s %.150s", host.Verdict, host.Reason, host.Message)
			checkReport(r, m, host)
		}
	}
	return hosts
}

func checkReport(r *run, m *member, host *drift.HostReport) {
	unread := host.Verdict == drift.Unknown && r.inSight(m)
	switch {
	case host.Verdict == drift.Working && host.Reason != "waiting-turn" && !host.Watched, unread, host.Reason == "steps-planned":
		r.oracle.fail(ruleRest, m.Machine, "it is still %s, %s: %s", host.Verdict, host.Reason, host.Message)
	case host.Verdict != drift.InSync && host.Message == "":
		r.oracle.fail(ruleReport, m.Machine, "it is %s with no message", host.Verdict)
	case host.Verdict == drift.InSync:
		r.oracle.checkInSync(m.truth, ownNode(r, m))
	}
}

// ownNode returns the node that was made for a member's machine, wherever it points now, or nil.
func ownNode(r *run, m *member) *sim.Node {
	for _, node := range slices.Backward(r.world.Ironic.Nodes()) {
		if r.named(node.Name) == m || r.foreign[node.UUID] == m.Machine {
			return &node
		}
	}
	return nil
}

// checkQuiet starts new agents, which may write neither to Ironic nor to Git.
func checkQuiet(r *run) {
	// Nothing may have changed since the last pass read it: not by a power sync, and not by a step
	// on a machine that another host's address leads to.
	if wait := r.untilSync(); wait < 20*time.Second || slices.ContainsFunc(r.members, func(m *member) bool { return m.declared && !r.inSight(m) }) {
		r.sleep(wait)
		r.apply()
	}
	_, writes := r.world.Ironic.Counts()
	refs, err := r.world.Person.Refs(context.Background())
	r.world.Must(err)
	before := map[string]*gitrepo.Tree{}
	for _, site := range r.sites() {
		before[site] = r.statusFiles(site)
	}
	r.sleep(7 * time.Second)
	for index, site := range r.sites() {
		r.crash(index)
		r.waitsLeft = mostWaits
		_, err := r.agent(index).engine.Apply(context.Background(), r.world.Now().Add(time.Second))
		r.world.Must(err)
		if _, now := r.world.Ironic.Counts(); now != writes {
			r.oracle.fail(ruleRest, nil, "a quiet pass wrote to Ironic")
		}
		if now := r.world.Ref(statusRef(site)); now != refs[statusRef(site)] {
			r.oracle.fail(ruleRest, nil, "a quiet pass committed %s", firstDifference(before[site], r.statusFiles(site)))
		}
	}
}

// firstDifference only words a failure.
func firstDifference(before, after fs.FS) (found string) {
	// A file that cannot be read shows as one that differs.
	_ = fs.WalkDir(after, ".", func(name string, _ fs.DirEntry, _ error) error {
		old, _ := fs.ReadFile(before, name)
		now, _ := fs.ReadFile(after, name)
		at := 0
		for at < min(len(old), len(now)) && old[at] == now[at] {
			at++
		}
		if from := max(0, at-40); found == "" && at < max(len(old), len(now)) {
			found = fmt.Sprintf("%s: %.200q became %.200q", name, old[from:], now[from:])
		}
		return nil
	})
	return found
}

func failed(node *sim.Node) bool {
	return strings.HasSuffix(node.ProvisionState, " failed") || node.ProvisionState == "error"
}

// superseded reports whether the machine of someone else's node has got another, which a person leaves it to.
func superseded(r *run, foreign *sim.Node) bool {
	return slices.ContainsFunc(r.world.Ironic.Nodes(), func(node sim.Node) bool {
		m := r.named(node.Name)
		return node.UUID != foreign.UUID && m != nil && m.Machine == r.foreign[foreign.UUID] && r.foreign[node.UUID] == nil
	})
}

// acceptDrives is a person who goes on past the drives that a report offers for that.
func acceptDrives(r *run, hosts map[*member]*drift.HostReport) map[*member]*drift.HostReport {
	for _, m := range r.members {
		if _, drives, offered := strings.Cut(hosts[m].Message, "add to unconfirmedDrives"); offered && r.oracle.broken == nil {
			r.edit(func(m *member) { m.UnconfirmedDrives = diskSerials.FindAllString(drives, -1) }, m)
			hosts = r.settle()
		}
	}
	return hosts
}

// needsMoreThanGit holds the reasons that a host may end with after all that converge does.
var needsMoreThanGit = []string{"offline", "needs-reimage", "desynced", "came-back", "wipe-owed", "in-use", "deploy-owed"}

// converge ends the faults. Every host must then be as declared or have a reason, and after a
// person has done what the reasons ask, be as declared.
func (r *run) converge() {
	r.tell(nil, "the faults stop")
	r.calm, r.gitDown, r.ironicDown = true, false, false
	for _, m := range r.members {
		setFaults(r, m, sim.Faults{})
	}
	r.world.Ironic.RestartConductor()
	r.oracle.look()
	reimageForgotten(r)
	// Every hold that has an end is over by then.
	r.sleep(10 * time.Minute)
	r.settle()
	// A quiet pass costs as much as any, so a seed has one: among the reasons, or at the end.
	quietFirst := r.chance(0.5)
	if quietFirst {
		checkQuiet(r)
	}

	r.tell(nil, "a person does what the report asks, and lifts the limits")
	r.atOnce, r.wipesPerHour, r.maxFailures, r.perRack, r.canary, r.windows = unlimited, unlimited, unlimited, 0, 0, false
	r.crash(0)
	r.crash(1)
	clear(r.world.Files)
	r.edit(func(m *member) {
		correct(m)
		m.declared, m.Hold, m.Retry, m.TakeOver = true, nil, "last", true
		m.BootMACAddress = m.Machine.State().MACs[0]
		// A machine that has failed its burn-in, and has been used since, gets no other.
		m.BurnIn = inventory.BurnIn{}
		if m.RAID != nil || len(m.Machine.State().Volumes) > 0 {
			// A volume has neither the serial nor the size of its drive.
			m.RootDeviceHints, m.Ironic.Properties = &inventory.RootDeviceHints{DeviceName: "/dev/sda"}, nil
		}
	}, r.members...)
	for _, node := range r.world.Ironic.Nodes() {
		if node.MaintenanceReason == personsReason {
			r.world.Ironic.Change(node.UUID, func(n *sim.Node) { n.Maintenance, n.MaintenanceReason, n.Fault = false, "", "" })
		}
		if m := r.named(node.Name); m != nil && m.State == inventory.Released && failed(&node) {
			// Only its next owner can recover the node of a released host.
			r.world.Ironic.Change(node.UUID, func(n *sim.Node) { n.ProvisionState, n.LastError, n.Maintenance, n.Fault = "manageable", "", false, "" })
		}
		if machine := r.foreign[node.UUID]; machine != nil && (!tagged(&node) || misnamesBMC(&node)) && !superseded(r, &node) {
			// The simulated Ironic reaches a BMC only by its address, and minds the case of a path.
			info := sim.NodeFor(machine).DriverInfo
			r.world.Ironic.Change(node.UUID, func(n *sim.Node) { maps.Copy(n.DriverInfo, info) })
		}
	}
	hosts := acceptDrives(r, r.settle())
	for range 3 {
		asking := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return hosts[m].Grant == nil })
		if r.oracle.broken != nil || r.grant(false, asking...) == 0 {
			break
		}
		hosts = acceptDrives(r, r.settle())
	}
	for _, m := range r.members {
		if host := hosts[m]; host.Reason != "" && !slices.Contains(needsMoreThanGit, host.Reason) {
			r.oracle.fail(ruleRest, m.Machine, "it ends %s, %s: %s", host.Verdict, host.Reason, host.Message)
		}
	}
	if !quietFirst {
		checkQuiet(r)
	}
}
