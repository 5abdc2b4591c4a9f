package drivetemplate

import (
	"bytes"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"text/template"
)

// mark starts a hole, which is a plain word to YAML in any place. \Q is no escape, so a backslash
// before a hole is an error and cannot swallow the start of a value.
const mark = "Qhole7f3c"

func hole(index int) string { return mark + strconv.Itoa(index) + "Q" }

// maxLayouts bounds what a runner keeps. Most templates give all their hosts one outline.
const maxLayouts = 32

// runner is one rendering at a time. text/template binds functions to a template and not to a run,
// so each runner has a copy of its own.
type runner struct {
	source   *Template
	template *template.Template
	// layouts is keyed by outline, and outlasts a rendering.
	layouts map[string]*layout

	options Options
	outline []byte
	// pieces says where the author's text is in the outline.
	pieces       []piece
	values       []value
	secrets      []SecretKey
	steps, built int
}

type piece struct {
	offset int
	first  *byte
}

func newRunner(t *Template) *runner {
	r := &runner{source: t, layouts: map[string]*layout{}}
	r.template = template.Must(t.parsed.Clone()).Option("missingkey=error").Funcs(r.functions()).Funcs(template.FuncMap{
		printFunction: r.makeHole,
		setFunction:   demandSet,
		rangeFunction: r.payForLoop,
		enterFunction: func(steps int) (string, error) { return "", r.pay(steps, 1) },
	})
	return r
}

// reset also forgets the secrets.
func (r *runner) reset() {
	clear(r.values)
	*r = runner{source: r.source, template: r.template, layouts: r.layouts, outline: r.outline[:0], pieces: r.pieces[:0], values: r.values[:0]}
}

// Write takes the outline.
func (r *runner) Write(p []byte) (int, error) {
	if len(r.outline)+len(p) > maxOutput {
		return 0, errTooLarge
	}
	if len(p) > 0 {
		r.pieces = append(r.pieces, piece{len(r.outline), &p[0]})
	}
	r.outline = append(r.outline, p...)
	return len(p), nil
}

func (r *runner) makeHole(printed any) (string, error) {
	v, err := valueOf(printed)
	r.values = append(r.values, v)
	return hole(len(r.values) - 1), err
}

func demandSet(field any) (any, error) {
	if field == "" || field == 0 {
		return nil, errors.New("a field of the network is not set; test it with if")
	}
	return field, nil
}

func (r *runner) pay(steps, times int) error {
	if r.steps += steps * min(max(times, 0), maxSteps); r.steps > maxSteps {
		return errTooLong
	}
	return nil
}

func (r *runner) payForLoop(steps int, over any) (any, error) {
	times := 0
	switch v := reflect.ValueOf(over); {
	case v.CanInt():
		times = int(v.Int())
	case v.CanUint():
		times = int(min(v.Uint(), maxSteps))
	case v.Kind() == reflect.Map, v.Kind() == reflect.Slice:
		times = v.Len()
	case v.Kind() == reflect.Func && v.Type().CanSeq2():
		// Such as .Network.Links.
		for range v.Seq2() {
			times++
		}
	}
	return over, r.pay(steps, times)
}

// build is told of each text that a function makes. One that could be large tells beforehand.
func (r *runner) build(size int) error {
	if r.built += size; r.built > maxBuilt {
		return errTooMuch
	}
	return nil
}

func (r *runner) layout() (*layout, *fault) {
	if l := r.layouts[string(r.outline)]; l != nil && l.mapping == r.options.Mapping && l.holes == len(r.values) {
		return l, l.fault
	}
	if len(r.layouts) == maxLayouts {
		clear(r.layouts)
	}
	l := newLayout(string(r.outline), len(r.values), r.options.Mapping)
	r.layouts[l.outline] = l
	return l, l.fault
}

// lineAt returns the line of the template that wrote a place in the outline.
func (r *runner) lineAt(offset int) int {
	line := 1
	for _, p := range r.pieces {
		if start, authors := r.source.starts[p.first]; authors && p.offset <= offset {
			line = 1 + strings.Count(r.source.text[:start], "\n") + bytes.Count(r.outline[p.offset:offset], []byte("\n"))
		}
	}
	return line
}
