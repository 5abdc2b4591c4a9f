// Package compare finds every difference between a host, its node and its machine, and says which
// of them a reimage would fix.
package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// Findings returns the differences. There are none for a host that is invalid or has left management.
func Findings(f *facts.Facts) []drift.Finding {
	if !f.Declared() || f.Record.Ended != nil {
		return nil
	}
	if wrong := identity.Check(f); wrong != nil {
		return []drift.Finding{wrong.Finding}
	}
	spec, node := f.Spec(), f.Node
	if node == nil {
		return append([]drift.Finding{{Code: drift.FindingNode, Git: string(spec.State), Ironic: "absent"}}, machineFindings(f, nil)...)
	}
	var findings []drift.Finding
	if !inGoalState(f) {
		findings = append(findings, drift.Finding{Code: drift.FindingState, Git: string(spec.State), Ironic: node.ProvisionState})
	}
	if node.Maintenance && !f.OnHold() {
		findings = append(findings, drift.Finding{Code: drift.FindingMaintenance, Ironic: cmp.Or(node.Fault, reason.Clip(node.MaintenanceReason), "on")})
	}
	findings = append(append(findings, nodeFindings(f)...), networkFindings(f)...)
	if f.HoldsSystem() && spec.State == inventory.Active {
		findings = append(findings, deploymentFindings(f)...)
	}
	if goal.RAIDDiffers(f) {
		findings = append(findings, drift.Finding{Code: drift.FindingRAID, Git: "the declared volumes", Ironic: "not built"})
	} else if f.State().Phase == provision.Idle && goal.ClearsSoftwareRAID(f) {
		findings = append(findings, drift.Finding{Code: drift.FindingRAID, Git: "no software volumes", Ironic: "some"})
	}
	for _, update := range goal.FirmwareUpdates(f) {
		// Without two versions to compare, only the journal shows that it is still to come.
		if f.Ours() && (update.Version == "" || f.Machine.FirmwareVersion(update.Component) == "") {
			findings = append(findings, drift.Finding{Code: drift.FindingFirmware, Field: update.Component, Git: redact.URL(update.URL), Ironic: "not flashed"})
		}
	}
	if f.InPool() {
		return append(findings, poolMachineFindings(f)...)
	}
	if provision.AtRest(node) && !f.Awaited {
		findings = append(findings, machineFindings(f, node)...)
	}
	if len(findings) > 0 && goal.KeepsRamdisk(f) {
		findings = slices.DeleteFunc(findings, func(finding drift.Finding) bool { return finding.Code == drift.FindingMedia })
	}
	return findings
}

func inGoalState(f *facts.Facts) bool {
	spec, state := f.Spec(), f.Node.ProvisionState
	if f.Pooled() {
		return servesPool(f)
	}
	offline := spec.State == inventory.Active && !spec.ExternallyProvisioned && drift.WantedPower(spec) == "off"
	if (spec.State == inventory.Available || offline) && !f.Ours() && state == provision.Manageable || goal.StaysManageable(f) {
		// Metal3 leaves the hosts that it calls available there.
		return true
	}
	return state == string(spec.State) || offline && state == provision.Available
}

func nodeFindings(f *facts.Facts) []drift.Finding {
	node, spec, in := f.Node, f.Spec(), f.Rendering()
	var findings []drift.Finding
	add := func(code, field, git, ironic string) {
		findings = append(findings, drift.Finding{Code: code, Field: field, Git: cmp.Or(git, "unset"), Ironic: cmp.Or(ironic, "unset")})
	}
	if node.Name != f.NodeName() {
		add(drift.FindingField, "name", f.Host.Name, node.Name)
	}
	if AddressDiffers(f) {
		add(drift.FindingField, "bmc", DescribeAddress(f.Host.Address), DescribeAddress(nodespec.NodeAddress(node)))
	}
	fields := in.Declared()
	if f.Ours() {
		fields = append(fields, in.Owned()...)
		if node.ProvisionState == provision.Active && spec.State == inventory.Active && !f.Record.Disks.Operating() {
			fields = append(fields, nodespec.Field{Path: "/protected", Value: true})
		}
	}
	for _, field := range nodespec.Differing(node, fields) {
		add(drift.FindingField, nodespec.FieldName(field.Path), nodespec.Show(field.Path, field.Value), nodespec.Show(field.Path, nodespec.Value(node, field.Path)))
	}
	if missing := MissingTraits(f); len(missing) > 0 {
		add(drift.FindingField, "traits", strings.Join(missing, ", "), strings.Join(node.Traits, ", "))
	}
	if mac := spec.BootMACAddress; mac != "" && nodespec.PortOf(node, mac) == nil && spec.Network.NICWith(mac) == "" {
		add(drift.FindingPort, "", mac, cmp.Or(strings.Join(nodespec.MACs(node), ", "), "none"))
	}
	if PasswordIsOld(f) {
		add(drift.FindingCredentials, "", "the current password", "an older password")
	}
	if f.Ours() && f.Record.Inspection.Requested() {
		add(drift.FindingToken, "reinspect", spec.Reinspect, "not inspected since")
	}
	return findings
}

// MissingTraits returns the declared traits that the node lacks. Others are not drift.
func MissingTraits(f *facts.Facts) []string {
	return slices.DeleteFunc(slices.Clone(f.Spec().Ironic.Traits), func(trait string) bool { return slices.Contains(f.Node.Traits, trait) })
}

// PasswordIsOld reports whether the secret has changed since Ironic was given it.
func PasswordIsOld(f *facts.Facts) bool {
	return f.Ours() && f.Secrets.Version != "" && f.Tag.Login != f.Secrets.Version
}

// NodeAddress is the BMC that the node points at. Parsing it would be most of the cost of a host
// that is in sync, whose node holds the address just as we wrote it.
func NodeAddress(f *facts.Facts) inventory.Address {
	if info := f.Node.DriverInfo; f.Host != nil && f.Host.Address.Redfish() && f.Node.Driver != "ipmi" &&
		info["redfish_address"] == f.Host.Address.Origin && info["redfish_system_id"] == f.Host.Address.System {
		return f.Host.Address
	}
	return nodespec.NodeAddress(f.Node)
}

// AddressDiffers reports whether the node points at another BMC than the host, or by another scheme.
func AddressDiffers(f *facts.Facts) bool {
	want := f.Host.Address
	if want.Host == "" || f.Node.Redacted {
		return false
	}
	have := NodeAddress(f)
	return !journal.BMCOf(have).Same(journal.BMCOf(want)) ||
		have.Redfish() && want.Redfish() && strings.HasPrefix(have.Origin, "https") != strings.HasPrefix(want.Origin, "https")
}

// deploymentFindings compares the rendering that was deployed with the one that is wanted.
func deploymentFindings(f *facts.Facts) []drift.Finding {
	spec, deployed := f.Spec(), f.Contents().Deployment
	if facts.LiveISOLostToRescue(f) {
		return []drift.Finding{{Code: drift.FindingImage, Git: f.WantedImage().String(), Ironic: "a rescue that it has forgotten"}}
	}
	if spec.Image == nil && spec.CustomDeploy == nil || deployed == nil && (spec.ExternallyProvisioned || !f.Ours() && spec.Image == nil) {
		return nil
	}
	if !f.RunsWantedImage() {
		return []drift.Finding{{Code: drift.FindingImage, Git: f.WantedImage().String(), Ironic: DescribeContents(f.Contents())}}
	}
	if spec.ExternallyProvisioned {
		return nil
	}
	want, have := goal.Deployment(f).Settings, deployed.Settings
	if have == nil {
		// Of someone else's deployment, Ironic shows the hints alone.
		recorded := nodespec.DescribeRootDevice(goal.LastRootDevice(f))
		if recorded == "" || spec.RootDeviceHints == nil || nodespec.Live(spec) {
			return nil
		}
		want = map[string]string{"rootDeviceHints": want["rootDeviceHints"]}
		have = map[string]string{"rootDeviceHints": recorded}
	}
	fields := maps.Clone(want)
	maps.Copy(fields, have)
	var findings []drift.Finding
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		git, ironic := want[field], have[field]
		unversioned := strings.HasSuffix(git, hostfield.VersionMark) && strings.HasPrefix(ironic, git)
		// A system that was deployed without the ramdisk's network has found its own.
		ramdisksOnly := field == "networkData" && ironic == "" && spec.NetworkData == nil
		if git != ironic && !unversioned && !ramdisksOnly && (field != "bootMode" || spec.BootMode != "") {
			findings = append(findings, settingFinding(field, git, ironic))
		}
	}
	return findings
}

func settingFinding(field, git, ironic string) drift.Finding {
	name, _, secret := strings.Cut(git, hostfield.VersionMark)
	oldName, _, _ := strings.Cut(ironic, hostfield.VersionMark)
	if secret && name == oldName {
		oldName += ", as it was then"
	}
	return drift.Finding{Code: drift.FindingDeployment, Field: field, Git: cmp.Or(name, "unset"), Ironic: cmp.Or(oldName, "unset")}
}
