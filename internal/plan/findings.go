package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// findings returns every difference between the host, its node and its machine.
func (s *Situation) findings() []drift.Finding {
	if !s.declared() || s.Record.Ended != nil {
		return nil
	}
	if wrong := s.checkIdentity(); wrong != nil {
		return []drift.Finding{wrong.finding}
	}
	spec, node := s.spec(), s.Node
	if node == nil {
		return append([]drift.Finding{{Code: drift.FindingNode, Git: string(spec.State), Ironic: "absent"}}, drift.Compare(s.Host, nil, s.Machine)...)
	}
	var findings []drift.Finding
	if !s.inGoalState() {
		findings = append(findings, drift.Finding{Code: drift.FindingState, Git: string(spec.State), Ironic: node.ProvisionState})
	}
	if node.Maintenance && !onHold(s.Host, s.Now) {
		findings = append(findings, drift.Finding{Code: drift.FindingMaintenance, Ironic: cmp.Or(node.Fault, clip(node.MaintenanceReason), "on")})
	}
	findings = append(findings, s.nodeFindings()...)
	if stateOf(node).phase.holdsSystem() && spec.State == inventory.Active {
		findings = append(findings, s.deploymentFindings()...)
	}
	if s.raidDiffers() {
		findings = append(findings, drift.Finding{Code: drift.FindingRAID, Git: "the declared volumes", Ironic: "not built"})
	}
	for _, update := range s.firmwareUpdates() {
		// Without two versions to compare, only the journal shows that it is still to come.
		if s.ours() && (update.Version == "" || s.Machine.FirmwareVersion(update.Component) == "") {
			findings = append(findings, drift.Finding{Code: drift.FindingFirmware, Field: update.Component, Git: redact.URL(update.URL), Ironic: "not flashed"})
		}
	}
	if AtRest(node) && !s.Awaited {
		findings = append(findings, drift.Compare(s.Host, node, s.Machine)...)
	}
	return findings
}

func (s *Situation) inGoalState() bool {
	goal, state := s.spec().State, s.Node.ProvisionState
	offline := goal == inventory.Active && !s.spec().ExternallyProvisioned && drift.WantedPower(s.spec()) == "off"
	if (goal == inventory.Available || offline) && !s.ours() && state == manageable {
		// Metal3 leaves the hosts that it calls available there.
		return true
	}
	return state == string(goal) || offline && state == available
}

func (s *Situation) nodeFindings() []drift.Finding {
	node, spec, in := s.Node, s.spec(), s.rendering()
	var findings []drift.Finding
	add := func(code, field, git, ironic string) {
		findings = append(findings, drift.Finding{Code: code, Field: field, Git: cmp.Or(git, "unset"), Ironic: cmp.Or(ironic, "unset")})
	}
	if node.Name != s.Host.Name {
		add(drift.FindingField, "name", s.Host.Name, node.Name)
	}
	if s.addressDiffers() {
		add(drift.FindingField, "bmc", describeAddress(s.Host.Address), describeAddress(nodespec.NodeAddress(node)))
	}
	fields := in.Declared()
	if s.ours() {
		fields = append(fields, in.Owned()...)
		if node.ProvisionState == active && spec.State == inventory.Active && !s.Record.Disks.Operating() {
			fields = append(fields, nodespec.Field{Path: "/protected", Value: true})
		}
	}
	for _, field := range nodespec.Differing(node, fields) {
		add(drift.FindingField, fieldName(field.Path), nodespec.Show(field.Path, field.Value), nodespec.Show(field.Path, nodespec.Value(node, field.Path)))
	}
	if missing := s.missingTraits(); len(missing) > 0 {
		add(drift.FindingField, "traits", strings.Join(missing, ", "), strings.Join(node.Traits, ", "))
	}
	if mac := spec.BootMACAddress; mac != "" && portOf(node, mac) == nil {
		add(drift.FindingPort, "", mac, cmp.Or(strings.Join(macsOf(node), ", "), "none"))
	}
	if s.passwordIsOld() {
		add(drift.FindingCredentials, "", "the current password", "an older password")
	}
	if s.ours() && s.Record.Inspection.Asked {
		add(drift.FindingToken, "reinspect", spec.Reinspect, "not inspected since")
	}
	return findings
}

func macsOf(node *drift.Node) []string {
	var macs []string
	for _, port := range node.Ports {
		macs = append(macs, port.MAC)
	}
	return macs
}

func describeAddress(address inventory.Address) string {
	if address.Redfish() || address.Host == "" {
		return address.Origin + address.System
	}
	return address.Scheme + "://" + Endpoint(address)
}

// deploymentFindings compares the rendering that was deployed with the one that is wanted.
func (s *Situation) deploymentFindings() []drift.Finding {
	spec, deployed := s.spec(), s.contents().Deployment
	if spec.Image == nil && spec.CustomDeploy == nil || deployed == nil && (spec.ExternallyProvisioned || !s.ours() && spec.Image == nil) {
		return nil
	}
	if !s.runsWantedImage() {
		return []drift.Finding{{Code: drift.FindingImage, Git: s.wantedImage().String(), Ironic: describeContents(s.contents())}}
	}
	if spec.ExternallyProvisioned {
		return nil
	}
	want, have := s.wantedDeployment().Settings, deployed.Settings
	if have == nil {
		// Of someone else's deployment, Ironic shows the hints alone.
		recorded := nodespec.DescribeRootDevice(s.recordedRootDevice())
		if recorded == "" {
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
		unversioned := strings.HasSuffix(git, versionMark) && strings.HasPrefix(ironic, git)
		if git != ironic && !unversioned && (field != "bootMode" || spec.BootMode != "") {
			findings = append(findings, settingFinding(field, git, ironic))
		}
	}
	return findings
}

func settingFinding(field, git, ironic string) drift.Finding {
	name, _, secret := strings.Cut(git, versionMark)
	oldName, _, _ := strings.Cut(ironic, versionMark)
	if secret && name == oldName {
		oldName += ", as it was then"
	}
	return drift.Finding{Code: drift.FindingDeployment, Field: field, Git: cmp.Or(name, "unset"), Ironic: cmp.Or(oldName, "unset")}
}

// awaitingReimage returns the findings on a running host that another deployment would mend.
func (s *Situation) awaitingReimage(findings []drift.Finding) []drift.Finding {
	if !stateOf(s.Node).phase.holdsSystem() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f drift.Finding) bool {
		switch f.Code {
		case drift.FindingImage, drift.FindingDeployment, drift.FindingRAID, drift.FindingToken, drift.FindingBootMode,
			drift.FindingSecureBoot, drift.FindingBIOS, drift.FindingBIOSPending:
			return false
		case drift.FindingFirmware:
			return len(s.firmwareUpdates()) == 0
		case drift.FindingMedia:
			return !nodespec.Live(s.spec())
		case drift.FindingField:
			return f.Field != "driver" && f.Field != "resource_class" && !strings.HasSuffix(f.Field, "_interface")
		}
		return true
	})
}

// codesOf lists what some findings are about.
func codesOf(findings []drift.Finding) string {
	var names []string
	for _, f := range findings {
		name := f.Code
		if f.Code == drift.FindingField || f.Code == drift.FindingDeployment || f.Code == drift.FindingHardware || f.Code == drift.FindingToken {
			name = f.Field
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
