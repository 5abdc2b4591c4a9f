package ironic

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// inquire reads something below one node.
func (c *Client) inquire(ctx context.Context, uuid, below string, into any) error {
	if err := checkUUID(uuid); err != nil {
		return err
	}
	return c.api.call(ctx, request{path: "nodes/" + uuid + below, into: into})
}

// Validate returns Ironic's objections to a node as it stands, by kind of interface.
func (c *Client) Validate(ctx context.Context, uuid string) (map[string]string, error) {
	var answer map[string]struct {
		// Result is null for an interface that the driver lacks.
		Result *bool
		Reason string
	}
	err := c.inquire(ctx, uuid, "/validate", &answer)
	objections := map[string]string{}
	for kind, verdict := range answer {
		if verdict.Result != nil && !*verdict.Result {
			objections[kind] = maskURLs(verdict.Reason)
		}
	}
	return objections, err
}

// LoggedError is an error in a node's history.
type LoggedError struct {
	At   time.Time
	Text string
}

// Errors returns the errors in a node's History.
func (c *Client) Errors(ctx context.Context, uuid string) ([]LoggedError, error) {
	events, err := c.History(ctx, uuid)
	var logged []LoggedError
	for _, event := range events {
		if event.Fault {
			logged = append(logged, LoggedError{event.At, event.Text})
		}
	}
	return logged, err
}

// History returns what Ironic has noted of a node, oldest first. It needs API 1.78. Ironic keeps 300
// events of a node unless it is told otherwise, so one page has them.
func (c *Client) History(ctx context.Context, uuid string) ([]drift.Event, error) {
	var answer struct {
		History []struct {
			At              wireTime `json:"created_at"`
			Severity, Event string
		}
	}
	err := c.inquire(ctx, uuid, "/history?detail=true", &answer)
	var events []drift.Event
	for _, e := range answer.History {
		events = append(events, drift.Event{At: time.Time(e.At), Source: drift.SourceHistory, Fault: strings.EqualFold(e.Severity, "error"), Text: maskURLs(e.Event)})
	}
	return events, err
}

// InspectedDisks returns the disks that the ramdisk saw at a node's last inspection. It needs API
// 1.81. The kind is NotFound if Ironic has stored none.
func (c *Client) InspectedDisks(ctx context.Context, uuid string) ([]drift.Disk, error) {
	var answer struct {
		Inventory struct {
			Disks []struct {
				Name, Serial, Model, Vendor, HCTL, WWN string
				LongWWN                                string `json:"wwn_with_extension"`
				ByPath                                 string `json:"by_path"`
				Size                                   int64
				Rotational                             *bool
			}
		}
	}
	err := c.inquire(ctx, uuid, "/inventory", &answer)
	var disks []drift.Disk
	for _, d := range answer.Inventory.Disks {
		disks = append(disks, drift.Disk{
			Serial: d.Serial, WWN: cmp.Or(d.LongWWN, d.WWN), Model: d.Model, Vendor: d.Vendor,
			Name: d.Name, ByPath: d.ByPath, HCTL: d.HCTL, Bytes: d.Size, Rotational: d.Rotational,
			NVMe: strings.HasPrefix(d.Name, "/dev/nvme"),
		})
	}
	return disks, err
}
