package parts

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// changesKept bounds a host's history. Older entries are in the branch's older commits.
const changesKept = 100

// Reading is what a BMC listed at one time.
type Reading struct {
	at    time.Time
	parts []drift.HardwarePart
	// whole are the kinds that were listed whole, and unread those that it failed to list.
	whole  []drift.PartKind
	unread map[drift.PartKind]string
	on     bool
}

// ReadingOf takes the parts of a machine that was asked for some sources. A kind that the BMC does
// not offer is neither whole nor unread, since one that is starting says that too.
func ReadingOf(m *drift.Machine, asked []drift.Part, at time.Time) *Reading {
	r := &Reading{at: at.UTC().Truncate(time.Second), parts: slices.Clone(m.Parts), on: m.Power() == "on"}
	slices.SortFunc(r.parts, byPlace)
	for _, kind := range kinds {
		switch source := kind.Source(); {
		case !slices.Contains(asked, source), m.Refusals[source].Absent():
		case m.Unread[source] != "":
			if r.unread == nil {
				r.unread = map[drift.PartKind]string{}
			}
			r.unread[kind] = m.Unread[source]
		case needsPower(kind) || len(r.of(kind)) > 0:
			r.whole = append(r.whole, kind)
		}
	}
	return r
}

// needsPower is true of the kinds that many BMCs see only while the machine runs. No machine is without the others.
func needsPower(kind drift.PartKind) bool {
	return kind == drift.KindDrive || kind == drift.KindNIC || kind == drift.KindGPU
}

func (r *Reading) of(kind drift.PartKind) (parts []drift.HardwarePart) {
	for _, p := range r.parts {
		if p.Kind == kind {
			parts = append(parts, p)
		}
	}
	return parts
}

func (r *Reading) isWhole(kind drift.PartKind) bool { return slices.Contains(r.whole, kind) }

func inSlotOf(parts []drift.HardwarePart, other drift.HardwarePart) (drift.HardwarePart, bool) {
	i := slices.IndexFunc(parts, func(p drift.HardwarePart) bool { return p.Kind == other.Kind && p.Slot == other.Slot })
	if i < 0 {
		return drift.HardwarePart{}, false
	}
	return parts[i], true
}

// replaces goes by the serial, and where one is missing by size and model.
func replaces(now, was drift.HardwarePart) bool {
	if now.Serial != "" && was.Serial != "" {
		return !strings.EqualFold(now.Serial, was.Serial)
	}
	return now.Size != 0 && was.Size != 0 && now.Size != was.Size || now.Model != "" && was.Model != "" && now.Model != was.Model
}

// Take brings the list up to a reading, notes what has changed, and reports whether anything differs.
// What the reading could not have shown stays as it was.
func (h *Host) Take(r *Reading) (differs bool) {
	if r.at.Before(h.Since) {
		// Another agent has stored a later one, or a push that seemed to fail has stored this.
		return false
	}
	was := *h
	h.Parts = nil
	for _, now := range r.parts {
		// A kind that is not offered shows at most by its firmware, which is no match for a list that was whole.
		if r.isWhole(now.Kind) || r.unread[now.Kind] != "" || !slices.Contains(h.Listed, now.Kind) {
			h.Parts = append(h.Parts, h.takePart(r, was.Parts, now))
		}
	}
	for _, old := range was.Parts {
		if _, listed := inSlotOf(h.Parts, old); listed || renamed(old, r.parts, was.Parts) {
			continue
		}
		if !h.concludes(r, old.Kind) {
			h.Parts = append(h.Parts, old)
		} else if old.Serial != "" || slices.Contains(h.Listed, old.Kind) {
			h.note(r, drift.PartRemoved, old, nil)
		}
	}
	slices.SortFunc(h.Parts, byPlace)
	h.takeKinds(r)
	if !slices.Equal(h.Parts, was.Parts) || h.Since.IsZero() {
		h.Since, differs = r.at, true
	}
	return differs || h.SeenOn != was.SeenOn || !slices.Equal(h.Listed, was.Listed) || !maps.Equal(h.Unread, was.Unread)
}

// renamed reports whether a part is in another list under a slot that its own list lacks. An update
// of the BMC can rename every slot.
func renamed(p drift.HardwarePart, others, own []drift.HardwarePart) bool {
	return p.Serial != "" && slices.ContainsFunc(others, func(other drift.HardwarePart) bool {
		_, shared := inSlotOf(own, other)
		return other.Kind == p.Kind && other.Serial == p.Serial && !shared
	})
}

// concludes reports whether what a reading lacks of a kind is gone, and not just hidden.
func (h *Host) concludes(r *Reading, kind drift.PartKind) bool {
	return r.isWhole(kind) && (r.on || !h.SeenOn || !needsPower(kind))
}

func (h *Host) takePart(r *Reading, before []drift.HardwarePart, now drift.HardwarePart) drift.HardwarePart {
	old, known := inSlotOf(before, now)
	switch {
	case !known:
		revealed := needsPower(now.Kind) && r.on && !h.SeenOn
		if slices.Contains(h.Listed, now.Kind) && !revealed && !renamed(now, before, r.parts) {
			h.note(r, drift.PartAdded, now, nil)
		}
	case replaces(now, old):
		h.note(r, drift.PartReplaced, now, new(old))
		old.Health = ""
	default:
		now.Model, now.Serial, now.Firmware, now.Size = cmp.Or(now.Model, old.Model), cmp.Or(now.Serial, old.Serial), cmp.Or(now.Firmware, old.Firmware), cmp.Or(now.Size, old.Size)
		if !r.on {
			now.Health = cmp.Or(now.Health, old.Health)
		}
	}
	if now.Failed() && now.Health != old.Health {
		h.note(r, drift.PartFailed, now, nil)
	} else if old.Failed() && !now.Failed() {
		h.note(r, drift.PartRecovered, now, nil)
	}
	return now
}

// takeKinds keeps the first words for a kind that stays unread, so that they make no commit.
func (h *Host) takeKinds(r *Reading) {
	var listed []drift.PartKind
	unread := map[drift.PartKind]string{}
	for _, kind := range kinds {
		if r.isWhole(kind) || slices.Contains(h.Listed, kind) {
			listed = append(listed, kind)
		}
		if why := cmp.Or(h.Unread[kind], r.unread[kind]); why != "" && !r.isWhole(kind) {
			unread[kind] = why
		}
	}
	// A reading of the drives alone reveals no other kind.
	h.Listed, h.Unread, h.SeenOn = listed, nil, h.SeenOn || r.on && len(r.whole) > 1
	if len(unread) > 0 {
		h.Unread = unread
	}
}

func (h *Host) note(r *Reading, event drift.PartEvent, part drift.HardwarePart, was *drift.HardwarePart) {
	h.Changes = append(slices.Clone(h.Changes[max(len(h.Changes)-changesKept+1, 0):]), drift.PartChange{At: r.at, Event: event, Part: part, Was: was})
}
