// Package render turns a report into everything that people read: terminal text, the status
// branch, commit messages and pull-request comments. It is pure, and the same report always gives
// the same bytes. Every string in a report is treated as outside text: it cannot control a
// terminal, mention anyone, touch an issue, make a link or leave its place on the page.
package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/metalsync/metalsync/internal/oneline"
)

const (
	// maxText keeps one runaway error from crowding out the other hosts.
	maxText = 1000
	// joiner is invisible, and stops a forge from recognising the token that it is put in.
	joiner = "\u2060"
)

// Line makes outside text one safe line.
func Line(text string) string { return oneline.Mark(text) }

// brief is Line with a bound on length.
func brief(text string) string { return oneline.Fit(Line(text), maxText) }

// GitLab looks for closing statements in the raw text, code spans included, and bots read
// mentions there. So these are broken even where Markdown would hide them.
var (
	closingVerbs     = []string{"CLOS", "FIX", "RESOLV", "IMPLEMENT", "REOPEN"}
	closingStatement = `(?:` + strings.Join(closingVerbs, "|") + `)[a-z]*:? +(?:issues? +)?\S*(?:[#/-]\d|issue:)`

	rawTriggers = regexp.MustCompile(`(?i)\B@|[#!]\d|` + closingStatement)
	// A commit message has no code spans, so links, references and CI directives are broken too.
	commitTriggers = regexp.MustCompile(`(?i)[@\[*]|[#!&$]\d|://|www\.|gh-\d|skip-checks|` + closingStatement)
)

// defuse puts a joiner after the first character of every trigger, overlapping ones included.
func defuse(text string, triggers *regexp.Regexp) string {
	var b strings.Builder
	for {
		match := triggers.FindStringIndex(text)
		if match == nil {
			return b.String() + text
		}
		_, size := utf8.DecodeRuneInString(text[match[0]:])
		b.WriteString(text[:match[0]+size] + joiner)
		text = text[match[0]+size:]
	}
}

// commitText is outside text for a commit message or a title.
func commitText(text string) string { return defuse(brief(text), commitTriggers) }

// Forges disagree about escapes inside code spans and table cells, so the two characters that
// end them are swapped for look-alikes.
var delimiters = strings.NewReplacer("`", "'", "|", "¦")

// inert is outside text for the inside of a code span or block.
func inert(text string) string {
	text = delimiters.Replace(brief(text))
	if !strings.ContainsAny(text, "@#!") && !mayClose(text) {
		return text
	}
	return defuse(text, rawTriggers)
}

// mayClose spares most text the search for a closingStatement, which is slow.
func mayClose(text string) bool {
	if !strings.Contains(text, " ") {
		return false
	}
	upper := strings.ToUpper(text)
	return slices.ContainsFunc(closingVerbs, func(verb string) bool { return strings.Contains(upper, verb) })
}

// code is outside text as a Markdown code span, where no forge links or mentions anything.
func code(text string) string {
	if text = inert(text); text == "" {
		return ""
	}
	return "`" + text + "`"
}

// prose is a sentence that may hold outside text, as Markdown. Ordinary words stay as they are,
// and anything that a forge might act on goes into a code span.
func prose(text string) string {
	parts := strings.Split(brief(text), "`")
	if len(parts)%2 == 0 {
		return proseWords(inert(text))
	}
	// A command that the sentence itself quotes stays in one span.
	var out string
	for i, part := range parts {
		piece := code(part)
		if i%2 == 0 {
			piece = proseWords(inert(part))
		}
		if out != "" && piece != "" && !strings.ContainsAny(piece[:1], closers) && !strings.HasSuffix(out, "(") {
			out += " "
		}
		out += piece
	}
	// A closing keyword may have met its reference only now, across a quotation mark.
	return defuse(out, closingTriggers)
}

var closingTriggers = regexp.MustCompile(`(?i)` + closingStatement)

const (
	openers = `("'`
	closers = `.,;:?)"'`
)

func proseWords(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		rest := strings.TrimLeft(word, openers)
		core := strings.TrimRight(rest, closers)
		startsList := i == 0 && core != rest && core != "" && unicode.IsDigit(rune(core[0]))
		if startsList || !ordinary(core) {
			words[i] = word[:len(word)-len(rest)] + "`" + core + "`" + rest[len(core):]
		} else if core == "" && len(word) > 1 && word[0] == ':' {
			words[i] = "`" + word + "`"
		}
	}
	return strings.ReplaceAll(strings.Join(words, " "), "` `", " ")
}

var (
	ordinaryWord = regexp.MustCompile(`^(?:\pL+(?:['’-]\pL+)*|\d{1,4}[a-z]{0,2}|\d{1,3}(?:,\d{3})+|\d\d:\d\d|\d{4}-\d\d-\d\d|)$`)
	commitLike   = regexp.MustCompile(`(?i)\b[a-f]{7,}\b`)
)

func ordinary(word string) bool {
	return ordinaryWord.MatchString(word) && (len(word) < 7 || !commitLike.MatchString(word))
}

// link makes a Markdown link to a web address. It is empty for any other kind of address.
func link(label, address string) string {
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return ""
	}
	var b strings.Builder
	for _, c := range []byte(address) {
		if c <= ' ' || c > '~' || strings.IndexByte("()<>[]`|\\\"", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return "[" + label + "](" + b.String() + ")"
}
