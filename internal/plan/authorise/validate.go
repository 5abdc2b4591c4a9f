package authorise

import (
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// These match the objections to booting a running node that will outlast its undeploy. The others
// concern the deployment that is to go.
var (
	lacksRamdisk = regexp.MustCompile(`deploy_(kernel|ramdisk|iso)|bootloader`)
	lacksPort    = regexp.MustCompile(`does not have any port`)
	cannotBoot   = regexp.MustCompile(`no HTTP URL or HTTP root|UefiHttp boot`)
)

// cannotServeImage matches the objections to a deployment that hold for any disk image.
var cannotServeImage = regexp.MustCompile(`image_download_source|Proxy URL|image_no_proxy|validate http provisioning`)

// validate has Ironic validate a running host's node before the host is taken down. It returns the
// objection, if there is one. A step that has no answer yet is marked to wait for it.
func validate(f *facts.Facts, step *action.Step) string {
	first := step.Needs.Scope >= disks.System && !f.Record.Disks.Operating() || step.BootsRamdisk && f.Record.Service.Outage == nil
	if !first || !f.InService() || !provision.AtRest(f.Node) || !f.May(nodespec.ValidateNode, 0) {
		return ""
	}
	ramdisk := step.BootsRamdisk || f.Deployable() && (!nodespec.Live(f.Spec()) || preparesInRamdisk(f)) || goal.CleansOnTheWay(f)
	q := facts.Question{Topic: facts.AboutDeployment, Key: f.Node.UUID + f.AttemptKey(), Optional: true}
	if ramdisk && hidesMissingRamdisk(f.Node) || imageIsOnConductor(f) {
		q.Trial = trial(f)
	}
	answer, known := f.Answer(q)
	if !f.Unasked && (!known || f.Now.Sub(answer.At) >= facts.ValidationLife || q.Trial != nil && !answer.Tried) {
		f.Ask(q)
		step.Unvalidated = true
	}
	return reason.Clip(strings.Join(lastingObjections(f, answer, ramdisk), "; "))
}

// lastingObjections returns those that would stop the work once the host is down. ramdisk says whether that boots one.
func lastingObjections(f *facts.Facts, answer facts.Answer, ramdisk bool) (objections []string) {
	for _, kind := range []string{"power", "management", "network", "storage"} {
		objections = append(objections, answer.Objections[kind])
	}
	for _, boot := range []string{answer.Objections["boot"], answer.TrialObjections["boot"]} {
		if ramdisk && lacksRamdisk.MatchString(boot) {
			objections = append(objections, boot)
		}
	}
	if boot := answer.Objections["boot"]; staysUnbootable(f, boot) {
		objections = append(objections, boot)
	}
	if imageIsOnConductor(f) {
		objections = append(objections, answer.TrialObjections["deploy"])
	}
	if deploy := answer.Objections["deploy"]; f.Deployable() && !nodespec.Live(f.Spec()) && cannotServeImage.MatchString(deploy) {
		objections = append(objections, deploy)
	}
	if answer.Failed != "" {
		objections = append(objections, "it could not be validated: "+answer.Failed)
	}
	return slices.Compact(slices.DeleteFunc(objections, func(text string) bool { return text == "" }))
}

// staysUnbootable reports whether an objection to the boot interface will hold for the deployment too.
func staysUnbootable(f *facts.Facts, objection string) bool {
	// An inspection makes ports.
	holds := cannotBoot.MatchString(objection) || lacksPort.MatchString(objection) && !goal.OwesInspection(f)
	return holds && f.Deployable() &&
		!slices.ContainsFunc(nodespec.Changes(f.Node, f.Rendering().Declared()), func(c nodespec.Change) bool { return c.Path == "/boot_interface" })
}

// preparesInRamdisk reports whether the ramdisk is booted between the undeploy and the deployment.
func preparesInRamdisk(f *facts.Facts) bool {
	inspection, _ := f.Rendering().Inspection()
	return goal.RebuildsRAID(f) || len(goal.FirmwareUpdates(f)) > 0 || goal.OwesInspection(f) && inspection.Ramdisk ||
		len(goal.BIOSChanges(f)) > 0 && f.Capabilities.Microversion < nodespec.SettingsWithoutRamdiskSince
}

// hidesMissingRamdisk reports whether a node that names no ramdisk would pass all the same.
func hidesMissingRamdisk(node *drift.Node) bool {
	info := node.DriverInfo
	named := info["deploy_iso"] != nil || info["deploy_kernel"] != nil && info["deploy_ramdisk"] != nil
	return !named && nodespec.IgnoresRamdisk(node)
}

// imageIsOnConductor reports whether only Ironic can see if the image is there.
func imageIsOnConductor(f *facts.Facts) bool {
	return f.Deployable() && f.Spec().Image != nil && strings.HasPrefix(f.Spec().Image.URL, "file://")
}

// trial returns a node that is as the host's will be, or nil if none may be made. It has no
// password and no BMC, so nothing can be done to a machine through it.
func trial(f *facts.Facts) []nodespec.Change {
	if access := f.Capabilities.Access; f.ReadOnly || !access.May(nodespec.CreateNode, nil) || !access.May(nodespec.DeleteNode, nil) {
		return nil
	}
	host := *f.Host
	host.Address.Host, host.Address.Origin = facts.TrialBMC, "https://"+facts.TrialBMC
	in := f.Rendering()
	in.Host = &host
	fields := slices.Concat(in.Declared(), in.Owned())
	if deployment, err := goal.DeploymentFields(f); err == nil && f.Deployable() {
		fields = append(fields, deployment...)
	}
	changes := append(in.Preferred(), nodespec.Login(host.Address, "")...)
	for _, field := range fields {
		changes = append(changes, nodespec.Change{Path: field.Path, Value: field.Value})
	}
	changes = append(changes, nodespec.Change{Path: "/automated_clean", Value: true})
	return slices.DeleteFunc(changes, func(c nodespec.Change) bool {
		_, secret := c.Value.(nodespec.Hidden)
		return secret || c.Path == "/shard" || c.Path == "/owner" || c.Path == "/lessee" || c.Path == "/disable_power_off"
	})
}
