package yamldoc

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

const byteOrderMark = "\ufeff"

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestSavedFormsReadAlike(t *testing.T) {
	const clean = "# note\na:\n  b: é😀\n"
	for name, text := range map[string]string{
		"clean": clean, "BOM": byteOrderMark + clean, "Ctrl-Z": clean + "\x1a",
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": inUTF16(byteOrderMark+clean, binary.LittleEndian), "UTF-16BE, no mark": inUTF16(clean, binary.BigEndian),
		"JSON with tabs": "\t{\n\t\"a\": {\n\t\t\"b\": \"é\\ud83d\\ude00\"}}",
		"trailing comma": "{\n\"a\": {\n\"b\": \"é😀\",},}",
		"merge key":      "x: &x\n  c: d\n  b: é😀\na: {<<: [*x, {b: later}]}",
	} {
		roots, problem := Parse([]byte(text))
		if problem != nil || len(roots) != 1 {
			t.Errorf("%s: %d documents, %v", name, len(roots), problem)
		} else if value, line := Scalar(roots[0], "a", "b"), Line(roots[0], "a", "b"); value != "é😀" || line != 3 {
			t.Errorf("%s: got %q on line %d", name, value, line)
		}
	}
}

func TestEveryDocumentIsRead(t *testing.T) {
	for _, text := range []string{"---\n---\na: 1\n...\n---\na: 2\n---\n", `{"a": 1} {"a": 2}`, "a: 1\n" + byteOrderMark + "---\na: 2"} {
		if roots, problem := Parse([]byte(text)); problem != nil || len(roots) != 2 || Scalar(roots[1], "a") != "2" {
			t.Errorf("%q: %d documents, %v", text, len(roots), problem)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"a:\n\tb: c", 2, "tab"},
		{"// exported\n{\"a\":1}", 1, "no comments"},
		{"\nOur hosts\n[{\"a\":1}]", 2, "text before the JSON"},
		{"a: 1\n---\nb:\n  c: 1\n d: 2\n", 5, "indentation"},
		{"a: 1\nb: \"open\nc: 2\n", 2, "not closed"},
		{"a: 1\nb: *secret", 2, "put it in quotes"},
		{"a: 1\nb: *.example.com", 2, "must be in quotes"},
		{"a: 1\nb: caf\xe9", 2, "UTF-8"},
		{"a: 1\nb: \x1b", 2, "U+001B"},
		{"a: 1\nb: 2\nc: \u0080\nd: 3\n", 3, "control characters"},
		{"a:\n  b: 1\n  c: 2\n  - d\ne: 3\n", 4, "indentation"},
		{"a: 1\nb: [x,\n  y\n", 3, "expected ','"},
		{"a:\n\u00a0\u00a0b: 1", 2, "non-breaking"},
		{"a: 1\n<<<<<<< HEAD", 2, "conflict"},
		{"a: 1\n{{- end }}\n", 2, "template"},
		{"{\n\"a\": [1", 2, "ends early"},
		{"```yaml\na: 1\n```", 1, "Markdown"},
		{"// hosts\n{\n \"a\": 1}", 1, "no comments"},
		{"a: &a [*a]", 1, "contains it"},
		{"a: {<<: 1}", 1, "takes a mapping"},
		{bomb, 19, "aliases expand"},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), 1, "nested more than 100"},
		{"a: " + strings.Repeat("[", 100_000), 1, "nested more than 100"},
		{strings.Repeat("\n---", maxDocuments+1), 1, "documents"},
		{strings.Repeat(",", maxEntries+1), 1, "lines and commas"},
	} {
		_, p := Parse([]byte(c.text))
		if p == nil || p.Line != c.line || !strings.Contains(p.Message, c.want) || strings.Contains(p.Message, "secret") {
			t.Errorf("%.40q: got %v, want %q on line %d", c.text, p, c.want, c.line)
		}
	}
	if _, p := Parse(make([]byte, MaxSize+1)); p == nil || !strings.Contains(p.Message, "128 MiB") {
		t.Errorf("an oversized file gave %v", p)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"name: a\nlist: [1, 2]\nfree: {a: [1.5, null]}", "x: &x {on: yes}\n<<: *x\n---\n", `{"inner": {"mode": "fast"}, "wait": "1m"}`, "\xff\xfea\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		roots, problem := Parse(data)
		var problems []Problem
		if problem != nil {
			problems = append(problems, *problem)
		}
		for _, root := range roots {
			problems = append(problems, Decode(root, new(sample))...)
		}
		for _, p := range problems {
			if p.Line < 1 || p.Message == "" {
				t.Errorf("problem without a line or cause: %#v", p)
			}
		}
	})
}
