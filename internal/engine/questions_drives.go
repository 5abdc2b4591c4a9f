package engine

import (
	"context"
	"errors"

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
			listed = machine.Drives
		case !machine.Refusals[drift.PartDisks].Absent():
			return nil, nil, errors.New(unread)
		}
	}
	if q.Inspected {
		if inspected, err = q.o.Ironic.InspectedDisks(ctx, q.node.UUID); ironic.KindOf(err) == ironic.NotFound {
			err = nil
		}
	}
	return listed, inspected, err
}
