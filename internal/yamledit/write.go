package yamledit

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// The pieces of YAML that the parser gives no end for.
var (
	properties   = regexp.MustCompile(`^([&!]\S*\s+)*`)
	doubleQuoted = regexp.MustCompile(`(?s)^"([^"\\]|\\.)*"`)
	singleQuoted = regexp.MustCompile(`^'([^']|'')*'`)
	colon        = regexp.MustCompile(`^[ \t]*:`)
)

// Kubernetes reads YAML 1.1, so a word is left bare only if that takes it for a string too.
var (
	word    = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// writer spells one value, and the keys above it, in the manner of the document.
type writer struct {
	value setting
	step  int
	json  bool
}

// scalar keeps the quotes of the value that it replaces, if it can.
func (w writer) scalar(old yaml.Style) string {
	text := w.value.text
	switch {
	case w.value.boolean:
		return text
	case old&yaml.DoubleQuotedStyle != 0:
		return quote(text)
	case old&yaml.SingleQuotedStyle != 0 && !strings.ContainsFunc(text, needsEscape):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return w.text(text)
}

func (w writer) text(text string) string {
	if w.json || !word.MatchString(text) || keyword.MatchString(text) {
		return quote(text)
	}
	return text
}

func (w writer) flowEntry(path []string) string {
	return w.text(path[0]) + ": " + w.flowValue(path[1:])
}

func (w writer) flowValue(path []string) string {
	if len(path) == 0 {
		return w.scalar(0)
	}
	return "{" + w.flowEntry(path) + "}"
}

func (w writer) blockEntry(path []string, indent int) string {
	if len(path) == 1 {
		return w.flowEntry(path)
	}
	return w.text(path[0]) + ":" + newLine(indent+w.step) + w.blockEntry(path[1:], indent+w.step)
}

func newLine(indent int) string { return "\n" + strings.Repeat(" ", indent) }

// quote uses only the escapes that YAML and JSON share.
func quote(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case needsEscape(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func needsEscape(r rune) bool { return r <= 0xffff && !unicode.IsPrint(r) }
