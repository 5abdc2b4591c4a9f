// Package phrase words counts and lists, and holds the sentences that several packages say. It is pure.
package phrase

import (
	"strconv"
	"strings"
)

// Sentences that end several remedies.
const (
	ThenRetry = " Then change spec.retry to start the attempts afresh."
	OrAbandon = " If the machine is dead, declare state: abandoned with a reason."
)

// Style is a way to write numbers.
type Style int

// Plain writes 1000, for lines that a script may read. Grouped writes 1,000, for reports.
const (
	Plain Style = iota
	Grouped
)

// Number writes a count.
func (s Style) Number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; s == Grouped && i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count is "1 host" or "2 hosts".
func (s Style) Count(n int, noun string) string { return s.Number(n) + " " + Agree(n, noun, noun+"s") }

// More is "and 3 more".
func (s Style) More(n int) string { return "and " + s.Number(n) + " more" }

// List is "a, b and 3 more". It names at most limit items.
func (s Style) List(items []string, limit int) string {
	return s.ListAs(items, limit, func(item string) string { return item })
}

// ListAs is List with each item that it names passed through write.
func (s Style) ListAs(items []string, limit int, write func(string) string) string {
	shown := make([]string, min(limit, len(items)))
	for i := range shown {
		shown[i] = write(items[i])
	}
	text := strings.Join(shown, ", ")
	if rest := len(items) - len(shown); rest > 0 {
		text += " " + s.More(rest)
	}
	return text
}

// Agree picks the words that go with a count.
func Agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// ReplaceThePart is the remedy for a failed part, in a report and in an alert.
const ReplaceThePart = "Hold the host, replace the part, and lift the hold."
