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
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// verdictWord completes "the host is".
func verdictWord(v drift.Verdict) string {
	switch v = verdictOrder[urgency(v)]; v {
	case drift.InSync:
		return "in sync"
	case drift.Orphan:
		return "orphaned"
	case drift.Drifted, drift.Working, drift.Blocked, drift.Stuck, drift.Unknown, drift.Held:
	}
	return string(v)
}

// reasonWords stand for the codes that people cannot guess.
var reasonWords = map[string]string{
	string(drift.ReasonDesynced): "differs from the BMC",
	string(drift.ReasonHandsOff): "not managed in this state",
}

// reasonText is a reason's words, or else its code.
func reasonText(reason string, escape func(string) string) string {
	return cmp.Or(reasonWords[reason], escape(reason))
}

// predicate is "is stuck" or "have drifted".
func predicate(n int, v drift.Verdict) string {
	if v == drift.Drifted {
		return phrase.Agree(n, "has drifted", "have drifted")
	}
	return phrase.Agree(n, "is ", "are ") + verdictWord(v)
}

// Reports group the digits of every number.
func number(n int) string             { return phrase.Grouped.Number(n) }
func count(n int, noun string) string { return phrase.Grouped.Count(n, noun) }

// some lists the first items, escaped, and counts the rest.
func some(items []string, limit int, escape func(string) string) string {
	return phrase.Grouped.ListAs(items, limit, escape)
}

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
