package redfish

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

// System is one of those that a BMC lists.
type System struct {
	// Machine has its NICs and virtual media, if it is a server.
	drift.Machine
	// NICs are its own physical ones that have an address.
	NICs []NIC
	// NoServer says what it is instead, such as a GPU tray.
	NoServer string
	// DPU marks a network card that runs a system of its own.
	DPU bool
	// Failure says why it could not be read. Only Machine.System is then set.
	Failure string
}

// NIC is what tells which one a machine is likely to boot from.
type NIC struct {
	ID, MAC          string
	LinkUp, Disabled bool
	// BootRank is its place in the boot order, from 1, or 0 if that does not name it.
	BootRank int
}

// Survey reads every system of a BMC, or returns an *Error. It costs at most one refused login,
// which is a session's with Target.LastLogin. It ignores the target's system and parts.
func (r *Reader) Survey(ctx context.Context, t Target) (systems []System, err error) {
	t.Parts = []drift.Part{drift.PartNICs, drift.PartMedia}
	err = r.visit(ctx, t, func(v *visit) (whole bool, err error) {
		systems, err = v.survey()
		return false, err
	})
	return systems, err
}

// listed is a system, or why it could not be read.
type listed struct {
	system
	err error
}

func (v *visit) survey() ([]System, error) {
	var all []listed
	v.enter = func() (_ system, err error) {
		all, err = v.tree.readEverySystem()
		return system{}, err
	}
	if err := v.logInOnce(); err != nil {
		return nil, v.explainRefusal(err)
	}
	someBoot := slices.ContainsFunc(all, func(s listed) bool { return s.boots() })
	systems := make([]System, len(all))
	for i, s := range all {
		if s.err != nil {
			systems[i] = System{Machine: drift.Machine{System: strings.TrimSuffix(s.path, "/")}, Failure: v.report(s.err).Message}
			continue
		}
		systems[i] = System{Machine: s.machine(), NoServer: s.whyNoServer(someBoot), DPU: s.isDPU()}
		if systems[i].NoServer == "" {
			v.describe(s.system, &systems[i])
		}
	}
	return systems, nil
}

// logInOnce falls back on basic authentication only if the session's login was never judged.
func (v *visit) logInOnce() error {
	before := v.turn.login
	if v.target.LastLogin || before.works == session {
		if _, err := v.readWithSession(); err == nil || !v.mayFallBack(before, err) {
			return err
		}
	}
	_, err := v.readWithBasic()
	return err
}

// readEverySystem stops at a refused login: some BMCs list their systems to anyone.
func (t tree) readEverySystem() ([]listed, error) {
	paths, err := t.listSystems()
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, failf(NoSuchSystem, "the BMC lists no system")
	}
	all := make([]listed, len(paths))
	for i, path := range paths {
		s, err := t.readSystem(path)
		if _, refused := denied(err); refused && (i == 0 || statusOf(err) == http.StatusUnauthorized) {
			return nil, err
		}
		s.path = path
		all[i] = listed{s, err}
	}
	return all, nil
}

func (s system) boots() bool { return s.has("Boot") }

// whyNoServer is told whether any system of the BMC has boot settings.
func (s system) whyNoServer(someBoot bool) string {
	switch kind := s.scalar("SystemType"); {
	case oneOf(string(s.status().State), common.AbsentState) != "":
		return "an empty bay"
	case isGPUTray(s.path):
		return "a GPU tray"
	case oneOf(kind, schema.OSSystemType) != "":
		return "an operating system's view of a machine"
	case someBoot && !s.boots():
		return "a part of a server: it cannot boot"
	}
	return ""
}

// isDPU goes by the model too, since BlueField cards call themselves physical systems.
func (s system) isDPU() bool {
	return s.scalar("SystemType") == "DPU" || strings.Contains(strings.ToLower(s.text("Model")), "bluefield")
}

func (v *visit) describe(s system, found *System) {
	parts := partReader{tree: v.tree, system: s, machine: &found.Machine, onNIC: func(nic document, mac string) {
		enabled, known := nic.flag("InterfaceEnabled")
		if oneOf(nic.scalar("EthernetInterfaceType"), "Virtual") == "" {
			found.NICs = append(found.NICs, NIC{
				ID: memberID(nic), MAC: mac, LinkUp: oneOf(nic.scalar("LinkStatus"), schema.LinkUpLinkStatus) != "", Disabled: known && !enabled,
			})
		}
	}}
	v.readParts(parts)
	found.NICs = slices.DeleteFunc(found.NICs, func(nic NIC) bool { return slices.Contains(found.LinkMACs, nic.MAC) })
	if len(found.NICs) < 2 {
		return
	}
	order := v.tree.networkBootOrder(s)
	for i, nic := range found.NICs {
		found.NICs[i].BootRank = slices.Index(order, nic.MAC) + 1
	}
}

// macNode is a NIC in the text of a UEFI device path, which may pad the address with zeros.
var macNode = regexp.MustCompile(`(?i)\bMAC\(([0-9a-f]{12})`)

// networkBootOrder returns the MACs that the boot order names, as far as it can be read.
func (t tree) networkBootOrder(s system) (macs []string) {
	boot := s.object("Boot")
	if !boot.has("BootOptions") || !boot.has("BootOrder") {
		return nil
	}
	byReference := map[string]string{}
	// The order only breaks a tie, so a failure is not worth a report.
	_ = t.eachMember(boot.link("BootOptions"), "BootOptionReference", func(option document) error {
		enabled, known := option.flag("BootOptionEnabled")
		if m := macNode.FindStringSubmatch(option.scalar("UefiDevicePath")); m != nil && (enabled || !known) {
			byReference[option.scalar("BootOptionReference")] = canonicalMAC(m[1])
		}
		return nil
	})
	for _, reference := range boot.objects("BootOrder") {
		if mac := byReference[reference.self()]; mac != "" {
			macs = append(macs, mac)
		}
	}
	return macs
}
