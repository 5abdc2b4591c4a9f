package phrase

import (
	"strings"
	"testing"
)

func TestPhrases(t *testing.T) {
	many := append([]string{"a", "b"}, make([]string, 1000)...)
	for want, got := range map[string]string{
		"0 hosts":             Plain.Count(0, "host"),
		"1 host":              Plain.Count(1, "host"),
		"1000 hosts":          Plain.Count(1000, "host"),
		"1,234,567 hosts":     Grouped.Count(1234567, "host"),
		"a, b":                Plain.List(many[:2], 2),
		"a, b and 1000 more":  Plain.List(many, 2),
		"A, B and 1,000 more": Grouped.ListAs(many, 2, strings.ToUpper),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
