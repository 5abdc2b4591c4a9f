package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// drives returns the BMC's list and the last inspection's. One that cannot be had, now or later, is empty.
func (q *questionJob) drives(ctx context.Context) (answer facts.Answer, err error) {
	if q.host.Address.Redfish() && !q.reading.oldTLS {
		machine, err := q.readBMC(ctx, drift.PartDisks, drift.PartVolumes)
		switch unread := machine.Unread[drift.PartDisks]; {
		case err != nil:
			return facts.Answer{}, err
		case machine.Unread[drift.PartVolumes] != "":
			return facts.Answer{}, errors.New(machine.Unread[drift.PartVolumes])
		case unread == "":
			answer.Disks = slices.DeleteFunc(machine.Drives, func(d drift.Disk) bool { return d.Virtual })
			answer.VolumeBytes = machine.VolumeBytes
		case !machine.Refusals[drift.PartDisks].Absent():
			return facts.Answer{}, errors.New(unread)
		}
	}
	if q.Inspected {
		answer.InspectedDisks, err = q.inspectedDisks(ctx)
	}
	return answer, err
}

// inspectedDisks returns nil if Ironic stores no inventory, and an empty list if the ramdisk found no disk.
func (q *questionJob) inspectedDisks(ctx context.Context) ([]drift.Disk, error) {
	disks, err := q.o.Ironic.InspectedDisks(ctx, q.node.UUID)
	if ironic.KindOf(err) == ironic.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return append([]drift.Disk{}, disks...), nil
}
