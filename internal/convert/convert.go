// Package convert turns other tools' inventories, and the nodes of a live Ironic, into Host
// documents. No document, warning or error holds a password, and whatever a file says of a host
// is either carried over or named in a warning.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/textfile"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

// maxErrors keeps one mistake, repeated for a whole fleet, from filling the terminal.
const maxErrors = 20

// Result is a converted file.
type Result struct {
	// Format names what the file was taken for.
	Format string
	// YAML holds a document for each of the Hosts, in the file's order.
	YAML  []byte
	Hosts int
	// Warnings point at lines of the original.
	Warnings []inventory.Problem
	// Secrets is how many logins WriteSecrets has to write.
	Secrets int
	// logins is behind a pointer so that printing a Result shows no password.
	logins *map[string]login
}

// Read converts a file. Its contents decide the format; name is for messages. A value that cannot
// be used is an error that names its line, and then nothing is converted.
func Read(name string, data []byte) (*Result, error) {
	r := &reader{file: name, logins: map[string]login{}, repeated: map[string]*tally{}}
	format := r.read(data)
	if len(r.errors) == 0 && len(r.hosts) == 0 {
		r.fail(1, "this %s lists no hosts", format)
	}
	if len(r.errors) > 0 {
		return nil, r.err()
	}
	tellApart(r.hosts)
	text, problems, err := marshalChecked(r.hosts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, p := range problems {
		r.warn(p.host.line, "%s", p.message)
	}
	return &Result{Format: format, YAML: text, Hosts: len(r.hosts), Warnings: r.allWarnings(), Secrets: len(r.logins), logins: &r.logins}, nil
}

// reader gathers what one file says.
type reader struct {
	file             string
	hosts            []*host
	logins           map[string]login
	secretNames      names
	errors, warnings []inventory.Problem
	// repeated counts the warnings that a whole fleet may earn, to give each once.
	repeated map[string]*tally
}

type tally struct{ firstLine, count int }

func (r *reader) readText(data []byte) (text []byte, ok bool) {
	if len(data) > yamldoc.MaxSize {
		r.fail(1, "the file is larger than %d MiB", yamldoc.MaxSize>>20)
		return nil, false
	}
	if strings.HasPrefix(string(data[:min(len(data), 4)]), "PK\x03\x04") {
		r.fail(1, "this is a workbook or an archive; save the sheet as CSV")
		return nil, false
	}
	if what := standin.Sealed(data); what != "" {
		r.fail(1, "the file %s", what)
		return nil, false
	}
	text, notText := textfile.Read(data)
	if notText != nil {
		r.fail(notText.Line, "%s", notText.Message)
		return nil, false
	}
	return text, true
}

func (r *reader) read(data []byte) (format string) {
	text, ok := r.readText(data)
	if !ok {
		return ""
	}
	extension := strings.ToLower(path.Ext(r.file))
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
		if sheet := findHeader(string(text), header.usable); sheet != nil {
			r.readSheet(sheet, r.readRow)
			return "CSV file"
		}
	}
	if extension == ".csv" || extension == ".tsv" {
		r.fail(1, "the sheet has no BMC column, or no header in the first %d lines: it needs that column and one more that is known, as in %q",
			headerLines, "name,bmc,username,password,mac")
		return ""
	}
	roots, problem := yamldoc.Parse(text)
	if problem != nil {
		r.fail(problem.Line, "%s", problem.Message)
		return ""
	}
	return r.readDocuments(roots)
}

func (r *reader) problem(severity inventory.Severity, line int, format string, args ...any) inventory.Problem {
	return inventory.Problem{File: r.file, Line: max(line, 1), Severity: severity, Message: fmt.Sprintf(format, args...)}
}

func (r *reader) fail(line int, format string, args ...any) {
	r.errors = append(r.errors, r.problem(inventory.Error, line, format, args...))
}

func (r *reader) warn(line int, format string, args ...any) {
	r.warnings = append(r.warnings, r.problem(inventory.Warning, line, format, args...))
}

func (r *reader) drop(line int, what string) { r.warnOnce(line, "not carried over: "+what) }

func (r *reader) warnOnce(line int, message string) {
	if r.repeated[message] == nil {
		r.repeated[message] = &tally{firstLine: line}
	}
	r.repeated[message].count++
}

func (r *reader) allWarnings() []inventory.Problem {
	for message, t := range r.repeated {
		if t.count > 1 {
			message += fmt.Sprintf(" (%d times)", t.count)
		}
		r.warn(t.firstLine, "%s", message)
	}
	slices.SortFunc(r.warnings, byLine)
	return slices.Compact(r.warnings)
}

func (r *reader) err() error {
	slices.SortFunc(r.errors, byLine)
	var lines []string
	for _, p := range r.errors[:min(len(r.errors), maxErrors)] {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message))
	}
	if more := len(r.errors) - maxErrors; more > 0 {
		lines = append(lines, phrase.Plain.More(more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

func byLine(a, b inventory.Problem) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Message, b.Message))
}

// quote keeps a name from outside short and on one line.
func quote(name string) string { return fmt.Sprintf("%.80q", name) }
