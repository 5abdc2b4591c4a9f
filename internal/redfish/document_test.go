package redfish

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/metalsync/metalsync/internal/textfile"
)

// The library that splits an answer is lenient, so it is held to the standard one.
func FuzzDocument(f *testing.F) {
	for _, body := range []string{
		`{}`, `null`, `[{}]`, `{"a":1}x`, `{"a":`, "\ufeff" + `{"a":1}`, " \r\n{ \"a\" : [ 1 , null , \"b\" , { } , [ ] ] , \"\" : -1.5e+3 }\n",
		`{"a":1,"a":2,"\u0062\"":"\\","c":"\ud83d\ude00\ud83d","d":"}\"]","e":{"f":"\\\"}"},"g":true,"h":[]}`, "{\"a\":\"\xff\"}",
		`{"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var want map[string]json.RawMessage
		_ = json.Unmarshal(textfile.Decode(body), &want)
		doc, err := parseDocument(body)
		if (err != nil) != (want == nil) {
			t.Fatalf("got %q and %v, want %q", doc, err, want)
		}
		for key, raw := range want {
			if strings.ContainsRune(key, utf8.RuneError) {
				continue // no key that is asked for
			}
			var text string
			if doc[key] != string(raw) || json.Unmarshal(raw, &text) == nil && doc.scalar(key) != text {
				t.Errorf("%q is %s and reads as %q, want %s", key, doc[key], doc.scalar(key), raw)
			}
			var items []json.RawMessage
			if json.Unmarshal(raw, &items) == nil && len(doc.objects(key)) != len(items) {
				t.Errorf("%q has %d items, want %d", key, len(doc.objects(key)), len(items))
			}
		}
	})
}
