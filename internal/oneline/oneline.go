// Package oneline makes outside text one line that cannot control a terminal, and bounds its
// length. It is pure. Mask secrets first: half a password gets past a search for the whole.
package oneline

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Flatten is for what a server or a command says. Each run of spaces and unprintable characters
// becomes one space, and bad UTF-8 a question mark.
func Flatten(text string) string {
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isGap), " ")
}

// Mark is for reports, whose reader must see that something was hidden. Runs of white space become
// one space. Control characters, bidirectional overrides, invisible characters and bad UTF-8 become U+FFFD.
func Mark(text string) string {
	if isPlain(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return utf8.RuneError
	}, strings.Join(strings.Fields(text), " "))
}

func isPlain(text string) bool {
	previous := byte(' ')
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c > '~' || c == ' ' && previous == ' ' {
			return false
		}
		previous = c
	}
	return previous != ' '
}

// Escape is for quoting a file to its author, who must find the character. It writes each
// unprintable one as Go would, such as \n or \u200b.
func Escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Cut keeps the whole characters in the first limit bytes, and adds the ellipsis if there were more.
func Cut(text string, limit int, ellipsis string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + ellipsis
}

// Fit cuts text to at most limit characters, its ellipsis included.
func Fit(text string, limit int) string {
	if len(text) <= limit || utf8.RuneCountInString(text) <= limit {
		return text
	}
	return strings.TrimRight(string([]rune(text)[:limit-1]), " ") + "…"
}
