package yamledit

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/metalsync/metalsync/internal/textfile"
)

// apply makes a splice in the file's own bytes, with its own encoding and line endings.
func (f *file) apply(s splice) []byte {
	encode := encoderFor(f.data)
	start, _ := f.inData(s.start, encode)
	end, lineBreak := f.inData(s.end, encode)
	return slices.Concat(f.data[:start], encode(strings.ReplaceAll(s.text, "\n", lineBreak)), f.data[end:])
}

// inData turns an offset in the text into one in the data, and gives the last line break before it.
func (f *file) inData(offset int, encode func(string) []byte) (at int, lineBreak string) {
	skip := func(text string) bool {
		encoded := encode(text)
		found := bytes.HasPrefix(f.data[at:], encoded)
		if found {
			at += len(encoded)
		}
		return found
	}
	breaks := []string{"\r\n", "\r", "\n"}
	// The first line takes after any other.
	lineBreak = "\n"
	if i := slices.IndexFunc(breaks, func(b string) bool { return bytes.Contains(f.data, encode(b)) }); i >= 0 {
		lineBreak = breaks[i]
	}
	for i, line := range strings.Split(f.text[:offset], "\n") {
		if i > 0 {
			lineBreak = breaks[slices.IndexFunc(breaks, skip)]
		}
		// The text lacks the byte order marks that start a line.
		for skip("\ufeff") {
		}
		skip(strings.TrimLeft(line, "\ufeff"))
	}
	return at, lineBreak
}

// encoderFor writes text in the encoding in which data reads as it does.
func encoderFor(data []byte) func(string) []byte {
	decoded, own := textfile.Decode(data), encoding.Nop
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide := unicode.UTF16(order, unicode.IgnoreBOM)
		if text, _ := wide.NewDecoder().Bytes(data); bytes.HasSuffix(text, decoded) {
			own = wide
		}
	}
	return func(text string) []byte {
		encoded, _ := own.NewEncoder().Bytes([]byte(text)) // each of them can write any text
		return encoded
	}
}
