package engine

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/render"
)

// keepLastKnown gives each host that lacks a reading the one that the status branch shows for it.
func (e *state) keepLastKnown(report *drift.Report) {
	var unread []*drift.HostReport
	for i := range report.Hosts {
		h := &report.Hosts[i]
		polled := e.bmcs.byHost[h.Name]
		if h.Machine != nil || h.Verdict == drift.Orphan || polled == nil || h.Unverified || e.o.Only != nil && !e.o.Only(polled.host) {
			continue
		}
		// The machine of a host that has ended may be another's by now.
		if h.Verdict != drift.InSync || h.BMCError != "" {
			unread = append(unread, h)
		}
	}
	if len(unread) == 0 {
		return
	}
	shown := e.publisher.entries()
	for _, h := range unread {
		switch was := shown(h.Name); {
		case was == nil:
		case was.Machine != nil:
			h.LastKnown = &drift.LastKnown{Until: journal.Instant(e.o.Now()), Machine: was.Machine}
		default:
			h.LastKnown = was.LastKnown
		}
	}
}

// entries returns a function that finds what the status branch shows of a host, or nil.
func (p *publisher) entries() func(name string) *drift.HostReport {
	if p.files != nil && p.loads == p.journal.loads {
		return p.report.Host
	}
	tree, err := p.journal.tree()
	if err != nil {
		tree = noFiles{}
	}
	return render.HostFinder(tree)
}
