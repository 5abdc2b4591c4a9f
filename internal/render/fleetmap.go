package render

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// The map is as wide as the column in which forges show a README, so that it is not scaled.
const (
	mapWidth  = 840
	mapMargin = 16
	mapInner  = mapWidth - 2*mapMargin

	maxNamed = 100 // hosts that fit with their names
	maxRoomy = 1500
	maxCells = 12_000
	maxRacks = 300

	roomyCell = 15 // pixels
	smallCell = 9
)

// mark is how a verdict looks. Its outline is relative to the corner of a 10 by 10 cell.
type mark struct{ outline, light, dark string }

// Hosts in sync are small and quiet, so that the others stand out by size and shape alone.
var marks = map[drift.Verdict]mark{
	drift.Stuck:   {"m0 2l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z", "#cf222e", "#ff6b63"},
	drift.Blocked: {"m5 0l5 9.5h-10z", "#c25400", "#ffa14f"},
	drift.Unknown: {"m.4 5a4.6 4.6 0 1 0 9.2 0a4.6 4.6 0 1 0-9.2 0zm2.2 0a2.4 2.4 0 1 1 4.8 0a2.4 2.4 0 1 1-4.8 0z", "#8250df", "#c49bff"},
	drift.Drifted: {"m5 0l5 5-5 5-5-5z", "#9a7400", "#ecd54a"},
	drift.Orphan:  {"m1 1h8v8h-8zm2 2v4h4v-4z", "#bf3989", "#ff8cc6"},
	drift.Working: {"m1 5a4 4 0 1 0 8 0a4 4 0 1 0-8 0z", "#0969da", "#58a6ff"},
	waiting:       {"m1.5 1h7l-2.5 4 2.5 4h-7l2.5-4z", "#54aeff", "#388bfd"},
	drift.Held:    {"m1 1h3v8h-3zm5 0h3v8h-3z", "#59636e", "#b1bac4"},
	drift.InSync:  {"m2 2h6v6h-6z", "#8ccb9b", "#2b6a3d"},
}

// canvas draws from the top down.
type canvas struct {
	bytes.Buffer
	y int
}

// fleetMap paints its own background, so it can be read even where the page's theme and the
// browser's differ.
func fleetMap(hosts hostList, racks []rack) []byte {
	c := &canvas{y: mapMargin}
	c.legend(hosts)
	switch {
	case len(hosts) <= maxNamed:
		c.namedRacks(racks)
	case len(hosts) <= maxRoomy:
		c.blocks(racks, roomyCell, 1)
	default:
		c.blocks(racks, smallCell, divideUp(len(hosts), maxCells))
	}
	height := c.y + mapMargin/2
	var light, dark strings.Builder
	for _, verdict := range verdictOrder {
		fmt.Fprintf(&light, ".%s{fill:%s}", verdict, marks[verdict].light)
		fmt.Fprintf(&dark, ".%s{fill:%s}", verdict, marks[verdict].dark)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
<style>
text{font:12px system-ui,sans-serif;fill:#1f2328}.strong{font-weight:700}.small{font-size:11px}.name{font-family:ui-monospace,monospace}
.page{fill:#fff;stroke:#d1d9e0}.tile{fill:#f3f5f7}.urgent{stroke:#cf222e}%[4]s
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117;stroke:#3d444d}.tile{fill:#1a2029}.urgent{stroke:#ff6b63}%[5]s}
</style>
<rect class="page" x=".5" y=".5" width="%[6]d" height="%[7]d" rx="6"/>
%[8]s</svg>
`, mapWidth, height, hosts.summary(), &light, &dark, mapWidth-1, height-1, c.Bytes())
}

func (c *canvas) text(x, y int, class, text string) {
	fmt.Fprintf(c, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, html.EscapeString(Line(text)))
}

func (c *canvas) mark(x, y, urgency int) {
	verdict := verdictOrder[urgency]
	fmt.Fprintf(c, `<path class="%s" transform="translate(%d %d) scale(1.4)" d="M0 0%s"/>`+"\n", verdict, x, y, marks[verdict].outline)
}

// tile has an outline if it holds a stuck or blocked host.
func (c *canvas) tile(x, y, w, h, worst int) {
	class := "tile"
	if worst <= urgency(drift.Blocked) {
		class += " urgent"
	}
	fmt.Fprintf(c, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="3"/>`+"\n", class, x, y, w, h)
}

func (c *canvas) legend(hosts hostList) {
	x := mapMargin
	if len(hosts) == 0 {
		c.text(x, c.y+11, "legend", hosts.summary())
	}
	for urgency, n := range hosts.counts() {
		if n == 0 {
			continue
		}
		label := number(n) + " " + verdictWord(verdictOrder[urgency])
		w := 34 + 7*len(label)
		if x+w > mapWidth {
			x, c.y = mapMargin, c.y+22
		}
		c.mark(x, c.y, urgency)
		c.text(x+19, c.y+11, "legend", label)
		x += w
	}
	c.y += 28
}

func (c *canvas) note(text string) {
	c.text(mapMargin, c.y+6, "small", text)
	c.y += 18
}

func (r rack) label(limit int) string { return shorten(cmp.Or(r.name, "no rack"), limit) }

// shorten keeps the end of a name, which is where the hosts of a rack differ.
func shorten(name string, limit int) string {
	runes := []rune(Line(name))
	if len(runes) > limit {
		return "…" + string(runes[len(runes)-limit+1:])
	}
	return string(runes)
}

// namedRacks gives each host a tile with its name.
func (c *canvas) namedRacks(racks []rack) {
	const longestName, longestRack, letter, rowHeight = 28, 16, 7.3, 30
	names, labels := 0, 0
	for _, r := range racks {
		labels = max(labels, width(r.label(longestRack)))
		for _, h := range r.hosts {
			names = max(names, min(width(h.Name), longestName))
		}
	}
	left, step := mapMargin+9*labels+10, 40+int(letter*float64(names))
	for _, r := range racks {
		c.text(mapMargin, c.y+17, "strong", r.label(longestRack))
		for hosts := range slices.Chunk(r.hosts, (mapWidth-mapMargin-left)/step) {
			for i, h := range hosts {
				x, class := left+i*step, "name"
				if !h.Verdict.Settled() {
					class += " strong"
				}
				c.tile(x, c.y, step-4, rowHeight-4, urgency(shown(h)))
				c.mark(x+6, c.y+6, urgency(shown(h)))
				c.text(x+26, c.y+17, class, shorten(h.Name, longestName))
			}
			c.y += rowHeight
		}
		c.y += 6
	}
}

// mergeRacks joins neighbours until there are few enough to draw.
func mergeRacks(racks []rack) []rack {
	var merged []rack
	for run := range slices.Chunk(racks, divideUp(len(racks), maxRacks)) {
		r := rack{name: run[0].name}
		if len(run) > 1 {
			r.name += fmt.Sprintf(" +%d", len(run)-1)
		}
		for _, part := range run {
			r.hosts = append(r.hosts, part.hosts...)
		}
		merged = append(merged, r)
	}
	return merged
}

// blocks draws each rack as a block of cells, each of which shows the worst of perCell hosts.
func (c *canvas) blocks(racks []rack, cell, perCell int) {
	const usualColumns, tallest, gap, labelHeight, inset = 8, 8, 6, 15, 2
	if perCell > 1 {
		c.note(fmt.Sprintf("Each cell shows the most urgent of up to %d hosts.", perCell))
	}
	if len(racks) > maxRacks {
		c.note("A label that ends in +N also covers the next N racks.")
		racks = mergeRacks(racks)
	}
	x, bottom := mapMargin, c.y
	for _, r := range racks {
		var cells []int
		for hosts := range slices.Chunk(r.hosts, perCell) {
			cells = append(cells, slices.IndexFunc(hosts.counts(), func(n int) bool { return n > 0 }))
		}
		columns := min(max(usualColumns, divideUp(len(cells), tallest)), (mapInner-2*inset)/cell)
		w, h := columns*cell+2*inset, divideUp(len(cells), columns)*cell+2*inset
		if x+w > mapWidth-mapMargin/2 {
			x, c.y = mapMargin, bottom
		}
		class := "small"
		if slices.Min(cells) <= urgency(drift.Blocked) {
			class += " strong"
		}
		c.text(x, c.y+11, class, r.label(w/7))
		c.tile(x, c.y+labelHeight, w, h, slices.Min(cells))
		c.cells(x+inset, c.y+labelHeight+inset, cell, columns, cells)
		x += w + gap
		bottom = max(bottom, c.y+labelHeight+h+gap)
	}
	c.y = bottom
}

// cells draws one path for each verdict, which is far smaller than an element for each host.
func (c *canvas) cells(x, y, size, columns int, cells []int) {
	fmt.Fprintf(c, `<g transform="translate(%d %d) scale(%g)">`, x, y, float64(size)/10)
	for urgency, verdict := range verdictOrder {
		if !slices.Contains(cells, urgency) {
			continue
		}
		fmt.Fprintf(c, `<path class="%s" d="`, verdict)
		for i, cell := range cells {
			if cell == urgency {
				fmt.Fprintf(c, "M%d %d%s", i%columns*10, i/columns*10, marks[verdict].outline)
			}
		}
		c.WriteString(`"/>`)
	}
	c.WriteString("</g>\n")
}

func divideUp(n, by int) int { return (n + by - 1) / by }
