package drivetemplate

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// fill writes the outline with its values.
func (l *layout) fill(values []value, o Options) (string, *fault) {
	var out strings.Builder
	out.Grow(len(l.outline))
	done, size := 0, 0
	for i := range l.slots {
		s := &l.slots[i]
		own := values[s.first:][:len(s.meant)-1]
		for _, v := range own {
			if size += len(v.text); size > maxOutput {
				return "", &fault{offset: s.offset, message: errTooLarge.Error()}
			}
			if why := l.refuse(s, v, o); why != "" {
				return "", &fault{offset: s.offset, message: why}
			}
		}
		out.WriteString(l.outline[done:s.start])
		out.WriteString(s.fill(own))
		done = s.end
	}
	if out.WriteString(l.outline[done:]); out.Len() > maxOutput {
		return "", &fault{message: errTooLarge.Error()}
	}
	if !utf8.ValidString(out.String()) {
		return "", &fault{message: "the output is not UTF-8 text", ofText: true}
	}
	return out.String(), nil
}

var jinjaStart = regexp.MustCompile(`\{[{%#]`)

// refuse says why a value cannot stand in a slot, or returns "".
func (l *layout) refuse(s *slot, v value, o Options) string {
	switch {
	case !utf8.ValidString(v.text):
		return "a value is not UTF-8 text, and would reach Ironic garbled; pass it through b64enc"
	case s.key && v.secret:
		return "a secret cannot be a key"
	case s.style != unknown, v.bare, v.secret && o.Secret == nil:
	case l.jinja && jinjaStart.MatchString(v.text):
		return "a value has Jinja, which cloud-init would run; pass it through b64enc"
	case !v.quoted && !isSimple(v.text) && !isBase64(v.text):
		return "a value has punctuation or a line break, in output that is not YAML, JSON or a script; pass it through quote or b64enc"
	}
	return ""
}

func (s *slot) fill(values []value) string {
	only := values[0]
	whole := len(values) == 1 && s.meant[0] == "" && s.meant[1] == ""
	meant := interleave(s.meant, values, value.written)
	switch s.style {
	case plain, jsonValue:
		if whole && only.quoted || s.style == jsonValue && only.bare && !s.key {
			return meant
		}
		if s.style == plain && s.staysPlain(values, meant) {
			return interleave(s.written, values, value.written)
		}
	case singleQuoted:
		if !strings.ContainsFunc(meant, isControl) {
			return "'" + strings.ReplaceAll(meant, "'", "''") + "'"
		}
	case literalBlock, foldedBlock:
		if s.staysBlock(values) {
			newLine := "\n" + strings.Repeat(" ", s.indent)
			return interleave(s.written, values, func(v value) string { return strings.ReplaceAll(v.written(), "\n", newLine) })
		}
	case comment:
		if !strings.ContainsFunc(meant, isControl) {
			return meant
		}
	case script, unknown:
		return meant
	case alwaysQuoted:
	}
	return doubleQuoted(meant)
}

func interleave(around []string, values []value, write func(value) string) string {
	var b strings.Builder
	for i, v := range values {
		b.WriteString(around[i])
		b.WriteString(write(v))
	}
	b.WriteString(around[len(values)])
	return b.String()
}

// notText has all that YAML 1.1 or 1.2 may read as a boolean, null, number or time, and some more.
var notText = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null|[-+]?\.(inf|nan)|[-+.]*\d[\da-fxo_:+\-tz ]*(\.[\de_:+\-z ]*)?|[-+.]+_[\d_e+-]*)$`)

func (s *slot) staysPlain(values []value, meant string) bool {
	if !slices.ContainsFunc(values, func(v value) bool { return !v.bare }) {
		return true
	}
	// Older parsers refuse a colon between brackets.
	return !slices.ContainsFunc(values, func(v value) bool { return !isSimple(v.written()) }) &&
		!notText.MatchString(meant) && (!s.inFlow || !strings.Contains(meant, ":"))
}

func (s *slot) staysBlock(values []value) bool {
	// A block's first characters decide how far all of it is indented.
	first := values[0].written()
	if strings.Trim(s.meant[0], whiteSpace) == "" && (first == "" || strings.IndexByte(whiteSpace, first[0]) >= 0) {
		return false
	}
	return !slices.ContainsFunc(values, func(v value) bool {
		text := v.written()
		if s.style == foldedBlock {
			return text == "" || text != strings.Trim(text, " ") || strings.ContainsFunc(text, isControl)
		}
		// The size is checked here because each line grows by the indent.
		return strings.Count(text, "\n")*s.indent > maxOutput/len(values) ||
			strings.ContainsFunc(text, func(r rune) bool { return isControl(r) && r != '\n' && r != '\t' })
	})
}

func isWord(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '/'
}

// isSimple reports whether text is one line that means nothing to YAML, wherever it stands.
func isSimple(text string) bool {
	return text != "" && isWord(rune(text[0])) && !strings.HasSuffix(text, " ") && !strings.HasSuffix(text, ":") && !strings.Contains(text, ": ") &&
		!strings.ContainsFunc(text, func(r rune) bool { return !isWord(r) && !strings.ContainsRune(" .@+=:-", r) })
}

// isBase64 adds what may start with a plus sign.
func isBase64(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !isWord(r) && r != '+' && r != '=' })
}
