package convert

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// headerLines leaves room for titles and notes above the header.
	headerLines = 50
	// longestHeader bounds the cost of looking for one in a file that is no CSV.
	longestHeader = 64 << 10
)

// sheet is a CSV file from its header on.
type sheet struct {
	header
	text      string
	firstLine int
	separator rune
}

// findHeader tries each separator on each early line, so titles and Excel's "sep=" line are passed over.
func findHeader(text string, usable func(header) bool) *sheet {
	separators := []rune{',', ';', '\t', '|'}
	if m := separatorLine.FindStringSubmatch(text[:min(len(text), longestHeader)]); m != nil {
		separators = []rune(m[1])
	}
	for line := 1; line <= headerLines && text != ""; line++ {
		for _, separator := range separators {
			s := &sheet{text: text[:min(len(text), longestHeader)], firstLine: line, separator: separator}
			cells, err := s.records().Read()
			s.header = parseHeader(cells)
			if err == nil && usable(s.header) {
				s.text = text
				return s
			}
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return nil
}

var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\n])"?[,;\t]*\n`)

func (s *sheet) records() *csv.Reader {
	records := csv.NewReader(strings.NewReader(s.text))
	records.Comma = s.separator
	records.FieldsPerRecord = -1 // rows may be short
	// Spaces belong to a password, unless the header shows that they only pad the columns.
	records.TrimLeadingSpace = s.padded()
	return records
}

func (s *sheet) padded() bool {
	first, _, _ := strings.Cut(strings.TrimLeft(s.text, "\n"), "\n")
	return s.separator != '\t' && strings.Contains(first, string(s.separator)+" ")
}

func (r *reader) readSheet(s *sheet, readRow func(row)) {
	records := s.records()
	padded := s.padded()
	width := s.width()
	for isHeader := true; len(r.errors) <= maxErrors; isHeader = false {
		cells, err := records.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			r.fail(s.firstLine-1+malformed.StartLine, "a quotation mark is out of place; put the cell in quotes, and double those inside it")
			return
		}
		line, _ := records.FieldPos(0)
		line += s.firstLine - 1
		switch {
		case isHeader && s.twice != "":
			r.fail(line, "two columns give the %s; remove or rename one", s.twice)
			return
		case isHeader:
			r.dropColumns(s, line)
		case blank(cells), slices.Equal(cells, s.cells): // the header is repeated where files were joined
		case slices.Equal(cells, []string{"```"}): // the end of a Markdown block
		case strings.HasPrefix(cells[0], "#"):
			r.drop(line, "a row that starts with #")
		case !blank(cells[min(len(cells), width):]):
			r.fail(line, "the row has more cells than the header; put a cell that holds %q in quotes", s.separator)
		case s.vague && !(row{&s.header, cells, line, padded}).provesBMC():
			r.fail(s.firstLine, `the sheet has no BMC column: %s may be the host's own address; if it is the BMC's, rename it to "bmc"`, quote(s.cells[s.columns[colAddress]]))
			return
		default:
			r.dropUnnamed(s, cells, line)
			readRow(row{&s.header, cells, line, padded})
		}
	}
}

// width leaves out the empty cells with which a spreadsheet pads the header.
func (h header) width() int {
	width := len(h.cells)
	for width > 0 && strings.TrimSpace(h.cells[width-1]) == "" {
		width--
	}
	return width
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (r *reader) dropUnnamed(s *sheet, cells []string, line int) {
	for i, heading := range s.cells[:min(len(s.cells), len(cells))] {
		if strings.TrimSpace(heading) == "" && strings.TrimSpace(cells[i]) != "" {
			r.drop(line, fmt.Sprintf("column %d, which has no heading", i+1))
		}
	}
}

func (r *reader) dropColumns(s *sheet, line int) {
	used := map[int]bool{}
	for _, i := range s.columns {
		used[i] = true
	}
	for i, cell := range s.cells {
		if cell = strings.TrimSpace(cell); !used[i] && s.labels[i] == "" && cell != "" {
			r.drop(line, "the column "+quote(cell))
		}
	}
	// Beside the host's own address, a plain "password" may be for SSH.
	if !s.vague && slices.ContainsFunc(s.cells, func(cell string) bool { return hostAddress.MatchString(plainHeading(cell)) }) {
		if i, found := s.columns[colPassword]; found && !namesBMC.MatchString(plainHeading(s.cells[i])) {
			r.warn(line, `the column %s is taken for the BMC's; if it is the operating system's, remove it`, quote(s.cells[i]))
		}
	}
}
