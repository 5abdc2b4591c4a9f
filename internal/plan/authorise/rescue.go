package authorise

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// rescueUnready keeps a host from being drained for a rescue that has no password, or that Ironic
// would refuse. A step that has no answer from Ironic yet is marked to wait for it.
func rescueUnready(f *facts.Facts, step *action.Step) *Decision {
	switch {
	case cmp.Or(step.Prepares, step).Action != drift.Rescue:
		return nil
	case f.Secrets.RescueMissing != "":
		return because(drift.ReasonSecretUnreadable, "%s", f.Secrets.RescueMissing)
	case f.InRescue() || !f.May(nodespec.ValidateNode, 0):
		return nil
	}
	q := facts.Question{Topic: facts.AboutDeployment, Key: f.Node.UUID + f.AttemptKey() + f.Node.Interfaces["rescue"], Optional: true}
	answer, known := f.Answer(q)
	if !f.Unasked && (!known || f.Now.Sub(answer.At) >= facts.ValidationLife) {
		f.Ask(q)
		step.Unvalidated = true
	}
	objection := answer.Objections["rescue"]
	if strings.Contains(objection, "rescue_password") {
		// That comes with the request, and is the last thing that Ironic looks for.
		objection = ""
	}
	if objection = cmp.Or(objection, answer.Objections["power"], answer.Objections["network"], answer.Failed); objection == "" {
		return nil
	}
	d := because(drift.ReasonUnsupported, "Ironic would refuse to rescue it, so it stays as it is: %s", reason.Clip(objection))
	d.Remedy = "Fix what Ironic names. For a missing ramdisk, set rescue_kernel and rescue_ramdisk in ironic.driverInfo, in the agent's configuration."
	if strings.Contains(objection, "validate_rescue") {
		d.Remedy = "This Ironic cannot rescue through the boot interface " + f.Node.Interfaces["boot"] + ". Upgrade it, or boot a rescue ISO at the BMC while the host is on hold."
	}
	return d
}
