package route

import (
	"errors"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

var errDrivesUnread = errors.New("its drives are to go on record, and could not be listed")

// sanitise returns the manual cleaning of an owed full or secure erasure, then the inspection that checks it,
// and else nil. Its error says why Ironic could not confirm one, which is found out before anything is lost for it.
func sanitise(f *facts.Facts) (*action.Step, error) {
	if !goal.OwesErasure(f) {
		return nil, nil
	}
	if f.Record.ErasureCheck.Open() {
		return checkErasure(f)
	}
	method := f.Spec().Erasure()
	if err := cannotSanitise(f, method); err != nil {
		return nil, err
	}
	drives, known := goal.ListDrives(f)
	if !known {
		return nil, errListingDisks
	}
	if drives.Failed != "" {
		return nil, fmt.Errorf("%w: %s", errDrivesUnread, reason.Clip(drives.Failed))
	}
	if why := drives.Unerasable(method); why != "" {
		return nil, errors.New(why)
	}
	step := action.New(drift.Clean, drift.Destructive, drift.ReasonCleanFailed, string(method)+" erasure of every disk")
	erasure := drives.Erasure(method)
	if err := foreseeCheck(f, step, erasure); err != nil {
		return nil, err
	}
	erasure.OwesArrays = nodespec.RAIDOf(f.Spec()) != nil
	step.Change, step.Effect.Erases, step.Effect.Erasure = goal.Change(f), true, erasure
	// The ramdisk skips each disk that has a part in a software array, whoever built that, and does not say so.
	step.Steps = []nodespec.Step{{Interface: "raid", Step: "delete_configuration"}, goal.EraseDevices}
	return inRamdisk(f, step, nodespec.Field{Path: "/raid_interface", Value: "agent"})
}

// foreseeCheck is for a host that can have no inspection afterwards. Only an earlier one that lacks a drive stops it.
func foreseeCheck(f *facts.Facts, step *action.Step, e *journal.Erasure) error {
	_, cannot := goal.RamdiskInspection(f)
	switch {
	case cannot == nil || len(e.Expected) == 0:
	case e.Earlier == nil:
		step.Detail += ", with no check that the ramdisk finds each drive, because " + cannot.Error()
	default:
		if missing := goal.Unaccepted(f, e.Earlier.Missing); len(missing) > 0 {
			return fmt.Errorf("%s, and there can be no other, because %w; change that%s", e.Earlier.Why, cannot, goal.OrAccept(missing))
		}
	}
	return nil
}

func checkErasure(f *facts.Facts) (*action.Step, error) {
	if goal.InspectedSinceErasure(f) {
		if _, failed := goal.CompareDrives(f); failed != "" {
			return nil, fmt.Errorf("the inspection after its erasure could not be read: %s; wait for the next full pass%s", reason.Clip(failed), goal.OrAccept(f.Record.ErasureCheck.Expected))
		}
		return nil, errListingDisks
	}
	name, err := goal.RamdiskInspection(f)
	if err != nil {
		return nil, err
	}
	step := action.New(drift.Inspect, drift.Disruptive, drift.ReasonInspectFailed, "boot the ramdisk, to see that it finds every drive")
	protectUse(f, step)
	return inRamdisk(f, step, nodespec.Field{Path: "/inspect_interface", Value: name})
}

func cannotSanitise(f *facts.Facts, method inventory.EraseMode) error {
	if skipped := nodespec.Text(f.Node.Properties["skip_block_devices"]); skipped != "" && skipped != "[]" {
		return fmt.Errorf("erase: %s is for every disk, and the node's skip_block_devices leaves some out", method)
	}
	const needsAgent = "the ramdisk silently skips the disks of any software RAID array, and to delete those first needs the raid interface agent"
	if raid, err := f.Rendering().Interface("raid", "agent"); f.Spec().Ironic.Interfaces["raid"] != "" && raid != "agent" {
		return errors.New(needsAgent + "; remove ironic.interfaces.raid")
	} else if err != nil {
		return errors.New(needsAgent + "; add it to Ironic's enabled_raid_interfaces")
	}
	if f.Deployable() {
		if losesRootChoice(f) {
			return errors.New("the erasure makes Ironic forget the node's root_device; declare that in rootDeviceHints")
		}
		if _, err := goal.DeploymentFields(f); err != nil {
			return err
		}
	}
	return f.Rendering().CannotBootRamdisk()
}

// losesRootChoice reports whether only the node's root_device says which disk the coming deployment writes.
func losesRootChoice(f *facts.Facts) bool {
	spec := f.Spec()
	declared := spec.Ironic.Properties["root_device"] != nil || len(goal.RootDevice(f)) > 0 || spec.RAID.NamesRoot()
	return f.Node.Properties["root_device"] != nil && !declared && !nodespec.HasSoftwareRAID(f.Node) && !nodespec.Live(spec)
}

// erasureUnconfirmed holds a host whose erasure ended well and proves too little. With the conductor as
// it is, another would take as long and prove as little.
func erasureUnconfirmed(f *facts.Facts) (Choice, bool) {
	t := &f.Record.Trouble
	if t.Stage != drift.ReasonEraseUnconfirmed || !goal.OwesErasure(f) {
		return Choice{}, false
	}
	c := because(t.Stage, "%s", t.Last)
	if check := f.Record.ErasureCheck; check != nil && check.Comparison != nil && check.Doubt == "" && f.Contents().Sanitising() {
		c.Message = goal.NoProof(check, goal.WhyErasureIsUnconfirmed(f))
		c.Remedy = "Let the ramdisk reach that drive, and change retry to erase again" + goal.OrAccept(goal.Unaccepted(f, check.Unconfirmed())) + "."
	}
	c.Since = t.Since
	return c, true
}
