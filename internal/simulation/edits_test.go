package simulation

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

// This file is what people do in Git.

// edit commits a change to some hosts.
func (r *run) edit(change func(*member), members ...*member) {
	for _, m := range members {
		before, earlier := m.describe(), m.Spec
		change(m)
		m.earlier = earlier
		if changed := difference(before, m.describe()); changed != "" {
			r.tell(m.Machine, "edit: %s", changed)
		}
	}
	r.commit()
}

func (m *member) describe() map[string]string {
	image := ""
	if m.Image != nil {
		image = m.Image.URL[strings.LastIndex(m.Image.URL, "/")+1:]
	}
	fields := map[string]string{}
	for name, value := range map[string]any{
		"name": m.name, "undeclared": !m.declared, "site": m.site, "rack": m.rack, "address": m.BMC.Address, "bootMAC": m.BootMACAddress,
		"image": image, "state": m.State, "online": m.Online, "external": m.ExternallyProvisioned, "cleaning": m.AutomatedCleaningMode,
		"reimage": m.Reimage, "hold": m.Hold, "retry": m.Retry, "takeOver": m.TakeOver, "reboot": m.Reboot, "bios": m.BIOS, "raid": m.RAID,
		"bootMode": m.BootMode, "hints": m.RootDeviceHints, "steps": m.DeploySteps, "properties": m.Ironic.Properties, "expect": m.Expect,
		"erase": m.Erase, "burnIn": m.BurnIn, "unconfirmedDrives": m.UnconfirmedDrives,
	} {
		if text := encode(value); !slices.Contains([]string{`[""]`, "[null]", "[{}]", "[false]"}, text) || name == "online" && m.Online != nil {
			fields[name] = strings.ReplaceAll(text[1:len(text)-1], `"`, "")
		}
	}
	return fields
}

func difference(before, after map[string]string) string {
	var changed []string
	all := maps.Clone(after)
	maps.Copy(all, before)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			changed = append(changed, name+"="+after[name])
		}
	}
	return strings.Join(changed, " ")
}

func (r *run) setImage(name string) func(*member) {
	return func(m *member) {
		m.Image, m.State, m.ExternallyProvisioned, m.Online = r.world.Image(name), "", false, new(true)
	}
}

func setState(state inventory.State) func(*member) {
	return func(m *member) {
		m.State, m.Reason = state, ""
		switch state {
		case inventory.Abandoned:
			m.Reason = "dead"
		case inventory.Available, inventory.Manageable:
			m.Image, m.ExternallyProvisioned, m.Online = nil, false, nil
		}
	}
}

func adopt(m *member) { m.Image, m.State, m.ExternallyProvisioned = nil, "", true }

// revert undoes the last edit, but for what says which machine the host is.
func revert(m *member) {
	bmc, expect := m.BMC, m.Expect
	m.Spec = m.earlier
	m.BMC, m.Expect = bmc, expect
}

func rename(r *run, m *member) {
	m.formerNames = append(m.formerNames, m.name)
	m.name = r.fresh(m.Machine.Name() + "-")
}

func toggleHold(r *run, m *member) {
	if m.Hold != nil {
		m.Hold = nil
		return
	}
	m.Hold = &inventory.Hold{Reason: "a repair", Maintenance: r.chance(0.5)}
	if r.chance(0.5) {
		m.Hold.Until = r.world.Now().Add(10 * time.Minute).Truncate(time.Second)
	}
}

func changeCleaning(r *run, m *member) {
	m.Reimage = pick(r, inventory.ReimageRoot, inventory.ReimageFull)
	m.AutomatedCleaningMode = pick(r, inventory.CleanMetadata, inventory.CleanMetadata, inventory.CleanDisabled)
}

func changeHints(r *run, m *member) {
	serials := m.Machine.State().DiskSerials
	m.RootDeviceHints = pick(r, nil, &inventory.RootDeviceHints{SerialNumber: serials[0]}, &inventory.RootDeviceHints{SerialNumber: serials[1]},
		&inventory.RootDeviceHints{DeviceName: "/dev/sda"}, &inventory.RootDeviceHints{MinSizeGigabytes: 400})
}

func changeProperties(r *run, m *member) {
	serials := m.Machine.State().DiskSerials
	m.Ironic.Properties = pick(r, nil, map[string]any{"root_device": map[string]any{"serial": pick(r, serials...)}})
}

var eraseStep = []inventory.DeployStep{{Interface: "deploy", Step: "erase_devices_metadata", Priority: 90}}

func changeSteps(r *run, m *member) {
	m.DeploySteps = pick(r, nil, eraseStep, []inventory.DeployStep{{Interface: "deploy", Step: "inject_files", Priority: 50}})
}

func changeRAID(r *run, m *member) {
	if !m.ipmi {
		volume := inventory.HardwareVolume{Level: "0", SizeGibibytes: pick(r, 100, 450)}
		m.RAID = pick(r, nil, &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{volume}})
	}
}

func changeBIOS(r *run, m *member) {
	if !m.ipmi {
		m.BIOS = map[string]string{"SriovGlobalEnable": pick(r, "Enabled", "Disabled")}
	}
}

func toggleBootMode(m *member) {
	if m.BootMode == "" {
		m.BootMode = inventory.Legacy
	} else {
		m.BootMode = ""
	}
}

// correct makes the host name its machine as it now is.
func correct(m *member) {
	m.BMC.Address = m.address()
	if m.newBoard {
		m.Expect.Serial, m.newBoard = m.Machine.State().Serial, false
	}
}

func toggleBrokenFile(r *run) {
	if len(r.world.Files) > 0 {
		clear(r.world.Files)
	} else {
		r.world.Files["hosts/broken.yaml"] = "kind: Host\n  - [\n"
	}
	r.commit()
	r.tell(nil, "edit: a file is broken: %t", r.brokenFile)
}

func changeShard(r *run, m *member) {
	if r.sharded && mayChangeShard(r, m) {
		r.edit(func(m *member) { m.site = r.sites()[1-slices.Index(r.sites(), m.site)] }, m)
		m.unseen = true
	}
}

// mistype gives a host the address of another machine.
func mistype(r *run, m, other *member) {
	if m != other && !m.ipmi && !other.ipmi && m.BootMACAddress != "" && r.seen(m) {
		r.edit(func(m *member) { m.BMC.Address = other.address() }, m)
	}
}

func (r *run) plan(site string) *engine.Snapshot {
	a := r.start(planner, site)
	defer a.engine.Close()
	r.planning, r.waitsLeft = a.repo, mostWaits
	snapshot, err := a.engine.Plan(context.Background())
	r.world.Must(err)
	return snapshot
}

// readGrants is a person who reads the plan, and copies into the repository the grants that it asks
// for some hosts. With offers, so are those for a reimage that nothing demands.
func (r *run) readGrants(offers bool, members ...*member) (count int) {
	plans := map[string]*engine.Snapshot{}
	for _, m := range members {
		if !m.declared {
			continue
		}
		if plans[m.site] == nil {
			plans[m.site] = r.plan(m.site)
		}
		host := plans[m.site].Report.Host(m.name)
		entry, findings := host.Grant, []drift.Finding(nil)
		if offer, offered := plans[m.site].Offers[m.name]; entry == nil && offered && offers {
			entry, findings = &offer, host.Findings
		}
		if entry == nil || slices.ContainsFunc(r.world.Grants, func(g inventory.Grant) bool { return g.Token == entry.Token }) {
			continue
		}
		r.tell(m.Machine, "grant %.6s: holds %.40s; loses %.110s", entry.Token, entry.Contents, entry.Loses)
		r.world.Grants = append(r.world.Grants, *entry)
		r.oracle.noteGrant(m.truth, m.declaration(), *entry, findings)
		count++
	}
	return count
}

// grant commits the grants that some hosts wait for. Spent and void ones stay in the repository.
func (r *run) grant(offers bool, members ...*member) (count int) {
	if count = r.readGrants(offers, members...); count > 0 {
		r.commit()
	}
	return count
}

// grantAhead merges a grant without the change that it is for, which becomes the one to revert to.
func grantAhead(r *run, m *member, change func(*member)) {
	standing := m.Spec
	change(m)
	// No agent runs meanwhile, so this commit stands for a pull request.
	r.push()
	r.tell(m.Machine, "a pull request is planned: %s", difference(nil, m.describe()))
	r.readGrants(false, m)
	m.earlier, m.Spec = m.Spec, standing
	r.commit()
	showGrants(r)
}

func deleteGrants(r *run) {
	if len(r.world.Grants) == 0 {
		return
	}
	r.tell(nil, "edit: all grants are deleted")
	for _, g := range r.world.Grants {
		r.oracle.noteWithdrawal(g.Token)
	}
	r.world.Grants = nil
	r.commit()
}
