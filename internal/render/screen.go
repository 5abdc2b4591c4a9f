package render

import (
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
)

// Style says what a terminal can show.
type Style struct {
	Colour bool
	// Width is the number of columns. At 0, as for a pipe, no sentence is wrapped.
	Width int
}

// ink is an ANSI graphic rendition.
type ink string

const (
	plain   ink = ""
	bold    ink = "1"
	faint   ink = "2"
	red     ink = "1;31"
	green   ink = "32"
	yellow  ink = "33"
	blue    ink = "34"
	magenta ink = "35"
)

var verdictInk = map[drift.Verdict]ink{
	drift.Stuck: red, drift.Blocked: red, drift.Unknown: magenta, drift.Drifted: yellow,
	drift.Orphan: yellow, drift.Working: blue, waiting: blue, drift.Held: bold, drift.InSync: green,
}

const (
	// listWidth is where lists of names wrap, and tables stack, when the width is not known.
	listWidth = 120
	// narrowest keeps some room for text beside a long label.
	narrowest = 20
)

// screen gathers terminal text. Its methods escape what they are given.
type screen struct {
	Style
	text strings.Builder
}

func (s *screen) flush(w io.Writer) error {
	_, err := io.WriteString(w, s.text.String())
	return err
}

func (s *screen) paint(colour ink, text string) string {
	if !s.Colour || colour == plain || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

func (s *screen) line(text string) { s.text.WriteString(strings.TrimRight(text, " ") + "\n") }

// heading starts a paragraph.
func (s *screen) heading(colour ink, text string) {
	if s.text.Len() > 0 {
		s.line("")
	}
	s.say("", colour, text)
}

// say writes text after a prefix of ours, wrapped with a hanging indent.
func (s *screen) say(prefix string, colour ink, text string) { s.wrap(prefix, colour, text, s.Width) }

func (s *screen) wrap(prefix string, colour ink, text string, limit int) {
	text = Line(text)
	if limit <= 0 {
		s.line(prefix + s.paint(colour, text))
		return
	}
	room, current := max(limit-width(prefix), narrowest), ""
	for word := range strings.FieldsSeq(text) {
		if current != "" && width(current)+1+width(word) > room {
			s.line(prefix + s.paint(colour, current))
			prefix, current = pad("", width(prefix)), ""
		}
		current = join(" ", current, word)
	}
	s.line(prefix + s.paint(colour, current))
}

// names lists hosts. A long list is written as ranges, and cut after limit of them.
func (s *screen) names(prefix string, names []string, limit int) {
	const spelledOut = 24
	text := some(names, spelledOut, brief)
	if len(names) > spelledOut {
		items, sizes := ranges(names)
		limit = min(limit, len(items))
		text = some(items[:limit], limit, brief)
		if rest := sum(sizes[limit:]); rest > 0 {
			text += " " + phrase.Grouped.More(rest)
		}
	}
	s.wrap(prefix, plain, text, cmp.Or(s.Width, listWidth))
}

func (s *screen) facts(facts []fact) {
	labels := 0
	for _, f := range facts {
		labels = max(labels, width(f.label))
	}
	for _, f := range facts {
		colour := plain
		if f.label == "Loses" && f.text != losesNothing {
			colour = red
		}
		s.say("  "+pad(f.label, labels+2), colour, f.text)
	}
}

var sources = [3]string{"Git", "Ironic", "BMC"}

// table shows the sources side by side, with "!" before each finding. A row that would make the
// table too wide gives each source a line instead, so that no value is cut.
func (s *screen) table(rows []row) {
	const gap, margin = 2, 4
	labels := 0
	for i := range rows {
		rows[i].label = brief(rows[i].label)
		labels = max(labels, width(rows[i].label)+gap)
		for c, cell := range rows[i].cells {
			rows[i].cells[c] = cmp.Or(brief(cell), "-")
		}
	}
	widths := [3]int{width(sources[0]) + gap, width(sources[1]) + gap, width(sources[2]) + gap}
	var beside, stacked []row
	for _, r := range rows {
		grown := widths
		for c, cell := range r.cells {
			grown[c] = max(grown[c], width(cell)+gap)
		}
		if margin+labels+sum(grown[:])-gap > cmp.Or(s.Width, listWidth) {
			stacked = append(stacked, r)
		} else {
			beside = append(beside, r)
			widths = grown
		}
	}
	columns := func(cells [3]string) string { return pad(cells[0], widths[0]) + pad(cells[1], widths[1]) + cells[2] }
	if beside != nil {
		s.line(pad("", margin+labels) + s.paint(faint, columns(sources)))
	}
	for _, r := range beside {
		s.line(s.rowLabel(r, labels) + columns(r.cells))
	}
	for _, r := range stacked {
		prefix := s.rowLabel(r, labels)
		for c, cell := range r.cells {
			if cell != "-" {
				s.line(prefix + s.paint(faint, pad(sources[c]+":", width("Ironic: "))) + cell)
				prefix = pad("", margin+labels)
			}
		}
	}
}

func (s *screen) rowLabel(r row, columns int) string {
	if r.finding {
		return "  " + s.paint(yellow, "! "+pad(r.label, columns))
	}
	return "    " + pad(r.label, columns)
}

func width(text string) int { return utf8.RuneCountInString(text) }

func pad(text string, columns int) string {
	return text + strings.Repeat(" ", max(0, columns-width(text)))
}

func sum(numbers []int) int {
	total := 0
	for _, n := range numbers {
		total += n
	}
	return total
}
