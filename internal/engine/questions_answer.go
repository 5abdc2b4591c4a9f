package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// questionJob finds one answer. It touches no state of the engine.
type questionJob struct {
	facts.Question
	o       *Options
	host    *inventory.Host
	node    *drift.Node
	reading *reading
	// refusals are the logins that the BMC refused.
	refusals int
}

func (q *questionJob) run(ctx context.Context) (answer facts.Answer) {
	var err error
	switch q.Topic {
	case facts.AboutDisks:
		answer.Disks, err = q.disks(ctx)
	case facts.AboutDrives:
		answer, err = q.drives(ctx)
	case facts.AboutInspectedDisks:
		answer.InspectedDisks, err = q.inspectedDisks(ctx)
	case facts.AboutDeployment:
		answer.Objections, err = q.validate(ctx, q.node.UUID)
		if answer.Tried = q.Trial != nil; err == nil && answer.Tried {
			answer.TrialObjections, err = q.try(ctx)
		}
	case facts.AboutErrors:
		var logged []ironic.LoggedError
		logged, err = q.o.Ironic.Errors(ctx, q.node.UUID)
		for _, entry := range logged {
			answer.Errors = append(answer.Errors, facts.LoggedError{At: entry.At, Text: q.o.Secrets.Scrub(withoutBIOSSecrets(entry.Text, q.host))})
		}
	case facts.AboutCabling:
		answer.Neighbours, err = q.o.Ironic.Neighbours(ctx, q.node.UUID)
	case facts.AboutPower:
		var machine drift.Machine
		machine, err = q.readBMC(ctx)
		answer.Power = machine.Power()
	}
	// A site's own policy may keep from us what the default one gives.
	if err != nil && ironic.KindOf(err) != ironic.Denied {
		answer.Failed = q.o.Secrets.Scrub(err.Error())
	}
	return answer
}

func (q *questionJob) readBMC(ctx context.Context, parts ...drift.Part) (drift.Machine, error) {
	target := q.reading.target
	target.Parts, target.LastLogin = parts, true
	machine, err := q.o.BMCs.Read(ctx, target)
	q.refusals = refusalsOf(err)
	return machine, err
}

// disks prefers the ramdisk's list, which has the disks as the system sees them.
func (q *questionJob) disks(ctx context.Context) ([]drift.Disk, error) {
	if q.Inspected {
		if disks, err := q.o.Ironic.InspectedDisks(ctx, q.node.UUID); len(disks) > 0 || !q.host.Address.Redfish() || q.reading.oldTLS {
			return disks, err
		}
	}
	machine, err := q.readBMC(ctx, drift.PartDisks)
	if machine.Unread[drift.PartDisks] != "" {
		return nil, err
	}
	return machine.Drives, err
}

func (q *questionJob) validate(ctx context.Context, uuid string) (map[string]string, error) {
	objections, err := q.o.Ironic.Validate(ctx, uuid)
	for kind, text := range objections {
		objections[kind] = q.o.Secrets.Scrub(text)
	}
	return objections, err
}

// trialUUID is the same each time, so that a trial which was cut off is cleared away by the next.
func trialUUID(node *drift.Node) string {
	sum := sha256.Sum256([]byte("trial " + node.UUID))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[0:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// try validates a node that exists only for that.
func (q *questionJob) try(ctx context.Context) (objections map[string]string, err error) {
	client, uuid := q.o.Ironic, trialUUID(q.node)
	fields := append(slices.Clone(q.Trial), nodespec.Change{Path: "/uuid", Value: uuid}, nodespec.Change{Path: "/name", Value: facts.TrialPrefix + q.node.UUID})
	node, err := client.Create(ctx, fields)
	if ironic.KindOf(err) == ironic.Duplicate && client.Delete(ctx, uuid) == nil {
		node, err = client.Create(ctx, fields)
	}
	if err != nil {
		return nil, err
	}
	if strings.Contains(node.Interfaces["boot"], "pxe") {
		// Without a port, that is all that Ironic would say.
		_, err = client.CreatePort(ctx, drift.Port{NodeUUID: uuid, PXE: true, MAC: "02:00:" + uuid[0:2] + ":" + uuid[2:4] + ":" + uuid[4:6] + ":" + uuid[6:8]})
	}
	if err == nil {
		objections, err = q.validate(ctx, uuid)
	}
	return objections, cmp.Or(err, client.Delete(context.WithoutCancel(ctx), uuid))
}
