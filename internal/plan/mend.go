package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

const powerFault = "power failure"

// wantedTag is the tag as it stands while the node is at rest.
func (s *Situation) wantedTag() journal.Tag {
	r := s.Record
	tag := journal.Tag{
		Version: journal.TagVersion, Site: s.Policy.Site, Repository: s.Repository, Epoch: s.Epoch,
		Identity: r.Identity, Contents: s.contents().Kind, WipeOwed: r.Disks.WipeOwed(), Login: s.Secrets.Version,
	}
	if s.tag != nil && s.tag.Login != "" {
		tag.Login = s.tag.Login
	}
	if s.Node != nil && s.Node.ProvisionState == active {
		tag.Deployment = s.contents().Deployment
		tag.Stamp = s.Node.ProvisionUpdatedAt.UTC()
		if r.Pin != "" {
			tag.Pin, tag.RootDevice = r.Pin, s.contents().RootDevice
		}
	}
	return tag
}

// takeOver makes someone else's node ours. It writes our tag and protection, and nothing more.
func (s *Situation) takeOver() *Step {
	changes := []nodespec.Change{{Path: journal.TagPath, Value: s.wantedTag()}}
	if s.Node.ProvisionState == active && !s.Node.Protected && s.spec().State == inventory.Active {
		changes = append(changes, nodespec.Change{Path: "/protected", Value: true})
	}
	step := update(changes)
	step.Detail = "take the node over: " + step.Detail
	return step
}

func (s *Situation) login() []nodespec.Change {
	var system string
	if s.Machine != nil {
		system = s.Machine.System
	}
	return nodespec.Login(s.Host.Address, system)
}

// mend returns the step that puts a node's own records right, whatever its state, or nil.
func (s *Situation) mend() (*Step, error) {
	if step := s.mendFields(); step != nil {
		return step, nil
	}
	if err := s.rendering().Unsupported(); err != nil && !stateOf(s.Node).phase.holdsSystem() && !s.spec().State.Ends() {
		return nil, err
	}
	return cmp.Or(s.confirmLogin(), s.mendMaintenance(), s.mendPorts(), s.mendTraits()), nil
}

// changeable reports whether Ironic lets interfaces and ports be changed now.
func (s *Situation) changeable() bool {
	return stateOf(s.Node).phase == idle || s.Node.ProvisionState == enroll
}

func (s *Situation) mendFields() *Step {
	in := s.rendering()
	fields := append(in.Declared(), in.Owned()...)
	if !s.changeable() || in.Unsupported() != nil {
		fields = slices.DeleteFunc(fields, func(f nodespec.Field) bool { return f.Idle })
	}
	changes := changesFor(s.Node, fields)
	if slices.ContainsFunc(changes, func(c nodespec.Change) bool { return c.Path == "/driver" }) {
		// The old hardware type's interfaces may not suit the new one.
		in.Node = nil
		changes = append(in.Preferred(), changes...)
	}
	if name := s.nextName(); name != s.Node.Name {
		changes = append(changes, nodespec.Change{Path: "/name", Value: name})
	}
	relogin := s.needsLogin(changes)
	if relogin {
		tag := *s.tag
		tag.Login = s.Secrets.Version
		changes = append(append(changes, s.login()...), nodespec.Change{Path: journal.TagPath, Value: tag})
	}
	if len(changes) == 0 {
		return nil
	}
	step := update(changes)
	s.noteNewConductor(step)
	// The site's own driver_info and a new password are no repairs, and are in no digest.
	if !slices.ContainsFunc(changes, func(c nodespec.Change) bool { return strings.HasPrefix(c.Path, "/driver_info/") }) && s.Record.Outage == nil {
		s.asRepair(step)
	}
	if relogin {
		step.effect.Login = shortVersion(s.Secrets.Version)
		if s.Record.Relogin {
			// Storing it again is part of the attempt that failed, and may be needed for each.
			s.Record.Did = ""
		}
	}
	return step
}

// noteNewConductor says what Ironic does of its own accord once an active node has another conductor.
func (s *Situation) noteNewConductor(step *Step) {
	if s.Node.ProvisionState != active || !slices.ContainsFunc(step.Changes, func(c nodespec.Change) bool { return c.Path == "/conductor_group" }) {
		return
	}
	step.Risk = drift.Disruptive
	if nodespec.Live(s.spec()) {
		step.Detail += "; the new conductor ejects the live ISO and inserts it again, without a reboot"
	} else {
		step.Detail += "; the new conductor sets the boot device again, without a reboot"
	}
}

// needsLogin reports whether the BMC's address and password must be stored along with some changes.
func (s *Situation) needsLogin(changes []nodespec.Change) bool {
	if s.Host.Address.Host == "" || s.Secrets.Version == "" {
		return false
	}
	changesAccount := func(c nodespec.Change) bool { return strings.HasSuffix(c.Path, "_username") || c.Path == "/driver" }
	return s.Record.Relogin || s.passwordIsOld() || s.addressDiffers() || slices.ContainsFunc(changes, changesAccount)
}

// nextName is the host's name, or a passing one while two nodes exchange theirs.
func (s *Situation) nextName() string {
	switch {
	case s.nameHeld && s.nameWanted:
		return "renaming-" + s.Node.UUID
	case s.nameHeld:
		return s.Node.Name
	}
	return s.Host.Name
}

func (s *Situation) passwordIsOld() bool {
	return s.ours() && s.Secrets.Version != "" && s.tag.Login != s.Secrets.Version
}

// nodeAddress is the BMC that the node points at. Parsing it would be most of the cost of a host
// that is in sync, whose node holds the address just as we wrote it.
func (s *Situation) nodeAddress() inventory.Address {
	if info := s.Node.DriverInfo; s.Host != nil && s.Host.Address.Redfish() && s.Node.Driver != "ipmi" &&
		info["redfish_address"] == s.Host.Address.Origin && info["redfish_system_id"] == s.Host.Address.System {
		return s.Host.Address
	}
	return nodespec.NodeAddress(s.Node)
}

func (s *Situation) addressDiffers() bool {
	want := s.Host.Address
	if want.Host == "" || s.Node.Redacted {
		return false
	}
	have := s.nodeAddress()
	return !bmcOf(have).Same(bmcOf(want)) ||
		have.Redfish() && want.Redfish() && strings.HasPrefix(have.Origin, "https") != strings.HasPrefix(want.Origin, "https")
}

// confirmLogin has Ironic try a password that it has not used yet. Verification does that for a
// node in enroll.
func (s *Situation) confirmLogin() *Step {
	if s.Record.Confirmed != unconfirmed || s.Node.ProvisionState == enroll || s.Host.Address.Host == "" {
		return nil
	}
	step := newStep(drift.CheckBMC, drift.Safe, CheckFailed, "confirm that Ironic can reach the BMC")
	step.effect.Login = cmp.Or(shortVersion(s.tag.Login), "any")
	return step
}

func portOf(node *drift.Node, mac string) *drift.Port {
	if i := slices.IndexFunc(node.Ports, func(p drift.Port) bool { return p.MAC == mac }); i >= 0 {
		return &node.Ports[i]
	}
	return nil
}

// lostPort returns a port that a lost node has yet to get back, or nil.
func (s *Situation) lostPort() *drift.Port {
	if !s.Record.Lost {
		return nil
	}
	for _, port := range s.Record.Ports {
		if portOf(s.Node, port.MAC) == nil {
			return &port
		}
	}
	return nil
}

func portStep(action drift.Action, port drift.Port) *Step {
	step := newStep(action, drift.Safe, UpdateFailed, port.MAC)
	step.Port = port
	return step
}

func (s *Situation) mendPorts() *Step {
	r, mac := &s.Record, s.spec().BootMACAddress
	if lost := s.lostPort(); lost != nil {
		return portStep(drift.AddPort, *lost)
	}
	// The ramdisk of a last cleaning finds its node by a port.
	if mac == "" || s.spec().State.Ends() && (len(s.Node.Ports) > 0 || !s.mustErase()) {
		return nil
	}
	if r.BootMAC != "" && r.BootMAC != mac {
		// Ironic keeps the ports of a node with an instance, unless it is in maintenance.
		if old := portOf(s.Node, r.BootMAC); old != nil && (s.changeable() || s.Node.InstanceUUID == "") &&
			(s.Machine == nil || !slices.Contains(s.Machine.MACs, old.MAC)) {
			return portStep(drift.RemovePort, *old)
		}
		r.BootMAC = ""
	}
	switch port := portOf(s.Node, mac); {
	case port == nil:
		step := portStep(drift.AddPort, drift.Port{MAC: mac, PXE: true})
		step.effect.BootMAC = mac
		return s.asRepair(step)
	case !port.PXE && s.changeable():
		return s.asRepair(portStep(drift.UpdatePort, *port))
	}
	return nil
}

// missingTraits returns the declared traits that the node lacks. Others are not drift.
func (s *Situation) missingTraits() []string {
	return slices.DeleteFunc(slices.Clone(s.spec().Ironic.Traits), func(trait string) bool { return slices.Contains(s.Node.Traits, trait) })
}

func (s *Situation) mendTraits() *Step {
	missing := s.missingTraits()
	if len(missing) == 0 {
		return nil
	}
	step := newStep(drift.SetTraits, drift.Safe, UpdateFailed, strings.Join(missing, ", "))
	step.Traits = slices.Concat(s.Node.Traits, missing)
	return s.asRepair(step)
}
