package journal

import (
	"encoding/json"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// migrate completes the records that were decoded from a file of format 1. That kept what is now
// Record.Disks among a record's other fields, and stored no cost with a pending step.
func (j *Journal) migrate(name string, data []byte) error {
	var entries map[string]json.RawMessage
	if err := decode(name, data, &entries); err != nil {
		return err
	}
	for key, entry := range entries {
		record := *j.Records.Of(key)
		var err error
		if record.Disks, err = disks.FromFormat1(entry); err != nil {
			return fmt.Errorf("%s is damaged: %w", name, err)
		}
		if p := record.Pending; p != nil {
			p.Cost = costInFormat1(p)
		}
		// Format 1 did not keep who had switched an idle machine on, so any that is on may be in use.
		idle := record.Clock.State == "available" || record.Clock.State == "manageable"
		record.Watch.ExpectOff = idle && record.Pending == nil && !record.Disks.Operating()
		j.Records[key] = &record
	}
	return nil
}

func costInFormat1(p *Pending) disks.Cost {
	disk := disks.DiskOf(nodespec.ParseRootDevice(p.RootDevice))
	switch {
	case p.Erases, p.RAID != "":
		return disks.Cost{Scope: disks.EveryDisk}
	case p.Action == drift.Undeploy, p.Action == drift.Deploy && p.Deployment != nil && p.Deployment.Image.Live():
		return disks.Cost{Scope: disks.System}
	case p.Action == drift.Deploy && disk != "":
		return disks.Cost{Scope: disks.OneDisk, Disk: disk}
	case p.Action == drift.Deploy:
		return disks.Cost{Scope: disks.AnyDisk}
	case p.Risk != drift.Safe:
		return disks.Cost{Scope: disks.Interruption}
	}
	return disks.Cost{}
}
