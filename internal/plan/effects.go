package plan

import (
	"cmp"
	"maps"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// arrive notes what is true as soon as a verb has begun, however it ends.
func (s *Situation) arrive(p *journal.Pending) {
	r := &s.Record
	if p.Action == drift.Adopt && !r.WasActive && s.contents().Kind != disks.Unknown {
		s.doubtContents()
	}
	s.tell(disks.Began{Cost: p.Cost, Deploys: p.Action == drift.Deploy, Wipes: p.Erases, BuildsRAID: p.RAID != ""})
	if p.RAID != "" {
		// The old volumes are gone, whether or not the new ones come.
		r.RAID, r.Pin = "", ""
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
		s.tell(disks.Installed{Origin: s.origin(), Deployment: p.Deployment, RootDevice: p.RootDevice, Root: p.Cost.Disk})
		r.Staged = ""
		if !p.Deployment.Image.Live() {
			r.Pin = p.Pin
		}
	case drift.Adopt:
		s.tell(disks.Adopted{})
	case drift.Inspect:
		r.Inspection = journal.Inspection{Token: r.Inspection.Token}
	case drift.ShutDown, drift.SoftReboot, drift.Reboot:
		s.rebooted(p)
	case drift.SetSecureBoot:
		r.Staged = p.Signature
	case drift.PowerOff:
		r.SoftFailed = false
		s.tell(disks.Began{Cost: p.Cost})
	case drift.PowerOn:
		r.Reboot = cmp.Or(p.Token, r.Reboot)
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
	if p.Erases && (p.Action == drift.Clean || cleansItself(s.Node)) {
		s.tell(disks.Cleaned{Steps: p.Ran, Spares: p.Cost.Spares})
	}
	if p.Repair != "" {
		s.countRepair(p)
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
