package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
)

// drives returns the BMC's list and the last inspection's. One that cannot be had, now or later, is empty.
func (q *questionJob) drives(ctx context.Context) (listed, inspected []drift.Disk, err error) {
	if q.host.Address.Redfish() && !q.reading.oldTLS {
		machine, err := q.readBMC(ctx, drift.PartDisks)
		switch unread := machine.Unread[drift.PartDisks]; {
		case err != nil:
			return nil, nil, err
		case unread == "":
			listed = slices.DeleteFunc(machine.Drives, func(d drift.Disk) bool { return d.Virtual })
		case !machine.Refusals[drift.PartDisks].Absent():
			return nil, nil, errors.New(unread)
		}
	}
	if q.Inspected {
		inspected, err = q.inspectedDisks(ctx)
	}
	return listed, inspected, err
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
