// Package textfile turns the bytes that editors save into text. It is pure.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// Decode returns UTF-8 without a byte order mark. Bytes in no known encoding are left as they are.
func Decode(data []byte) []byte { return decode(data, unmarked(data)) }

// Marked reports whether data starts with a byte order mark.
func Marked(data []byte) bool { return !bytes.Equal(decode(data, transform.Nop), data) }

func decode(data []byte, withoutMark transform.Transformer) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(withoutMark), data) // it replaces what is broken, and never fails
	return text
}

// unmarked is here because release 1 read UTF-16 without a mark, which the library cannot tell.
// As in the YAML specification, the zero byte of a first ASCII character gives the order.
func unmarked(data []byte) transform.Transformer {
	if len(data) < 2 || (data[0] == 0) == (data[1] == 0) {
		return transform.Nop
	}
	return unicode.UTF16(unicode.Endianness(data[1] == 0), unicode.IgnoreBOM).NewDecoder()
}

// lines is Decode with line feeds for every line ending, and the same line numbers.
func lines(data []byte) []byte {
	text := Decode(data)
	// Files that were joined keep their marks, and DOS tools end a file with Ctrl-Z.
	for _, lineEnd := range []string{"\r\n", "\r", "\n" + byteOrderMark} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return bytes.TrimSuffix(bytes.TrimLeft(text, byteOrderMark), []byte{0x1a})
}

// Unindent is for keys and certificates, whose parsers pass over a block that a paste has indented.
// It decodes, and drops the space around each line. The text around the blocks may be anything.
func Unindent(data []byte) []byte {
	var text []byte
	for line := range bytes.Lines(lines(data)) {
		text = append(append(text, bytes.TrimSpace(line)...), '\n')
	}
	return text
}

// Problem is something wrong on a line. Lines count from one.
type Problem struct {
	Line    int
	Message string
}

func (p *Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

// Read decodes a file that must be text throughout, and ends its lines with line feeds.
func Read(data []byte) ([]byte, *Problem) {
	text := lines(data)
	// U+FFFD stands for broken UTF-16, unless the file itself has that character.
	ownReplacement := bytes.Contains(data, []byte("\ufffd")) || bytes.Contains(data, []byte("\xfd\xff")) || bytes.Contains(data, []byte("\xff\xfd"))
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == utf8.RuneError && (size == 1 || !ownReplacement):
			return nil, &Problem{LineAt(text, i), "this line is not UTF-8 or UTF-16 text; save the file as UTF-8"}
		case r < ' ' && r != '\n' && r != '\t', r == 0x7f:
			return nil, &Problem{LineAt(text, i), fmt.Sprintf("this line has the control character %U; remove it, or save the file as UTF-8 text", r)}
		}
		i += size
	}
	return text, nil
}

// LineAt returns the line that holds an offset.
func LineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
