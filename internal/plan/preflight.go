package plan

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// ValidationLife is how long Ironic's word on a deployment stands before it is asked again.
const ValidationLife = 5 * time.Minute

// These match the objections to booting a running node that will outlast its undeploy. The others
// concern the deployment that is to go.
var (
	lacksRamdisk = regexp.MustCompile(`deploy_(kernel|ramdisk|iso)|bootloader`)
	lacksPort    = regexp.MustCompile(`does not have any port`)
	cannotBoot   = regexp.MustCompile(`no HTTP URL or HTTP root|UefiHttp boot`)
)

// cannotServeImage matches the objections to a deployment that hold for any disk image.
var cannotServeImage = regexp.MustCompile(`image_download_source|Proxy URL|image_no_proxy|validate http provisioning`)

// preflight has Ironic validate a running host's node before the host is taken down. It
// returns the objection, if there is one. A step that has no answer yet is marked to wait for it.
func (s *Situation) preflight(step *Step) string {
	first := step.needs.Scope >= disks.System && !s.Record.Disks.Operating() || step.bootsRamdisk && s.Record.Outage == nil
	if !first || !s.inService() || !AtRest(s.Node) || !s.may(nodespec.ValidateNode, 0) {
		return ""
	}
	ramdisk := step.bootsRamdisk || s.deployable() && (!nodespec.Live(s.spec()) || s.preparesInRamdisk()) || s.cleansOnTheWay()
	q := Question{Topic: AboutDeployment, Key: s.Node.UUID + s.trying(), Optional: true, Trial: s.trial(ramdisk)}
	answer, known := s.answer(q)
	if !s.Unasked && (!known || s.Now.Sub(answer.At) >= ValidationLife || q.Trial != nil && !answer.Tried) {
		s.ask(q)
		step.unchecked = true
	}
	var objections []string
	for _, kind := range []string{"power", "management", "network", "storage"} {
		objections = append(objections, answer.Objections[kind])
	}
	for _, boot := range []string{answer.Objections["boot"], answer.TrialObjections["boot"]} {
		if ramdisk && lacksRamdisk.MatchString(boot) {
			objections = append(objections, boot)
		}
	}
	if boot := answer.Objections["boot"]; s.staysUnbootable(boot) {
		objections = append(objections, boot)
	}
	if s.imageIsOnConductor() {
		objections = append(objections, answer.TrialObjections["deploy"])
	}
	if deploy := answer.Objections["deploy"]; s.deployable() && !nodespec.Live(s.spec()) && cannotServeImage.MatchString(deploy) {
		objections = append(objections, deploy)
	}
	if answer.Failed != "" {
		objections = append(objections, "it could not be validated: "+answer.Failed)
	}
	objections = slices.DeleteFunc(objections, func(text string) bool { return text == "" })
	return clip(strings.Join(slices.Compact(objections), "; "))
}

// staysUnbootable reports whether an objection to the boot interface will hold for the deployment too.
func (s *Situation) staysUnbootable(objection string) bool {
	// An inspection makes ports.
	holds := cannotBoot.MatchString(objection) || lacksPort.MatchString(objection) && !s.owesInspection()
	return holds && s.deployable() &&
		!slices.ContainsFunc(changesFor(s.Node, s.rendering().Declared()), func(c nodespec.Change) bool { return c.Path == "/boot_interface" })
}

// preparesInRamdisk reports whether the ramdisk is booted between the undeploy and the deployment.
func (s *Situation) preparesInRamdisk() bool {
	inspection, _ := s.rendering().Inspection()
	return s.raidDiffers() || len(s.firmwareUpdates()) > 0 || s.owesInspection() && inspection.Ramdisk ||
		len(s.biosChanges()) > 0 && s.Capabilities.Microversion < servicesFreelySince
}

func (s *Situation) imageIsOnConductor() bool {
	return s.deployable() && s.spec().Image != nil && strings.HasPrefix(s.spec().Image.URL, "file://")
}

// TrialPrefix begins the name of a node that is made only to be validated.
const TrialPrefix = "metalsync-check-"

// withoutTrials leaves out those nodes. Any site that shares the Ironic may list one while it
// lasts, and would take it for an orphan, or for a rival of a new host.
func withoutTrials(nodes []*drift.Node) []*drift.Node {
	isTrial := func(node *drift.Node) bool {
		return strings.HasPrefix(node.Name, TrialPrefix) && node.ProvisionState == enroll && nodespec.NodeAddress(node).Host == trialBMC
	}
	if !slices.ContainsFunc(nodes, isTrial) {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), isTrial)
}

const trialBMC = "bmc.invalid"

// trial returns a node that is as the host's will be, if the host's own cannot show enough. Ironic
// asks no ramdisk of a live ISO that is never cleaned, and only its conductor can see a file.
func (s *Situation) trial(ramdisk bool) []nodespec.Change {
	info := s.Node.DriverInfo
	named := info["deploy_iso"] != nil || info["deploy_kernel"] != nil && info["deploy_ramdisk"] != nil
	hidden := ramdisk && !named && ignoresRamdisk(s.Node)
	access := s.Capabilities.Access
	if s.Idle || !hidden && !s.imageIsOnConductor() || !access.May(nodespec.CreateNode, nil) || !access.May(nodespec.DeleteNode, nil) {
		return nil
	}
	// It has no password and no BMC, so nothing can be done to a machine through it.
	host := *s.Host
	host.Address.Host, host.Address.Origin = trialBMC, "https://"+trialBMC
	in := s.rendering()
	in.Host = &host
	fields := slices.Concat(in.Declared(), in.Owned())
	if deployment, err := s.deployment(); err == nil && s.deployable() {
		fields = append(fields, deployment...)
	}
	changes := append(in.Preferred(), nodespec.Login(host.Address, "")...)
	for _, field := range fields {
		changes = append(changes, nodespec.Change{Path: field.Path, Value: field.Value})
	}
	changes = append(changes, nodespec.Change{Path: "/automated_clean", Value: true})
	return slices.DeleteFunc(changes, func(c nodespec.Change) bool {
		_, secret := c.Value.(nodespec.Hidden)
		return secret || c.Path == "/shard" || c.Path == "/disable_power_off"
	})
}
