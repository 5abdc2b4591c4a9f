package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/phrase"
)

// checkIronic adds the login's permissions where Ironic is behind Keystone.
func (a checkup) checkIronic(ctx context.Context) []CheckResult {
	const subject = "ironic"
	has, err := a.wired.Ironic.Capabilities(ctx)
	var nodes []*drift.Node
	if err == nil {
		nodes, err = a.wired.Ironic.Nodes(ctx)
	}
	if err != nil {
		return []CheckResult{checkFailed(subject, err, a.ironicRemedy(err))}
	}
	drivers := phrase.Plain.Count(len(has.Drivers), "driver")
	if has.Unlisted {
		drivers = "drivers not listed for this login"
	} else if len(has.Drivers) == 0 {
		return []CheckResult{checkFailed(subject, errors.New("it lists no driver"), "Start a conductor, and check its enabled_hardware_types.")}
	}
	results := []CheckResult{checkPassed(subject, fmt.Sprintf("API 1.%d, %s, %s", has.Microversion, drivers, phrase.Plain.Count(len(nodes), "node")))}
	if has.Access.Keystone {
		results = append(results, checkLogin(has.Access, a.wired.Observe))
	}
	return results
}

func (a checkup) ironicRemedy(err error) string {
	denied, settings := ironic.KindOf(err) == ironic.Denied, a.config.Ironic
	switch {
	case ironic.FromKeystone(err) && denied:
		return "Check the user, password, domains and scope in clouds.yaml or the OS_* variables, and that the user has a role in that scope."
	case ironic.FromKeystone(err):
		return "Check that Keystone is running, and auth_url, cacert and region_name in clouds.yaml or the OS_* variables."
	case denied && (settings.Cloud != "" || settings.FromEnv):
		return "Check the OpenStack login. Behind Keystone it needs system scope or a project, and at least the role reader there."
	case denied:
		return "Check ironic.username and ironic.passwordFile. Behind Keystone, set ironic.cloud or ironic.fromEnv instead."
	}
	return "Check ironic.url, that Ironic is running, and ironic.tls.caFile for a private CA."
}

// abilities says what each rule is needed for. An essential one is on the way of every host from
// enrolment to retirement.
var abilities = []struct {
	what      string
	essential bool
	rules     []nodespec.Rule
}{
	{"enrol hosts", true, []nodespec.Rule{nodespec.CreateNode, nodespec.CreatePort}},
	{"retire or abandon hosts", true, []nodespec.Rule{nodespec.DeleteNode}},
	{"tag and protect nodes", true, []nodespec.Rule{nodespec.UpdateExtra, nodespec.UpdateNode}},
	{"deploy, clean, inspect or adopt", true, []nodespec.Rule{
		nodespec.SetProvisionState, nodespec.UpdateInstanceInfo, nodespec.UpdateInstanceUUID, nodespec.UpdateProperties, nodespec.ValidateNode,
	}},
	{"switch or reboot hosts", true, []nodespec.Rule{nodespec.SetPowerState}},
	{"put nodes in maintenance and out of it", true, []nodespec.Rule{nodespec.SetMaintenance, nodespec.ClearMaintenance}},
	{"change a BMC's address or password", true, []nodespec.Rule{nodespec.UpdateDriverInfo, nodespec.GetBootDevice}},
	{"change interfaces, as between a live ISO and a disk image", false, []nodespec.Rule{nodespec.UpdateInterfaces}},
	{"rename hosts", false, []nodespec.Rule{nodespec.UpdateName}},
	{"change a boot MAC or the cabling", false, []nodespec.Rule{nodespec.UpdatePort, nodespec.DeletePort}},
	{"give bonds their port groups", false, []nodespec.Rule{nodespec.CreatePortGroup, nodespec.UpdatePortGroup, nodespec.DeletePortGroup}},
	{"change the ramdisk's network data", false, []nodespec.Rule{nodespec.UpdateNetworkData}},
	{"set traits", false, []nodespec.Rule{nodespec.SetTraits}},
	{"build RAID volumes", false, []nodespec.Rule{nodespec.SetRAIDState}},
	{"change secure boot or eject media", false, []nodespec.Rule{nodespec.SetSecureBoot, nodespec.DetachMedia}},
	{"read a node's past errors or inspected disks", false, []nodespec.Rule{nodespec.ReadHistory, nodespec.ReadInventory}},
	{"reimage or retire a host whose node's automated_clean is not false already", false, []nodespec.Rule{nodespec.DisableCleaning}},
	{"move an enrolled host to another conductor group", false, []nodespec.Rule{nodespec.UpdateConductorGroup}},
	{"move an enrolled host to another shard", false, []nodespec.Rule{nodespec.UpdateShard}},
	{"set a node's owner", false, []nodespec.Rule{nodespec.UpdateOwner}},
	{"change a node's lessee", false, []nodespec.Rule{nodespec.UpdateLessee}},
	{"change disablePowerOff on an enrolled host", false, []nodespec.Rule{nodespec.UpdateDisablePowerOff}},
}

func checkLogin(access nodespec.Access, observing bool) CheckResult {
	result := checkPassed("login", access.Login())
	details, essential := lackedAbilities(access)
	switch {
	case access.OwnPolicy:
		result.Message += "; Ironic's policy is not the default, so what it allows is not known"
	case len(details) == 0:
		result.Message += ", which may do all that is needed"
	case observing:
		result.Message += ", which is enough for mode: observe"
	case essential:
		result.Status = CheckFailed
		result.Message += ", which is enough for plan and mode: observe, but not for mode: apply"
		result.Remedy = "Give the login the roles that are named. If Ironic's policy is your own and allows these rules, list them in ironic.permitted."
	default:
		result.Message += ", which can take hosts from enrolment to retirement"
	}
	if access.Partial {
		details = append(details, "it sees only the project's nodes, so no new machine counts as empty: a first deployment needs a grant")
	}
	result.Details = details
	return result
}

// lackedAbilities words what the login cannot do, and reports whether any of it is essential.
func lackedAbilities(access nodespec.Access) (lines []string, essential bool) {
	missing := access.Missing()
	for _, ability := range abilities {
		var rules, roles []string
		for _, rule := range ability.rules {
			if slices.Contains(missing, rule) {
				rules, roles = append(rules, string(rule)), append(roles, access.RoleFor(rule, nil))
			}
		}
		if len(rules) > 0 {
			essential = essential || ability.essential
			lines = append(lines, fmt.Sprintf("it cannot %s: that needs %s (%s)", ability.what, strings.Join(slices.Compact(roles), " and "), strings.Join(rules, ", ")))
		}
	}
	return lines, essential
}
