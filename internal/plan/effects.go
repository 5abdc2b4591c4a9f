package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// arrive notes what is true as soon as a verb has begun, however it ends.
func (s *Situation) arrive(p *journal.Pending) {
	r := &s.Record
	switch {
	case p.Erases, p.RAID != "":
		s.giveUp(drift.AllDisks)
		r.WipeOwed = r.WipeOwed || p.Erases
	case p.Action == drift.Undeploy:
		s.giveUp(drift.RootDisk)
	case p.Action == drift.Deploy:
		s.giveUp(drift.RootDisk)
		r.Contents.RootDevice = cmp.Or(p.RootDevice, r.Contents.RootDevice)
	case p.Action == drift.Adopt && !r.WasActive && r.Contents.Kind != journal.Unknown:
		s.forgetContents()
	case p.Risk != drift.Safe:
		r.Contents.InUse = false
	}
	if p.RAID != "" {
		// The old volumes are gone, whether or not the new ones come.
		r.RAID = ""
	}
}

// succeed notes what a step has achieved.
func (s *Situation) succeed(p *journal.Pending) {
	r := &s.Record
	if lasts(p.Action) {
		r.DidWork = p.Signature
	} else {
		r.Did = p.Signature
	}
	r.BootMAC, r.Busy = cmp.Or(p.BootMAC, r.BootMAC), nil
	switch p.Action {
	case drift.Deploy:
		s.newGeneration(journal.Deployed)
		r.Staged = ""
		r.Contents.Deployment = p.Deployment
	case drift.Adopt:
		r.Contents.InUse = false
	case drift.Inspect:
		r.Inspection = journal.Inspection{Token: r.Inspection.Token}
	case drift.ShutDown, drift.SoftReboot, drift.Reboot:
		s.rebooted(p)
	case drift.SetSecureBoot:
		r.Staged = p.Signature
	case drift.PowerOff:
		r.SoftFailed, r.Contents.InUse = false, false
	case drift.PowerOn:
		r.Contents.InUse, r.Reboot = false, cmp.Or(p.Token, r.Reboot)
	case drift.Update:
		if p.Login != "" {
			r.Relogin, r.Confirmed = false, unconfirmed
		}
	case drift.Drain, drift.CheckHealth:
		r.Drained = false
		if r.Outage != nil {
			outage := *r.Outage
			outage.Drained, outage.Healthy = true, p.Action == drift.CheckHealth
			r.Outage = &outage
		}
	}
	if p.Login != "" && p.Action != drift.Update {
		r.Confirmed = p.Login
	}
	if p.Erases && cleansItself(s.Node) {
		r.WipeOwed, r.Contents.Erased = false, describeCleaning(p.Ran)
	}
	r.RAID = cmp.Or(p.RAID, r.RAID)
	r.Flashed = withFlashes(r.Flashed, p.Flashes)
}

// withFlashes adds what a step has flashed. It changes neither map, because records share them.
func withFlashes(before, flashes map[string]string) map[string]string {
	if len(flashes) == 0 {
		return before
	}
	flashed := maps.Clone(flashes)
	for component, source := range before {
		flashed[component] = cmp.Or(flashed[component], source)
	}
	return flashed
}

// cleansItself reports whether a node's automated cleaning is known to be on.
func cleansItself(node *drift.Node) bool { return node.AutomatedClean != nil && *node.AutomatedClean }

func (s *Situation) rebooted(p *journal.Pending) {
	switch r := &s.Record; {
	case p.Stage == string(SettingsFailed):
		// If the setting is needed again now, it did not take.
		r.DidWork, r.Staged = r.Staged, ""
	case p.Action == drift.ShutDown:
		r.SoftFailed = true
	default:
		r.Reboot, r.SoftFailed = p.Token, false
	}
}

func describeCleaning(steps []string) string {
	text := "every disk, by Ironic's automated cleaning"
	if len(steps) > 0 {
		text += " (" + strings.Join(steps, ", ") + ")"
	}
	if !slices.Contains(steps, fullEraseStep) {
		text += "; no full erase was seen, and erasing metadata is not sanitisation"
	}
	return text
}
