package render

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Table aligns rows under the first. No cell is empty, so that the columns can be told apart.
func Table(w io.Writer, rows [][]string, s Style) error {
	const gap = 2
	widths := make([]int, len(rows[0]))
	cells := make([][]string, len(rows))
	for i, row := range rows {
		cells[i] = make([]string, len(row))
		for c, cell := range row {
			cells[i][c] = cmp.Or(brief(cell), "-")
			widths[c] = max(widths[c], width(cells[i][c])+gap)
		}
	}
	out := &screen{Style: s}
	for i, row := range cells {
		for c := range row[:len(row)-1] {
			row[c] = pad(row[c], widths[c])
		}
		if line := strings.Join(row, ""); i == 0 {
			out.line(out.paint(bold, line))
		} else {
			out.line(line)
		}
	}
	return out.flush(w)
}

// formula finds what a spreadsheet would compute. Where its language parts cells by semicolons, one
// may begin inside ours.
var formula = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)

// CSV writes rows whose cells a spreadsheet shows, and never runs.
func CSV(w io.Writer, rows [][]string) error {
	safe := make([][]string, len(rows))
	for i, row := range rows {
		safe[i] = make([]string, len(row))
		for c, cell := range row {
			// The pattern is slow, and most cells begin with a letter or a digit.
			cell = Line(cell)
			if first, _ := utf8.DecodeRuneInString(cell); strings.Contains(cell, ";") || !unicode.IsLetter(first) && !unicode.IsDigit(first) {
				cell = formula.ReplaceAllString(cell, "$1'$2")
			}
			safe[i][c] = cell
		}
	}
	return csv.NewWriter(w).WriteAll(safe)
}
