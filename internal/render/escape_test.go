package render

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gtext "github.com/yuin/goldmark/text"

	"github.com/metalsync/metalsync/drift"
)

var awkward = []string{
	"@admin", "(@admin) a@example.com", "closes #1", "Fixes: !1", "fixes GH-1", "Resolves PROJ-12", "closes infra/fleet#1",
	"fixes https://git.example.com/infra/fleet/issues/1", "fixes `PROJ-1`", "x\n/close\n/merge", "/close",
	"[a](http://example.com) ![b](http://example.com/b.png)", "www.example.com", "<img src=x> </details> <!--", "]]></text>&amp;",
	"a | b \\| c \\", "`", "`` a `b` ```\n```", "a`b`c`d`e", "**a** _b_ ~~c~~ $d$ :smile: [[wiki]] ~label %milestone &1",
	"1. one", "# title", "- [ ] task", ">>>", "[skip ci] [ci skip] ***NO_CI***\n\nskip-checks: true", "deadbeef 1234567",
	"\x1b[2J\x1b]0;title\a\r\x00\u009b", "a\u202eb\u2066c\u2028d", "\xff\xfe", "x\nInventory: 1\nStep: \"a\" \"b\" \"c\" \"d\"", `\u2060`, "naïve 服务器",
}

// overwrite sets every plain string that a value holds. Verdicts, actions and the like stay.
func overwrite(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() && v.CanSet() {
			v.SetString(text)
		}
	case reflect.Pointer:
		overwrite(v.Elem(), text)
	case reflect.Struct:
		for i := range v.NumField() {
			overwrite(v.Field(i), text)
		}
	case reflect.Slice:
		for i := range v.Len() {
			overwrite(v.Index(i), text)
		}
	case reflect.Map:
		if m, ok := v.Interface().(map[string]string); ok && m != nil {
			m["rack"], m[text] = text, text
		}
	}
}

func reportOf(text string) *drift.Report {
	r := troubled()
	overwrite(reflect.ValueOf(r), text)
	return r
}

func markdownOf(r *drift.Report) map[string]string {
	review := touchingAll(nil, r)
	review.Unprobed = review.Touched[:1]
	pages := map[string]string{"plan": Markdown(r), "drift report": string(DriftReport(r))}
	pages["comment"], _ = Comment(review, 0)
	review.Merged = true
	pages["merged"], _ = Comment(review, 0)
	review.Conflict = review.Touched
	pages["conflict"], _ = Comment(review, 0)
	_, pages["drift"], _ = DriftPullRequest(r, Proposal{Edited: review.Touched, Declared: review.Touched}, "", 0)
	for name, data := range StatusFiles(r) {
		if strings.HasPrefix(name, "hosts/rack-") {
			name = "rack.md"
		}
		if strings.HasSuffix(name, ".md") {
			pages[name] = string(data)
		}
	}
	return pages
}

// parse gives the elements of a page other than text and code, and the text outside code.
func parse(page string) (elements []string, bare string) {
	source := []byte(page)
	var b strings.Builder
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(gtext.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch n := n.(type) {
		case *ast.CodeSpan:
			b.WriteString("\x00")
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			if entering {
				b.Write(n.Value(source))
			}
		default:
			b.WriteString("\n")
			elements = append(elements, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return elements, b.String()
}

var (
	activeInText   = regexp.MustCompile("[@#!$%&~\\[\\]<>`|\\\\*_]|://|www\\.\\w|:[a-z]+:|[A-Za-z]-\\d|\\b[0-9a-f]{7,}\\b")
	activeAnywhere = regexp.MustCompile(`(?im)^\s*/|[\s(\x60]@\w|[#!]\d|(closes|fixes|resolves):? +[^\s\]]*(-|issues/)\d`)
	activeInCommit = regexp.MustCompile(`(?im)@\w|[#!]\d|gh-\d|://|\[(skip|ci|no) |\*\*\*|^skip-checks|(closes|fixes|resolves):? +\S*-\d`)
)

func checkPrintable(t *testing.T, what, text string) {
	t.Helper()
	for _, r := range text {
		if !unicode.IsGraphic(r) && r != '\n' && string(r) != joiner {
			t.Fatalf("%s holds %U", what, r)
		}
	}
	if !utf8.ValidString(text) {
		t.Fatalf("%s is not UTF-8", what)
	}
}

func checkMarkdown(t *testing.T, what, page, harmless string) {
	t.Helper()
	checkPrintable(t, what, page)
	got, bare := parse(page)
	if want, _ := parse(harmless); !slices.Equal(got, want) {
		t.Fatalf("outside text changed the structure of %s:\n%s\n%s", what, cmp.Diff(want, got), page)
	}
	if found := activeInText.FindString(bare) + activeAnywhere.FindString(page); found != "" {
		t.Fatalf("a forge would act on %q in %s:\n%s", found, what, page)
	}
}

func checkCommit(t *testing.T, message string) {
	t.Helper()
	checkPrintable(t, "a commit message", message)
	if found := activeInCommit.FindString(message); found != "" {
		t.Fatalf("a forge would act on %q in:\n%s", found, message)
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	harmless := markdownOf(reportOf("harmless"))
	for _, text := range awkward {
		r := reportOf(text)
		for name, page := range markdownOf(r) {
			checkMarkdown(t, name, page, harmless[name])
		}
		title, _, _ := DriftPullRequest(r, Proposal{}, "", 0)
		checkCommit(t, title)
		checkCommit(t, StatusMessage(nil, r))
		checkPrintable(t, "the terminal", written(t, func(w io.Writer) error {
			h := &r.Hosts[6]
			return errors.Join(Plan(w, r, Style{Width: 60}), Result(w, r, Style{}), Explain(w, h, night, Style{}),
				History(w, text, []Event{{Commit: text, Host: h}, {Step: &h.Steps[0]}}, Style{}))
		})+Progress(r))
		svg := xml.NewDecoder(bytes.NewReader(StatusFiles(r)["map.svg"]))
		var drawing struct {
			Other []struct{ XMLName xml.Name } `xml:",any"`
		}
		if err := svg.Decode(&drawing); err != nil {
			t.Fatalf("%q breaks the map: %v", text, err)
		}
		for _, element := range drawing.Other {
			if !slices.Contains([]string{"title", "style", "rect", "path", "text"}, element.XMLName.Local) {
				t.Fatalf("%q adds %s to the map", text, element.XMLName.Local)
			}
		}
	}
}

func FuzzOutsideText(f *testing.F) {
	for _, text := range awkward {
		f.Add(text)
	}
	page := func(text string) string {
		return "- **Cause:** " + prose(text) + "\n\n" + tableHead("a", "b", "c") + tableRow(code(text), prose(text), "_end_")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if line := Line(text); strings.Contains(line, "\n") || Line(line) != line {
			t.Fatalf("Line gave %q", line)
		}
		checkMarkdown(t, "a page", page(text), page("harmless"))

		step := drift.Step{Action: drift.Deploy, Risk: drift.Destructive, Detail: text}
		message := StepsMessage([]HostStep{{text, step}}, someCommit)
		checkCommit(t, message)
		step.Detail = strings.ReplaceAll(text, joiner, "")
		if steps, commit := StepsOf(message, text); !slices.Equal(steps, []drift.Step{step}) || commit != someCommit {
			t.Fatalf("read %q, %q from:\n%s", steps, commit, message)
		}
	})
}

func TestEscapingKeepsTextReadable(t *testing.T) {
	for _, c := range [][2]string{
		{Line(" a\r\n\tb\x1b[0m\u202e "), "a b\ufffd[0m\ufffd"},
		{prose("Run `metalsync grant --all`, then wait 30m (see spec.retry)."), "Run `metalsync grant --all`, then wait 30m (see `spec.retry`)."},
		{prose("The BMC's power-on of r1-07 failed: connection closed by peer"), "The BMC's power-on of `r1-07` failed: connection closed by peer"},
		{code("oci://example.com/os@sha256:12"), "`oci://example.com/os@sha256:12`"},
		{link("x", "https://example.com/a b)"), "[x](https://example.com/a%20b%29)"},
		{link("x", "javascript:alert(1)"), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
