// Package yamldoc reads the YAML and JSON that people type. It is pure. Text stays as typed,
// every problem names its line, no message repeats a value that could be a password, and input
// past the limits is refused before it costs much.
package yamldoc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// Problem is something wrong on a line. Lines count from one.
type Problem struct {
	Line    int
	Message string
}

func (p *Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

const byteOrderMark = "\ufeff"

// Text turns UTF-8 or UTF-16, with or without a byte order mark and with any line endings, into
// plain UTF-8 with the same line numbers. The error is a *Problem.
func Text(data []byte) ([]byte, error) {
	text, problem := cleanText(data)
	if problem != nil {
		return nil, problem
	}
	return text, nil
}

func cleanText(data []byte) ([]byte, *Problem) {
	if order := UTF16Order(data); order != nil {
		data = fromUTF16(data, order)
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	data = bytes.TrimLeft(data, byteOrderMark)
	// Files that were joined keep their marks, and DOS tools end a file with Ctrl-Z.
	if joined := []byte("\n" + byteOrderMark); bytes.Contains(data, joined) {
		data = bytes.ReplaceAll(data, joined, []byte("\n"))
	}
	data = bytes.TrimSuffix(data, []byte{0x1a})

	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			return nil, &Problem{lineAt(data, i), "this line is not UTF-8 or UTF-16 text; save the file as UTF-8"}
		case r < ' ' && r != '\n' && r != '\t', r == 0x7f:
			return nil, &Problem{lineAt(data, i), fmt.Sprintf("this line has the control character %U; remove it, or save the file as UTF-8 text", r)}
		}
		i += size
	}
	return data, nil
}

// UTF16Order recognises UTF-16 by its mark, or by the zero byte of a first ASCII character. It
// returns nil for anything else.
func UTF16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 leaves an invalid byte where the input is broken, so that the line gets reported.
func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	const invalid = 0xff
	text := make([]byte, 0, len(data)/2)
	for len(data) >= 2 {
		r := rune(order.Uint16(data))
		data = data[2:]
		if utf16.IsSurrogate(r) {
			if len(data) < 2 {
				return append(text, invalid)
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return append(text, invalid)
			}
			data = data[2:]
		}
		text = utf8.AppendRune(text, r)
	}
	if len(data) > 0 {
		text = append(text, invalid)
	}
	return text
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
