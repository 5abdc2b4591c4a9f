package compare

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
)

// kind is what a finding's code means.
type kind struct {
	// reimage reports whether deploying a running host again would fix the finding. Nil is never.
	reimage func(*facts.Facts, drift.Finding) bool
	// servicing marks what a newer Ironic can also fix without a reimage.
	servicing bool
	// takesDown marks what is usually fixed by ending the running system.
	takesDown bool
	// byField is set where Finding.Field names the difference better than the code does.
	byField bool
}

// kinds has a row for each code of a finding.
var kinds = map[drift.FindingCode]kind{
	drift.FindingNode:         {},
	drift.FindingState:        {takesDown: true},
	drift.FindingField:        {reimage: lockedWhileDeployed, byField: true},
	drift.FindingPort:         {},
	drift.FindingNIC:          {},
	drift.FindingCabling:      {},
	drift.FindingImage:        {reimage: always, takesDown: true},
	drift.FindingDeployment:   {reimage: always, takesDown: true, byField: true},
	drift.FindingCredentials:  {},
	drift.FindingMaintenance:  {},
	drift.FindingIdentity:     {},
	drift.FindingPower:        {},
	drift.FindingMedia:        {reimage: func(f *facts.Facts, _ drift.Finding) bool { return nodespec.Live(f.Spec()) }},
	drift.FindingBootOverride: {},
	drift.FindingBootMode:     {reimage: always},
	drift.FindingSecureBoot:   {reimage: func(_ *facts.Facts, f drift.Finding) bool { return f.Field != drift.CurrentBoot }, servicing: true},
	drift.FindingHealth:       {},
	drift.FindingPart:         {byField: true},
	drift.FindingHardware:     {byField: true},
	drift.FindingBIOS:         {reimage: always, servicing: true},
	drift.FindingBIOSPending:  {reimage: func(f *facts.Facts, p drift.Finding) bool { return !goal.OnlyStaged(f, p) }, servicing: true},
	drift.FindingFirmware:     {reimage: func(f *facts.Facts, _ drift.Finding) bool { return len(goal.FirmwareUpdates(f)) > 0 }, servicing: true},
	drift.FindingRAID:         {reimage: always, takesDown: true},
	drift.FindingToken:        {reimage: always, byField: true},
}

func always(*facts.Facts, drift.Finding) bool { return true }

// lockedWhileDeployed reports whether Ironic refuses to change a field of an active node.
func lockedWhileDeployed(_ *facts.Facts, finding drift.Finding) bool {
	return finding.Field == "driver" || finding.Field == "resource_class" || strings.HasSuffix(finding.Field, "_interface")
}

// FixedByReimage returns those of a running host's findings that another deployment would fix.
func FixedByReimage(f *facts.Facts, findings []drift.Finding) (fixed []drift.Finding) {
	if len(findings) == 0 || !f.HoldsSystem() || f.Tenant() {
		return nil
	}
	// A pointer that goes to a function of the table moves to the heap. This copy spares the hosts in sync that.
	known := *f
	for _, finding := range findings {
		if reimage := kinds[finding.Kind()].reimage; reimage != nil && reimage(&known, finding) {
			fixed = append(fixed, finding)
		}
	}
	return fixed
}

// FixedByServicing reports whether an Ironic that can service a running host fixes a finding that way.
func FixedByServicing(finding drift.Finding) bool { return kinds[finding.Kind()].servicing }

// TakesDown reports whether fixing a finding usually ends the running system.
func TakesDown(finding drift.Finding) bool { return kinds[finding.Kind()].takesDown }

// Subjects lists what some findings are about.
func Subjects(findings []drift.Finding) string {
	var names []string
	for _, finding := range findings {
		name := finding.Code
		if kinds[finding.Kind()].byField {
			name = finding.Field
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
