package route

import (
	"errors"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

var errDrivesUnread = errors.New("its drives are to go on record, and could not be listed")

// sanitise returns the manual cleaning of an owed full or secure erasure, or nil. Its error says why
// Ironic could not confirm one, which is found out before anything is lost for it.
func sanitise(f *facts.Facts) (*action.Step, error) {
	if !goal.OwesErasure(f) {
		return nil, nil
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
	step.Steps, step.Change, step.Effect.Erases, step.Effect.Erasure = []nodespec.Step{goal.EraseDevices}, goal.Change(f), true, erasure

	// The ramdisk skips each disk that has a part in a software array, whoever built that.
	declared := nodespec.RAIDOf(f.Spec())
	erasure.OwesArrays = declared != nil && declared.Software
	switch raid, _ := f.Rendering().Interface("raid", "agent"); {
	case raid != "agent" && (erasure.OwesArrays || nodespec.HasSoftwareRAID(f.Node)):
		return nil, errors.New("the ramdisk does not erase the disks of a software RAID array, and to delete that first needs the raid interface agent")
	case raid != "agent" || keepsRootChoice(f):
		return inRamdisk(f, step)
	}
	erasure.DeletesArrays, step.Steps = true, []nodespec.Step{{Interface: "raid", Step: "delete_configuration"}, goal.EraseDevices}
	return inRamdisk(f, step, nodespec.Field{Path: "/raid_interface", Value: "agent"})
}

func cannotSanitise(f *facts.Facts, method inventory.EraseMode) error {
	if skipped := nodespec.Text(f.Node.Properties["skip_block_devices"]); skipped != "" && skipped != "[]" {
		return fmt.Errorf("erase: %s is for every disk, and the node's skip_block_devices leaves some out", method)
	}
	if f.Deployable() {
		if _, err := goal.DeploymentFields(f); err != nil {
			return err
		}
	}
	return f.Rendering().CannotBootRamdisk()
}

// keepsRootChoice reports whether the coming deployment needs what Ironic forgets as it deletes
// software arrays: the node's hardware volumes, and a root_device that nothing declares.
func keepsRootChoice(f *facts.Facts) bool {
	undeclared := f.Node.Properties["root_device"] != nil && f.Spec().Ironic.Properties["root_device"] == nil
	return f.Deployable() && !nodespec.HasSoftwareRAID(f.Node) && (len(f.Node.RAIDConfig) > 0 || undeclared)
}

// erasureUnconfirmed holds a host whose erasure ended well and proves too little. With the conductor as
// it is, another would take as long and prove as little.
func erasureUnconfirmed(f *facts.Facts) (Choice, bool) {
	t := &f.Record.Trouble
	if t.Stage != drift.ReasonEraseUnconfirmed || !goal.OwesErasure(f) {
		return Choice{}, false
	}
	c := because(t.Stage, "%s", t.Last)
	c.Since = t.Since
	return c, true
}
