package drift

import (
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// FindingCode says what kind of difference a finding is.
type FindingCode string

// Kind returns Code as its type.
func (f Finding) Kind() FindingCode { return FindingCode(f.Code) }

// FindingCodes lists every kind of finding.
func FindingCodes() []FindingCode {
	return []FindingCode{
		FindingNode, FindingState, FindingField, FindingPort, FindingNIC, FindingCabling, FindingImage, FindingDeployment, FindingCredentials,
		FindingMaintenance, FindingIdentity, FindingPower, FindingMedia, FindingBootOverride, FindingBootMode, FindingSecureBoot,
		FindingHealth, FindingPart, FindingHardware, FindingBIOS, FindingBIOSPending, FindingFirmware, FindingRAID, FindingToken,
	}
}

// The codes of findings. They are untyped, so that each compares with both Finding.Code and Finding.Kind.
const (
	FindingNode         = "node"
	FindingState        = "state"
	FindingField        = "field"
	FindingPort         = "port"
	FindingNIC          = "nic"
	FindingCabling      = "cabling"
	FindingImage        = "image"
	FindingDeployment   = "deployment"
	FindingCredentials  = "credentials"
	FindingMaintenance  = "maintenance"
	FindingIdentity     = "identity"
	FindingPower        = "power"
	FindingMedia        = "media"
	FindingBootOverride = "boot-override"
	FindingBootMode     = "boot-mode"
	FindingSecureBoot   = "secure-boot"
	FindingHealth       = "health"
	FindingPart         = "part"
	FindingHardware     = "hardware"
	FindingBIOS         = "bios"
	FindingBIOSPending  = "bios-pending"
	FindingFirmware     = "firmware"
	FindingRAID         = "raid"
	FindingToken        = "token"
)

// Compare is CompareMachine.
//
// Deprecated: Its name promises every finding. Use CompareMachine, or a report for all of them.
func Compare(host *inventory.Host, node *Node, machine *Machine) []Finding {
	return CompareMachine(host, node, machine)
}

// CompareMachine returns the findings in which the machine has a say: those that Ironic alone cannot
// see. The node or the machine may be nil. The node must be at rest, because power and media
// come and go during a transition.
func CompareMachine(host *inventory.Host, node *Node, machine *Machine) []Finding {
	findings := comparePower(&host.Spec, node, machine)
	if machine == nil {
		return findings
	}
	if node != nil {
		findings = slices.Concat(findings, compareMedia(&host.Spec, node, machine), compareBoot(&host.Spec, node, machine))
	}
	return slices.Concat(findings, compareHealth(machine), compareHardware(&host.Spec, machine), compareBIOS(&host.Spec, machine), compareFirmware(&host.Spec, machine))
}

// Power is "on", "off", or empty when Ironic does not know. The node may be nil.
func (n *Node) Power() string {
	if n == nil {
		return ""
	}
	return map[string]string{"power on": "on", "power off": "off"}[n.PowerState]
}

// Power is "on", "off", or empty when it is unknown or changing. The machine may be nil.
func (m *Machine) Power() string {
	if m == nil {
		return ""
	}
	return map[string]string{"On": "on", "Off": "off"}[m.PowerState]
}

// WantedPower is "on", "off", or empty when the host leaves power alone.
func WantedPower(spec *inventory.Spec) string {
	switch {
	case spec.State == inventory.Rescue:
		return "on"
	case spec.Online == nil:
		return ""
	case *spec.Online:
		return "on"
	}
	return "off"
}

func comparePower(spec *inventory.Spec, node *Node, machine *Machine) []Finding {
	f := Finding{Code: FindingPower, Git: WantedPower(spec), Ironic: node.Power(), BMC: machine.Power()}
	if said := []string{f.Git, f.Ironic, f.BMC}; slices.Contains(said, "on") && slices.Contains(said, "off") {
		return []Finding{f}
	}
	return nil
}

func compareMedia(spec *inventory.Spec, node *Node, machine *Machine) []Finding {
	slot := slices.IndexFunc(machine.Media, func(m Media) bool { return m.Inserted && (!m.TakesNoISO || !node.runsLiveISO()) })
	if slot < 0 {
		_, unread := machine.Unread[PartMedia]
		if node.runsLiveISO() && !unread && machine.Media != nil && strings.HasSuffix(node.Interfaces["boot"], "virtual-media") {
			return []Finding{{Code: FindingMedia, Git: "live ISO", Ironic: "active", BMC: "nothing inserted"}}
		}
		return nil
	}
	inserted := machine.Media[slot].Image
	idle := node.ProvisionState == "available" || node.ProvisionState == "manageable"
	ownISO := spec.Image != nil && spec.Image.Format == inventory.LiveISO && strings.HasPrefix(spec.Image.URL, inserted)
	awaitsAdoption := ownISO && machine.Power() == "on"
	// With fast track, Ironic leaves an idle machine in its ramdisk.
	fastTrack := !node.RamdiskHeard.IsZero() && machine.Power() == "on"
	if idle && !awaitsAdoption && !fastTrack || bootsFromDisk(spec, node) {
		return []Finding{{Code: FindingMedia, Git: "none", Ironic: node.ProvisionState, BMC: strings.TrimSpace("inserted " + inserted)}}
	}
	return nil
}

func (n *Node) runsLiveISO() bool {
	return n.ProvisionState == "active" && n.Interfaces["deploy"] == "ramdisk"
}

// bootsFromDisk reports whether the node is known to run a system that Ironic wrote to its disk.
func bootsFromDisk(spec *inventory.Spec, node *Node) bool {
	return node.ProvisionState == "active" && !node.runsLiveISO() && !spec.ExternallyProvisioned
}

// CurrentBoot is the field of a secure-boot finding whose setting is right, and is not in force.
const CurrentBoot = "currentBoot"

// leadsToDisk has no override, the standard's name for the disk, and Supermicro's under UEFI.
var leadsToDisk = []string{"", "Hdd", "UefiHdd"}

func compareBoot(spec *inventory.Spec, node *Node, machine *Machine) []Finding {
	var findings []Finding
	if bootsFromDisk(spec, node) && !machine.BootOverrideOnce && !slices.Contains(leadsToDisk, machine.BootOverride) {
		findings = append(findings, Finding{Code: FindingBootOverride, Git: "disk", BMC: machine.BootOverride})
	}
	if node.ProvisionState != "active" || spec.BootMode == "" {
		return findings
	}
	if machine.BootMode != "" && (spec.BootMode == inventory.Legacy) != (machine.BootMode == "Legacy") {
		findings = append(findings, Finding{Code: FindingBootMode, Git: string(spec.BootMode), BMC: machine.BootMode})
	} else if want := spec.BootMode == inventory.UEFISecureBoot; machine.SecureBoot != nil && *machine.SecureBoot != want {
		findings = append(findings, Finding{Code: FindingSecureBoot, Git: strconv.FormatBool(want), BMC: strconv.FormatBool(!want)})
	} else if machine.BootedSecurely != nil && *machine.BootedSecurely != want && machine.Power() == "on" {
		findings = append(findings, Finding{Code: FindingSecureBoot, Field: CurrentBoot, Git: strconv.FormatBool(want), BMC: strconv.FormatBool(!want)})
	}
	return findings
}

// compareHealth takes a health or a state that it does not know for a fault.
func compareHealth(machine *Machine) (findings []Finding) {
	for _, health := range []string{machine.Health, machine.HealthRollup} {
		if health != "" && health != "OK" {
			findings = append(findings, Finding{Code: FindingHealth, BMC: health})
			break
		}
	}
	// Vendors give these for a machine that is off.
	resting := slices.Contains([]string{"Disabled", "StandbyOffline", "StandbySpare", "Quiesced"}, machine.State) && machine.Power() != "on"
	if !slices.Contains([]string{"", "Enabled", "Qualified"}, machine.State) && !resting && !machine.Unsettled() {
		findings = append(findings, Finding{Code: FindingHealth, Field: "state", BMC: machine.State})
	}
	return findings
}

func compareHardware(spec *inventory.Spec, machine *Machine) []Finding {
	var findings []Finding
	expect := spec.Expect
	if expect.Model != "" && machine.Model != "" && !slices.EqualFunc(strings.Fields(expect.Model), strings.Fields(machine.Model), strings.EqualFold) {
		findings = append(findings, Finding{Code: FindingHardware, Field: "model", Git: expect.Model, BMC: machine.Model})
	}
	count := func(field string, want, have int, known bool) {
		if want != 0 && known && want != have {
			findings = append(findings, Finding{Code: FindingHardware, Field: field, Git: strconv.Itoa(want), BMC: strconv.Itoa(have)})
		}
	}
	count("memoryGiB", expect.MemoryGiB, machine.MemoryGiB, machine.MemoryGiB > 0)
	count("cpus", expect.CPUs, machine.CPUs, machine.CPUs > 0)
	if _, unread := machine.Unread[PartDisks]; machine.Disks != nil && !unread {
		count("disks", expect.Disks, *machine.Disks, true)
	}
	_, unread := machine.Unread[PartNICs]
	// A NIC may give no address, or in a bond another NIC's.
	nics := len(machine.MACs) - len(machine.LinkMACs)
	explained := expect.NICs > nics && expect.NICs <= nics+machine.BlankNICs+len(machine.PermanentMACs)
	count("nics", expect.NICs, nics, nics > 0 && !unread && !explained)
	return findings
}

func compareFirmware(spec *inventory.Spec, machine *Machine) []Finding {
	var findings []Finding
	for _, want := range spec.FirmwareVersions {
		if have := machine.FirmwareVersion(want.Component); want.Version != "" && have != "" && !SameVersion(want.Version, have) {
			findings = append(findings, Finding{Code: FindingFirmware, Field: want.Component, Git: want.Version, BMC: have})
		}
	}
	return findings
}
