package yamldoc

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type inner struct {
	Mode string `json:"mode" enum:"fast,agent"`
}

type sample struct {
	Name    string         `json:"name"`
	On      *bool          `json:"on"`
	List    []int          `json:"list"`
	Wait    time.Duration  `json:"wait"`
	Until   time.Time      `json:"until"`
	Network netip.Prefix   `json:"network"`
	Inner   *inner         `json:"inner"`
	Free    map[string]any `json:"free"`
	Hidden  string         `json:"-"`
}

func decodeText(t *testing.T, text string, into *sample) []Problem {
	t.Helper()
	roots, problem := Parse([]byte(text))
	if problem != nil {
		t.Fatalf("%q: %v", text, problem)
	}
	return Decode(roots[0], into, "spec")
}

func TestDecode(t *testing.T) {
	shared := &inner{"agent"}
	got := sample{Wait: time.Minute, List: []int{7, 8, 9}, Inner: shared}
	problems := decodeText(t, `{name: 0123, on: "Off", list: ["1", 2], wait: null, until: 2030-01-31 18:00 +01:00, network: 10.0.0.0/8,
  inner: {mode: FAST}, free: {a: 010, b: 10, c: 1.10, d: 1.5, e: true, f: on}}`, &got)
	want := sample{
		Name: "0123", On: new(false), List: []int{1, 2}, Wait: time.Minute, Until: time.Date(2030, 1, 31, 17, 0, 0, 0, time.UTC),
		Network: netip.MustParsePrefix("10.0.0.0/8"), Inner: &inner{"fast"},
		Free: map[string]any{"a": "010", "b": 10, "c": "1.10", "d": 1.5, "e": true, "f": "on"},
	}
	if problems != nil || !reflect.DeepEqual(got, want) || shared.Mode != "agent" {
		t.Errorf("got %+v, %v; the shared default is %v", got, problems, shared)
	}
}

func TestDecodeProblems(t *testing.T) {
	for text, want := range map[string]string{
		"naem: a":                     `spec: unknown field "naem"; did you mean "name"?`,
		"mode: fast":                  `indent it under "inner"`,
		"Hidden: a":                   "unknown field",
		"inner: {mode: fats}":         `spec.inner.mode: expected one of fast, agent; did you mean "fast"?`,
		"inner: secret":               "found a single value",
		"name: a\nname: b":            "given twice, first on line 1",
		"name: [secret]":              "needs quotes",
		"name: !secret":               "tag",
		"name: &secret":               "anchor",
		"name: “secret”":              "curly quotes",
		"{name: a,secret}":            "unknown field with no value",
		"on: secret":                  "true or false",
		"list: [1, 010]":              "spec.list[1]: expected a whole number",
		"list: [1.5]":                 "whole number",
		"list: [null]":                "empty item",
		"list: [9999999999999999999]": "out of range",
		"wait: 30":                    "give a unit",
		"until: 01/02/2030":           "expected a date",
		"until: 2030-01-31T18:00":     "with its zone",
		"network: secret":             "spec.network",
	} {
		problems := decodeText(t, text, new(sample))
		if len(problems) != 1 || !strings.Contains(problems[0].Message, want) || strings.Contains(problems[0].Message, "secret") {
			t.Errorf("%q: got %v, want %q", text, problems, want)
		}
	}
}

func TestClosest(t *testing.T) {
	for word, want := range map[string]string{"onlin": "online", "ONLINE": "online", "bcm": "", "colour": "", "": ""} {
		if got := Closest(word, []string{"online", "image"}); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestSchema(t *testing.T) {
	got, _ := json.Marshal(Schema(struct {
		inner
		Counts []int `json:"counts"`
	}{}))
	const want = `{"$schema":"http://json-schema.org/draft-07/schema#","additionalProperties":false,"properties":{` +
		`"counts":{"items":{"type":["integer","null"]},"type":["array","null"]},"mode":{"enum":["fast","agent",null]}},"type":"object"}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
