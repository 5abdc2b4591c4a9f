package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// hostList points into a report, whose hosts are too large to copy about.
type hostList []*drift.HostReport

func hostsOf(r *drift.Report) hostList {
	hosts := make(hostList, len(r.Hosts))
	for i := range r.Hosts {
		hosts[i] = &r.Hosts[i]
	}
	return hosts
}

func (l hostList) where(keep func(*drift.HostReport) bool) hostList {
	var kept hostList
	for _, h := range l {
		if keep(h) {
			kept = append(kept, h)
		}
	}
	return kept
}

func (l hostList) with(verdicts ...drift.Verdict) hostList {
	return l.where(func(h *drift.HostReport) bool { return slices.Contains(verdicts, h.Verdict) })
}

func (l hostList) names() []string {
	names := make([]string, len(l))
	for i, h := range l {
		names[i] = h.Name
	}
	return names
}

// byName prefers a host to an orphan that holds its name.
func (l hostList) byName() map[string]*drift.HostReport {
	index := make(map[string]*drift.HostReport, len(l))
	for _, h := range l {
		if index[h.Name] == nil || h.Verdict != drift.Orphan {
			index[h.Name] = h
		}
	}
	return index
}

func differs(h *drift.HostReport) bool    { return h.Verdict != drift.InSync }
func needsGrant(h *drift.HostReport) bool { return h.Grant != nil }

var verdictOrder = drift.Verdicts()

// urgency is a verdict's place in verdictOrder. A verdict that we do not know is never green.
func urgency(v drift.Verdict) int {
	if i := slices.Index(verdictOrder, v); i >= 0 {
		return i
	}
	return slices.Index(verdictOrder, drift.Unknown)
}

// verdictWord completes "the host is".
func verdictWord(v drift.Verdict) string {
	switch v = verdictOrder[urgency(v)]; v {
	case drift.InSync:
		return "in sync"
	case drift.Orphan:
		return "orphaned"
	default:
		return string(v)
	}
}

// predicate is "is stuck" or "have drifted".
func predicate(n int, v drift.Verdict) string {
	if v == drift.Drifted {
		return agree(n, "has drifted", "have drifted")
	}
	return agree(n, "is ", "are ") + verdictWord(v)
}

// counts is indexed by urgency.
func (l hostList) counts() []int {
	counts := make([]int, len(verdictOrder))
	for _, h := range l {
		counts[urgency(h.Verdict)]++
	}
	return counts
}

// tally is "1 stuck, 39 in sync".
func (l hostList) tally() string {
	var parts []string
	for i, n := range l.counts() {
		if n > 0 {
			parts = append(parts, number(n)+" "+verdictWord(verdictOrder[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// summary is "40 hosts: 1 stuck, 39 in sync".
func (l hostList) summary() string {
	switch {
	case len(l) == 0:
		return "No hosts"
	case len(l) > 1 && !slices.ContainsFunc(l, differs):
		return "All " + count(len(l), "host") + " are in sync"
	}
	return count(len(l), "host") + ": " + l.tally()
}

func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func count(n int, noun string) string { return number(n) + " " + agree(n, noun, noun+"s") }

func capital(word string) string {
	first, size := utf8.DecodeRuneInString(word)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + word[size:]
}

// join leaves out the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// some lists the first items, escaped, and counts the rest.
func some(items []string, limit int, escape func(string) string) string {
	shown := make([]string, min(limit, len(items)))
	for i := range shown {
		shown[i] = escape(items[i])
	}
	text := strings.Join(shown, ", ")
	if rest := len(items) - len(shown); rest > 0 {
		text += " and " + number(rest) + " more"
	}
	return text
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04 UTC")
}

func duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d days", d/day)
}

func place(file string, line int) string {
	if file == "" || line <= 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

func shortCommit(commit string) string { return commit[:min(len(commit), 10)] }

func errorCount(problems []inventory.Problem) int {
	n := 0
	for _, p := range problems {
		if p.Severity == inventory.Error {
			n++
		}
	}
	return n
}

// problemTally is "2 errors, 1 warning".
func problemTally(problems []inventory.Problem) string {
	var parts []string
	errors := errorCount(problems)
	if errors > 0 {
		parts = append(parts, count(errors, "error"))
	}
	if warnings := len(problems) - errors; warnings > 0 {
		parts = append(parts, count(warnings, "warning"))
	}
	return strings.Join(parts, ", ")
}

// splitNumber parts "r1-07" into "r1-" and "07".
func splitNumber(name string) (stem, digits string) {
	stem = strings.TrimRight(name, "0123456789")
	return stem, name[len(stem):]
}

// compareNaturally puts r2 before r10.
func compareNaturally(a, b string) int {
	stemA, digitsA := splitNumber(a)
	stemB, digitsB := splitNumber(b)
	return cmp.Or(cmp.Compare(stemA, stemB), cmp.Compare(len(digitsA), len(digitsB)), cmp.Compare(digitsA, digitsB))
}

// ranges writes each run of three or more consecutive names as "r1-01..r1-40", and says how many
// names each item stands for.
func ranges(names []string) (items []string, sizes []int) {
	names = slices.SortedFunc(slices.Values(names), compareNaturally)
	for len(names) > 0 {
		run := 1
		for run < len(names) && follows(names[run-1], names[run]) {
			run++
		}
		item := names[0] + ".." + names[run-1]
		if run < 3 {
			item, run = names[0], 1
		}
		items, sizes, names = append(items, item), append(sizes, run), names[run:]
	}
	return items, sizes
}

func follows(previous, name string) bool {
	stem, digits := splitNumber(previous)
	n, err := strconv.Atoi(digits)
	return err == nil && name == fmt.Sprintf("%s%0*d", stem, len(digits), n+1)
}
