// Package drivetemplate renders one part of a config drive from a template. It is pure, and its
// limits count work and not time, so the same input always gives the same result.
//
// A template runs in two passes. The first writes the author's text with a hole for each value,
// which is the outline. The second reads the outline's structure, and writes each value so that it
// is text in the place where it stands. So no value is ever parsed, and none can add a key.
package drivetemplate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/metalsync/metalsync/internal/oneline"
)

const (
	maxText   = 256 << 10
	maxOutput = 1 << 20
	// maxBuilt bounds the bytes that functions return, since a variable can be doubled without any output.
	maxBuilt = 8 << 20
	maxSteps = 20_000
)

var (
	errTooLarge = fmt.Errorf("the output is larger than %d MiB", maxOutput>>20)
	errTooMuch  = fmt.Errorf("the template builds more than %d MiB of text", maxBuilt>>20)
	errTooLong  = fmt.Errorf("the template takes more than %d steps", maxSteps)
)

// Data is what a template sees.
type Data struct {
	Name         string
	Labels, Vars map[string]string
	Network      any
}

// SecretKey names one value of a secret.
type SecretKey struct{ Name, Key string }

// Options say what a rendering is for.
type Options struct {
	// Mapping demands a YAML or JSON mapping.
	Mapping bool
	// Secret gives the values. Without it, each is a mask that holds its name.
	Secret func(SecretKey) string
}

// Output is one rendering.
type Output struct {
	Text string
	// Outline is a digest that two renderings share if they differ only in their values.
	Outline string
	// Secrets lists each once, in the order of use. No secret's value decides which others are used.
	Secrets []SecretKey
}

// Error never quotes a secret.
type Error struct {
	// Line is that of the template's text, from one.
	Line    int
	Message string
	// OfText is set if the template's own text is at fault, and no value.
	OfText bool
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Template is safe for concurrent use.
type Template struct {
	text   string
	parsed *template.Template
	// starts holds where each piece of the author's text begins, by the address of its first byte.
	starts  map[*byte]int
	runners sync.Pool
}

// Parse checks a template's syntax.
func Parse(text string) (*Template, *Error) {
	if len(text) > maxText {
		return nil, &Error{1, fmt.Sprintf("it is larger than %d KiB", maxText>>10), true}
	}
	parsed, err := template.New("text").Option("missingkey=error").Funcs(new(runner).functions()).Parse(text)
	if err != nil {
		return nil, explain(err)
	}
	t := &Template{text: text, parsed: parsed, starts: map[*byte]int{}}
	for _, defined := range parsed.Templates() {
		t.instrument(defined.Tree)
	}
	t.runners.New = func() any { return newRunner(t) }
	return t, nil
}

// Render runs the template.
func (t *Template) Render(data Data, o Options) (Output, *Error) {
	r := t.runners.Get().(*runner)
	defer t.runners.Put(r)
	defer r.reset()
	r.options = o
	if err := r.template.Execute(r, data); err != nil {
		return Output{}, explain(err)
	}
	l, problem := r.layout()
	var text string
	if problem == nil {
		text, problem = l.fill(r.values, o)
	}
	// A value that is a key may repeat another key. No secret is one, so the masked rendering tells.
	if problem == nil && l.valueIsKey && o.Secret == nil {
		if repeated := checkDocument(text, false); repeated != nil {
			problem = &fault{message: repeated.message}
		}
	}
	if problem != nil {
		return Output{}, &Error{r.lineAt(problem.offset), problem.message, problem.ofText}
	}
	return Output{Text: text, Outline: l.digest, Secrets: r.secrets}, nil
}

// Digest is a short name for a text that holds no secret.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

var (
	placed     = regexp.MustCompile(`(?s)^template: text:(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(?:error calling \w+: )?(.*)$`)
	ownWording = strings.NewReplacer(
		"map has no entry for key", "there is no", "can't evaluate field", "there is no field", " in type drivetemplate.Data", "; use .Name, .Labels, .Vars or .Network",
		"drivetemplate.value", "a secret or quoted text",
		`"default" not defined`, `"default" not defined; give the variable in a profile, or test it with hasKey`,
		`indent" not defined`, `indent" not defined; put the value where its first line belongs, and the rest is indented alike`)
	// inNetwork is how text/template ends its error for a field that the network lacks.
	inNetwork = regexp.MustCompile(` in type (interface \{\}|\*?inventory\.\w+)$`)
	// demanded is what demandFields has made of the author's words.
	demanded = regexp.MustCompile(`\(([^()]*|\([^()]*\)[\w.]*) \| ` + setFunction + `\)`)
)

// explain takes the line out of an error of text/template, which has it only in its text.
func explain(err error) *Error {
	match := placed.FindStringSubmatch(err.Error())
	if match == nil {
		return &Error{Line: 1, Message: err.Error(), OfText: errors.Is(err, errTooLarge)}
	}
	line, _ := strconv.Atoi(match[1])
	message := inNetwork.ReplaceAllString(ownWording.Replace(match[3]), "; the network's fields have Go's names, as in .Network.VLANs.prod.Addresses")
	if action := demanded.ReplaceAllString(match[2], "$1"); action != "" && !strings.HasPrefix(action, "_") {
		message = oneline.Cut(action, 100, "...") + ": " + message
	}
	return &Error{Line: line, Message: oneline.Cut(message, 300, "..."), OfText: errors.Is(err, errTooLong)}
}
