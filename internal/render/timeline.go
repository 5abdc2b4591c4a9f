package render

import (
	"time"

	"github.com/metalsync/metalsync/drift"
)

// timeline puts "!" before each fault, as a table does before a finding.
func (s *screen) timeline(t *drift.Timeline) {
	if t == nil {
		return
	}
	s.heading(bold, "Timeline, in UTC by each source's own clock")
	for _, e := range t.Events {
		mark, colour, at := "    ", plain, "no time given"
		if e.Fault {
			mark, colour = "  ! ", yellow
		}
		if !e.At.IsZero() {
			at = e.At.UTC().Format(time.DateTime)
		}
		s.say(mark+pad(at, len(time.DateTime)+2)+pad(Line(string(e.Source)), len(drift.SourceAgent)+2), colour, e.Text)
	}
	for _, unread := range t.Unread {
		s.say("    Not read: ", plain, unread)
	}
}
