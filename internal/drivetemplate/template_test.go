package drivetemplate

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	yaml11 "sigs.k8s.io/yaml"
)

func render(text, x string, o Options) (string, *Error) {
	t, err := Parse(text)
	if err != nil {
		return "", err
	}
	data := Data{Name: "r1-01", Labels: map[string]string{"rack": "r1", "a/b": "c"}, Vars: map[string]string{"x": x}}
	out, err := t.Render(data, o)
	return out.Text, err
}

func revealing(value string) Options { return Options{Secret: func(SecretKey) string { return value }} }

var awkward = []string{
	"", " ", "word", "two words", "0123", "1.10", "1e5", "0x1F", "1_000", "12:30:45", "2030-01-31", "2030-01-31 10:00:00.5 +01:00", ".inf", "-1", "9000",
	"no", "On", "y", "null", "~", "true", "=", "<<", "---", "...", "- a", "a: b", "a:", "a #b", "#a", "a, b", "[a]", "a]", "{a: b}", "}", "*a", "&a", "!a", "|", ">", "%a", "@a", "`a`", "? a",
	`"`, `a", "evil": "b`, "'", "a', evil: 'b", `\`, `\n`, "a\nevil: b", "a\n  evil: b", "\nevil: b", " a\nevil: b", "a\n---\nevil: b", "a\r\nevil: b", "a\revil: b",
	"a\u0085evil: b", "a\u2028evil: b", "\ufeffa", "a\tb", "\ta", "\x00", "\x1b[2J", "\x7f", "é😀", "{{ .Name }}", hole(0), "192.0.2.1", "00:00:5e:00:53:01", "2001:db8::1",
}

// places are documents with V where a value goes. What a parser finds must be the same with any
// value as with a plain word, but for that word.
var places = []string{
	"a: V\nz: end\n", "a: pre V post # V\nz: end\n", "a: 1V\n", "a: VV\n", "é: [é, V, {b: V}]\nz: end\n", "a: one\n  V\n  two\nz: end\n",
	"a: \"V\"\n", "a: \"pre\\t V\n  V post\"\nz: end\n", "a: 'V'\n", "a: 'it''s V\n\n  V'\nz: end\n", "a:\n- V\n- b: V\n  c: d\n",
	"a: |\n  V.\n  next\nz: end\n", "a: |- # note\n  first\n    V V.\n\n# after\nz: end\n", "a:\n  - b: |+\n      V.\n\n    c: d\n", "a: |2\n    V.\n  b\nz: end\n",
	"a: >\n  one\n  V\n  two\nz: end\n", "a: &x V\nb: *x\n", "a: !!str V\n", "# V\na: b\n", "a: V\r\nb: |\r\n  c V.\r\nz: end\r\n", "{a: V}\n",
}

func substituted(parsed any, text string) any {
	switch v := parsed.(type) {
	case string:
		return strings.ReplaceAll(v, "V", text)
	case []any:
		for i := range v {
			v[i] = substituted(v[i], text)
		}
	case map[string]any:
		for key := range v {
			v[key] = substituted(v[key], text)
		}
	}
	return parsed
}

func TestAValueStaysTextWhereverItStands(t *testing.T) {
	values, random := awkward, rand.New(rand.NewPCG(1, 2))
	for range 60 {
		values = append(values, awkward[random.IntN(len(awkward))]+awkward[random.IntN(len(awkward))])
	}
	parsers := map[string]func([]byte, any) error{"YAML 1.2": yaml.Unmarshal, "YAML 1.1": func(text []byte, into any) error { return yaml11.Unmarshal(text, into) }}
	for i, place := range places {
		// The same holds for YAML that does not say what it is, and for a secret.
		header, action := []string{"#cloud-config\n", "# other\n"}[i%2], []string{"{{ .Vars.x }}", "{{ .Vars.x }}", `{{ secret "s" "k" }}`}[i%3]
		template, problem := Parse(header + strings.ReplaceAll(place, "V", action))
		if problem != nil {
			t.Fatal(problem)
		}
		for _, value := range values {
			out, problem := template.Render(Data{Vars: map[string]string{"x": value}}, revealing(value))
			if problem != nil {
				t.Fatalf("%q in %q: %v", value, place, problem)
			}
			for name, parse := range parsers {
				var got, want any
				if err := parse([]byte(place), &want); err != nil {
					t.Fatal(err)
				}
				if err := parse([]byte(out.Text), &got); err != nil || !cmp.Equal(got, substituted(want, value)) {
					t.Errorf("%q in %q is read by %s as %q, %v, from\n%s", value, place, name, got, err, out.Text)
				}
			}
		}
	}
}

func TestAValueStaysTextInJSON(t *testing.T) {
	for _, value := range awkward {
		text, problem := render("{\n\t\"a\": {{ .Vars.x }}, \"b\": \"\\/ {{ .Vars.x }}\", \"c\": [{{ .Vars.x | quote }}, {{ 7 }}]}", value, Options{})
		var got any
		err := json.Unmarshal([]byte(text), &got)
		if want := (map[string]any{"a": value, "b": "/ " + value, "c": []any{value, 7.0}}); problem != nil || err != nil || !cmp.Equal(got, any(want)) {
			t.Errorf("%q gives %s: %v, %v", value, text, problem, err)
		}
	}
}

func TestWhatATemplateWrites(t *testing.T) {
	const cc = "#cloud-config\n"
	for _, c := range []struct{ text, x, want string }{
		{cc + "# note\nfqdn:   {{ .Name }}.{{ .Vars.x }}.example  # why\nmode: 0644\n", "0123", cc + "# note\nfqdn:   r1-01.0123.example  # why\nmode: 0644\n"},
		{cc + "a: {{ .Vars.x }}", "192.0.2.1", cc + "a: 192.0.2.1"},
		{cc + "a: {{ .Vars.x }}\nb: {{ int .Vars.x }}\nc: {{ bool `true` }}", "9000", cc + "a: \"9000\"\nb: 9000\nc: true"},
		{cc + "a: [{{ quote .Vars.x }}, {{ printf `%q` .Vars.x }}]", `a"b`, cc + `a: ["a\"b", "a\"b"]`},
		{cc + "a: echo {{ quote .Vars.x }}", "b", cc + `a: "echo \"b\""`},
		{cc + "a: |\n  {{ .Vars.x }}\n", "one\ntwo", cc + "a: |\n  one\n  two\n"},
		{cc + "{{ range $k, $v := .Labels }}{{ $k }}: {{ $v }}\n{{ end }}", "", cc + "a/b: c\nrack: r1\n"},
		{cc + "{{ if hasKey .Vars `y` }}y: {{ .Vars.y }}{{ else }}b: {{ index .Labels `a/b` | upper }}{{ end }}", "", cc + "b: C"},
		{cc + "a: {{ split `,` .Vars.x | join `-` | replace `a` `c` }}{{ int `7` | printf `%03d` }}", "a,b", cc + "a: c-b007"},
		{`{{ define "d" }}a: {{ . }}{{ end }}` + cc + `{{ template "d" .Vars.x }}`, "b: c", cc + `a: "b: c"`},
		{"#!/bin/sh\necho {{ .Vars.x | shellQuote }} {{ .Vars.x }}", "it's: $x", "#!/bin/sh\necho 'it'\\''s: $x' it's: $x"},
		{"## template: jinja\n" + cc + `a: {{ "{{" }} v1.region }}-{{ .Vars.x }}`, "b", "## template: jinja\n" + cc + "a: {{ v1.region }}-b"},
		{cc + `a: {{ secret "s" "k" | printf "u:%s" | b64enc }}`, "", cc + `a: "[b64enc u:[secret s/k]]"`},
		{"", "", ""},
	} {
		if got, err := render(c.text, c.x, Options{}); got != c.want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", c.text, got, err, c.want)
		}
	}
	if got, err := render(cc+`a: {{ secret "s" "k" | printf "u:%s" | b64enc }}`, "", revealing("\xff")); got != cc+"a: dTr/" {
		t.Errorf("a binary secret gives %q, %v", got, err)
	}
}

func TestWhatIsRefused(t *testing.T) {
	const cc, secret = "#cloud-config\n", `(secret "s" "k")`
	for _, c := range []struct{ text, x, want string }{
		{cc + "a: {{ .Vars.y }}", "", `line 2: .Vars.y: there is no "y"`},
		{cc + "a: {{ index .Vars `y` }}", "", `there is no "y"`},
		{cc + "{{ if .Labels.y }}{{ end }}", "", `there is no "y"`},
		{cc + "a: {{ .Nme }}", "", "there is no field Nme; use .Name"},
		{cc + "a: {{ .Network }}", "", "the value is not set"},
		{cc + "a: {{ .Vars }}", "", "line 2: a list or a group"},
		{cc + "\na: {{ env `HOME` }}", "", `line 3: function "env" not defined`},
		{cc + "a: {{ _print 1 }}", "", "not defined"},
		{cc + "a: {{ printf `%d` .Vars.x }}", "7", "does not suit"},
		{cc + "a: {{ printf `%s %s` .Vars.x }}", "", "more verbs"},
		{cc + "a: {{ int .Vars.x }}", "7 # b", "not a whole number"},
		{cc + "{{ range 3 }}\n\n{{ end }}a: b\n\tc: {{ .Name }}\n", "", "line 5: the output does not parse"},
		{cc + "{{ .Vars.x }}", "evil: b", "a value cannot bring its own"},
		{cc + "a: b\n{{ .Vars.x }}\n", "evil: b", "does not parse"},
		{cc + "a: b\na: c", "", `line 3: the output does not parse: the key "a" is given twice`},
		{cc + "a: b\n{{ .Vars.x }}: c", "a", "given twice"},
		{cc + "a: b\n---\nc: d", "", "second document"},
		{cc + "a: &{{ .Vars.x }} b", "", "anchor"},
		{cc + "a: \"\\{{ .Vars.x }}\"", "", "does not parse"},
		{cc + "a: " + hole(0), "", "reserved"},
		{"{\"a\":\n{{ .Name }},}", "", "line 2: the output starts with {, and is not JSON"},
		{"Content-Type: multipart/mixed\n\na: {{ .Vars.x }}", "b\nevil: c", "line 3: a value has punctuation or a line break"},
		{"{{ .Vars.x }}", cc + "evil: c", "punctuation"},
		{"## template: jinja\n" + cc + "a: {{ quote .Vars.x }}", "{{ 1 }}", "has Jinja"},
		{"#!/bin/sh\n{{ .Vars.x }}", "\xff", "line 2: a value is not UTF-8"},

		{"{{ secret `../a` `k` }}", "", "expected the name of a secret"},
		{"{{ secret `a` `.dockerconfigjson` }}", "", "expected the name of a secret"},
		{"{{ if eq " + secret + " `guess` }}{{ end }}", "", "eq"},
		{"{{ if eq " + secret + " " + secret + " }}{{ end }}", "", "non-comparable"},
		{"{{ len " + secret + " }}", "", "len of type a secret"},
		{"{{ slice " + secret + " 1 }}", "", "can't slice"},
		{"{{ range " + secret + " }}{{ end }}", "", "can't iterate"},
		{"{{ " + secret + ".text }}", "", "unexported"},
		{"{{ printf `%.1s` " + secret + " }}", "", "takes only %s"},
		{"{{ secret " + secret + " `k` }}", "", "wrong type"},
		{"{{ replace `a` `b` " + secret + " }}", "", "wrong type"},
		{cc + "{{ " + secret + " }}: b", "", "cannot be a key"},

		{"{{ range 9000000000000000000 }}{{ end }}", "", "more than 20000 steps"},
		{"{{ range 200 }}{{ range 200 }}{{ end }}{{ end }}", "", "more than 20000 steps"},
		{`{{ define "d" }}{{ template "d" }}{{ template "d" }}{{ end }}{{ template "d" }}`, "", "more than 20000 steps"},
		{"{{ $a := `ab` }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}", "", "more than 8 MiB"},
		{"{{ $a := `ab` }}{{ range 9 }}{{ $a = replace `` $a $a }}{{ end }}", "", "more than 8 MiB"},
		{"{{ $a := quote `ab` }}{{ range 60 }}{{ $a = quote $a }}{{ end }}", "", "more than 8 MiB"},
		{"{{ printf `%999999d` 1 }}", "", "two digits"},
		{"{{ range 2000 }}" + strings.Repeat("a", 1000) + "{{ end }}", "", "larger than 1 MiB"},
		{"#!\n{{ range 2000 }}{{ $.Vars.x }}{{ end }}", strings.Repeat("a", 1000), "larger than 1 MiB"},
		{strings.Repeat("a", maxText+1), "", "larger than 256 KiB"},
	} {
		for _, o := range []Options{{}, revealing("hunter2")} {
			if c.want == "given twice" && o.Secret != nil {
				continue
			}
			if got, err := render(c.text, c.x, o); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%.80q gives %.80q, %v; want %s", c.text, got, err, c.want)
			}
		}
	}
	for _, text := range []string{"- {{ .Name }}", "{{ .Vars.x }}", "#!/bin/sh\nls", "a: b\na: c"} {
		if got, err := render(text, "a: b", Options{Mapping: true}); err == nil {
			t.Errorf("%q passes for a mapping", got)
		}
	}
}
