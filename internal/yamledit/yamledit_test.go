package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/textfile"
)

// Each case sets a.b to "0123". «old|new» marks the change.
var edits = []struct {
	name string
	line int
	text string
}{
	{"bare", 1, "a:\n  b:   «old|\"0123\"»  # why\nc: 1\n"},
	{"same text, but a number", 1, "a: {b: «0123|\"0123\"»}\n"},
	{"already set", 1, "a: {b: '0123'}\n"},
	{"single quotes", 1, "a:\n  b: «'it''s'|'0123'» # 'x'\n"},
	{"double quotes", 1, "a:\n  b: «\"x\\\" #\n    y\"|\"0123\"»\n"},
	{"after wide characters", 1, "a: {é😀: ü, b: «x|\"0123\"»}\n"},
	{"tag and unused anchor", 1, "a:\n  b: &x !!str «old|\"0123\"»\n"},
	{"empty", 1, "a:\n  b:«| \"0123\"» # later\n"},
	{"null", 1, "a:\n  b: «~|\"0123\"»\n"},
	{"empty parent", 1, "a: # later«|\n  b: \"0123\"»\nc: 1\n"},
	{"null parent", 1, "a:« null|» # later«|\n  b: \"0123\"»\n"},
	{"null parent in flow", 1, "{a: «null|{b: \"0123\"}»}\n"},
	{"new key", 1, "a:\n   x: 1 # one«|\n   b: \"0123\"»\n\n# about c\nc: 1\n"},
	{"new mapping, indented alike", 1, "m:\n    x: 1«|\na:\n    b: \"0123\"»\n...\n"},
	{"no final line break", 1, "x: 1\ny: 2«|\na:\n  b: \"0123\"»"},
	{"after a list", 1, "a:\n  l:\n  - 1\n# out\n  - k: v«|\n  b: \"0123\"»\n"},
	{"after block text", 1, "a:\n  s: |\n    x\n\n    # y«|\n  b: \"0123\"»\n"},
	{"before kept line breaks", 1, "a:\n  «|b: \"0123\"\n  »s: |+\n    x\n\nc: 1\n"},
	{"flow", 1, "a: {«|b: \"0123\", »x: 1,} # c\n"},
	{"empty flow", 1, "a: {«|b: \"0123\"»}\n"},
	{"beside a merge key", 1, "d: &d {b: 1}\na:\n  <<: *d«|\n  b: \"0123\"»\n"},
	{"second document, by its dashes", 2, "a: {b: 1}\n--- # two\na: {b: «2|\"0123\"»}\n---\na: {b: 3}\n"},
	{"after empty documents", 5, "---\n---\n# c\nx: 1\ny: 1«|\na:\n  b: \"0123\"»\n---\nx: 2\n"},
	{"joined files", 3, "x: 1\n\ufeff---\na: {b: «2|\"0123\"»}\n"},
	{"List item", 5, "kind: List\nitems:\n- x: 1\n- x: 2\n  y: 2«|\n  a:\n    b: \"0123\"»\n- x: 3\n"},
	{"JSON", 1, "{\n\t«|\"a\": {\"b\": \"0123\"},\n\t»\"x\": 1\n}\n"},
	{"JSON on one line", 1, "{\"a\":{\"b\":«1|\"0123\"»}}\n"},
	{"JSON array", 3, "[\n{\"a\": {}},\n{\"a\": {«|\"b\": \"0123\"»}}\n]\n"},
}

func sides(text string) (before, after string) {
	for {
		head, rest, found := strings.Cut(text, "«")
		if !found {
			return before + head, after + head
		}
		change, rest, _ := strings.Cut(rest, "»")
		old, replacement, _ := strings.Cut(change, "|")
		before, after, text = before+head+old, after+head+replacement, rest
	}
}

func TestSetKeepsEveryOtherByte(t *testing.T) {
	windows := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, mark).NewEncoder().String(windows(s))
			return s
		}
	}
	for form, save := range map[string]func(string) string{
		"LF": strings.Clone, "CRLF": windows,
		"CR":       func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":      func(s string) string { return "\ufeff" + s },
		"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for _, c := range edits {
			before, after := sides(c.text)
			got, err := setValues([]byte(save(before)), c.line, setting{path: []string{"a", "b"}, text: "0123"})
			if err != nil || string(got) != save(after) {
				t.Errorf("%s, %s: got %q, %v\nwant %q", c.name, form, got, err, save(after))
			}
		}
	}
}

var refusals = []struct {
	line       int
	text, want string
}{
	{1, "d: &d {b: 1}\na: *d\n", "line 2 is an alias"},
	{1, "a: &d {b: 1}\nc: *d\n", "would change something else"},
	{1, "a: {b: &d 1}\n---\nc: *d\n", "would change something else"},
	{1, "d: &d {a: {x: 1}}\n<<: *d\n", "would change something else"},
	{1, "a: {b: !!binary eA==}\n", "would change something else"},
	{1, "a:\n  b: 1\n  b: 2\n", "line 3 repeats the key on line 2"},
	{1, "a: text\n", "not a mapping"},
	{1, "a: {b: [1]}\n", "not a single value"},
	{1, "a:\n  b: |\n    x\n", "several lines"},
	{1, "a:\n  b: x\n    y\n", "several lines"},
	{1, "a: 1\nb: [\n", "line "},
	{1, "{\"a\": {}}\n{\"a\": {}}\n", "JSON can be edited only"},
	{1, "[{\"a\": {}}, {\"a\": {}}]", "several items"},
	{4, "kind: List\nitems:\n- x: 1\n-\n  x: 2\n", "no item"},
	{0, "a: {}\n", "no document"},
	{2, "a: {}\n", "no document"},
	{1, "", "no document"},
}

func TestSetRefusesRatherThanGuess(t *testing.T) {
	for _, c := range refusals {
		got, err := setValues([]byte(c.text), c.line, setting{path: []string{"a", "b"}, text: "x"})
		if got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
	for _, v := range []setting{{}, {path: []string{"a", ""}}, {path: []string{"a"}, text: "\xff"}} {
		if got, err := setValues([]byte("a:\n"), 1, v); err == nil {
			t.Errorf("%+v: got %q", v, got)
		}
	}
}

func TestKubernetesReadsEveryValueAsTheSameString(t *testing.T) {
	for _, text := range []string{
		"", "on", "N", "null", "~", "0123", "1e5", "1_000", "12:30", "2026-01-02", " x ", "a: b", "a #b", "*a", "<<",
		"it's", `"\`, "x\ny: 1\n---", "\t\x00\x7f\u0085\u2028\ufeff", "é😀", "CN7016",
	} {
		for _, file := range []string{"a: x\n", "a: 'x'\n", "{}", `{"a": 1}`} {
			got, err := setValues([]byte(file), 1, setting{path: []string{"a"}, text: text})
			var read map[string]any
			if err = errors.Join(err, kubeyaml.Unmarshal(got, &read)); err != nil || read["a"] != text {
				t.Errorf("%q in %q: %q reads as %#v, %v", text, file, got, read["a"], err)
			}
		}
	}
}

func TestSetHost(t *testing.T) {
	set := map[string]string{"expect.serial": "0123", "expect.uuid": "abc-1", "takeOver": "true", "online": "false"}
	for _, text := range []string{
		"kind: Host\nspec:\n  online: «true|false» # on\n  expect:\n    serial: «A|\"0123\"\n    uuid: abc-1\n  takeOver: true»\n",
		"kind: BareMetalHost\nmetadata:\n  name: a«|\n  annotations:\n    metalsync.io/expect-serial: \"0123\"\n" +
			"    metalsync.io/expect-uuid: abc-1\n    metalsync.io/take-over: \"true\"»\nspec:\n  online: «true|false»\n",
	} {
		before, after := sides(text)
		if got, err := SetHost([]byte(before), 1, set); err != nil || string(got) != after {
			t.Errorf("got %q, %v\nwant %q", got, err, after)
		}
	}
	before, after := sides("kind: BareMetalHostList\nitems:\n- metadata: {«|annotations: {metalsync.io/retry: \"2\"}, »name: a}\n")
	if got, err := SetHost([]byte(before), 3, map[string]string{"retry": "2"}); err != nil || string(got) != after {
		t.Errorf("got %q, %v\nwant %q", got, err, after)
	}
	if got, err := SetHost([]byte("kind: Profile\n"), 1, set); err == nil {
		t.Errorf("a profile was edited: %q", got)
	}
	if got, err := SetHost([]byte("kind: Host\n"), 1, map[string]string{"takeOver": "true # x"}); err == nil {
		t.Errorf("text was written as a boolean: %q", got)
	}
}

// FuzzSet checks results with the YAML library's own decoder, which the package does not use.
func FuzzSet(f *testing.F) {
	for _, c := range edits {
		before, _ := sides(c.text)
		f.Add([]byte(before), c.line, "0123")
		f.Add([]byte("\ufeff"+strings.ReplaceAll(before, "\n", "\r\n")), c.line, "a'\n")
	}
	for _, c := range refusals {
		f.Add([]byte(c.text), c.line, "on")
	}
	f.Fuzz(func(t *testing.T, data []byte, line int, text string) {
		v := setting{path: []string{"a", "b"}, text: text}
		got, err := setValues(data, line, v)
		if err != nil {
			return
		}
		if json.Valid(data) && !json.Valid(got) {
			t.Fatalf("%q is no longer JSON", got)
		}
		before, ok := decodeAll(data)
		if !ok {
			return
		}
		after, ok := decodeAll(got)
		if !ok || !strike(after, text) {
			t.Fatalf("%q lacks the value", got)
		}
		if strike(before, text); !reflect.DeepEqual(before, after) {
			t.Fatalf("%q has other changes", got)
		}
	})
}

func decodeAll(data []byte) (documents []any, ok bool) {
	text, problem := textfile.Read(data)
	if problem != nil {
		return nil, false
	}
	var err error
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		var document any
		err = decoder.Decode(&document)
		documents = append(documents, document)
	}
	// NaN equals nothing, itself included.
	return documents, errors.Is(err, io.EOF) && !bytes.Contains(bytes.ToLower(text), []byte(".nan"))
}

// strike removes every a.b from a tree, and reports whether one held the text.
func strike(tree any, text string) (found bool) {
	node := reflect.ValueOf(tree)
	switch node.Kind() {
	case reflect.Slice:
		for _, item := range node.Seq2() {
			found = strike(item.Interface(), text) || found
		}
	case reflect.Map:
		a, b := reflect.ValueOf("a"), reflect.ValueOf("b")
		if parent := node.MapIndex(a); parent.IsValid() {
			if parent = parent.Elem(); parent.Kind() == reflect.Map {
				found = parent.MapIndex(b).IsValid() && parent.MapIndex(b).Interface() == text
				parent.SetMapIndex(b, reflect.Value{})
			}
			if !parent.IsValid() || parent.Kind() == reflect.Map && parent.Len() == 0 {
				node.SetMapIndex(a, reflect.Value{})
			}
		}
		for _, value := range node.Seq2() {
			found = strike(value.Interface(), text) || found
		}
	}
	return found
}

// setValues edits a document of any kind.
func setValues(data []byte, line int, values ...setting) ([]byte, error) {
	return edit(data, line, func(string) ([]setting, error) { return values, nil })
}
