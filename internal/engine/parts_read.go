package engine

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/parts"
)

var (
	driveSource = []drift.Part{drift.PartDrives}
	partSources = []drift.Part{drift.PartProcessors, drift.PartMemory, drift.PartDrives, drift.PartAdapters, drift.PartPowerSupplies}
)

// partsJob is one read of a machine's parts. It touches no state of the engine.
type partsJob struct {
	o          *Options
	polled     *polledHost
	reading    *reading
	key        string
	drivesOnly bool
	// refusals are the logins that the BMC refused.
	refusals int
}

// run returns nil if the BMC could not be read. It reads the log only if something is wrong.
func (j *partsJob) run(ctx context.Context) *drift.Machine {
	if j.drivesOnly {
		return j.read(ctx, driveSource...)
	}
	m := j.read(ctx, append(slices.Clone(partSources), drift.PartFirmware)...)
	if m == nil || parts.Ailment(m) == "" && !slices.ContainsFunc(m.Parts, drift.HardwarePart.Failed) {
		return m
	}
	refusal := drift.RefusalBusy
	if logged := j.read(ctx, drift.PartLog); logged != nil {
		m.Log, refusal = logged.Log, logged.Refusals[drift.PartLog]
	}
	for i := range m.Log {
		m.Log[i].Message = j.o.Secrets.Scrub(m.Log[i].Message)
	}
	if refusal != "" {
		if m.Refusals == nil {
			m.Refusals = map[drift.Part]drift.Refusal{}
		}
		m.Refusals[drift.PartLog] = refusal
	}
	return m
}

func (j *partsJob) read(ctx context.Context, wanted ...drift.Part) *drift.Machine {
	target := j.reading.target
	// With no version to confirm, the firmware costs one request.
	target.Parts, target.Firmware, target.LastLogin = wanted, map[string]string{"bmc": ""}, true
	machine, err := j.o.BMCs.Read(ctx, target)
	if j.refusals += refusalsOf(err); err != nil {
		return nil
	}
	for part, why := range machine.Unread {
		machine.Unread[part] = j.o.Secrets.Scrub(why)
	}
	return &machine
}

// hasNewDrive reports whether a machine that was asked for its drives has one that a list lacks.
func (o *Options) hasNewDrive(machine *drift.Machine, known journal.Drives) bool {
	arrived, _ := parts.ReadingOf(machine, driveSource, o.Now()).Drives(known).Since(known)
	return arrived
}

// hidesDrive reports whether a failure that may pass keeps a known slot out of a machine's list of drives.
func hidesDrive(machine *drift.Machine, known journal.Drives) bool {
	if machine.Unread[drift.PartDrives] == "" || machine.Refusals[drift.PartDrives].Lasts() {
		return false
	}
	return slices.ContainsFunc(known.List(), func(d journal.Drive) bool {
		return !d.Gone && !slices.ContainsFunc(machine.Parts, func(p drift.HardwarePart) bool { return p.Slot == d.Slot })
	})
}
