package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// The time that kustomize takes grows at least with the square of the documents in one build.
const (
	batchSize   = 100
	maxTogether = 2000
	maxRendered = 20_000
)

// kustomizeLock guards the library's global schema.
var kustomizeLock sync.Mutex

// render builds the first kustomization, which the others are the bases of.
func render(t *tree, all []*kustomization) *declarations {
	s := newStage()
	var fault *Problem
	for _, k := range all {
		fault = cmp.Or(fault, s.add(t, k))
	}
	if fault != nil {
		return s.failed(all, fault)
	}
	roots, fault := s.buildAll(all)
	if fault != nil {
		return s.failed(all, fault)
	}
	return s.read(all[0], roots)
}

// failed reports a fault, and that every file of the build has unknown documents.
func (s *stage) failed(all []*kustomization, fault *Problem) *declarations {
	declared := unparsed(UnparsedFile{fault.File, s.ours}, fault.Line, fault.Message)
	declared.readFailed = s.readFailed
	declared.unparsed = []UnparsedFile{{all[0].file, s.ours}}
	for _, k := range all {
		for _, in := range k.files {
			declared.unparsed = append(declared.unparsed, UnparsedFile{in.real, s.ours})
		}
	}
	return declared
}

// buildAll builds in batches where documents cannot affect each other. A patch that needs a certain
// document fails in the batches without it, so any failure falls back to one build.
func (s *stage) buildAll(all []*kustomization) ([]*yaml.Node, *Problem) {
	dir, everything := all[0].dir, span{0, len(s.sources)}
	failure := func(format string, args ...any) *Problem {
		return &Problem{all[0].file, 1, Error, "kustomize failed: " + fmt.Sprintf(format, args...)}
	}
	s.visible = everything
	documents := s.countDocuments(dir)
	if len(s.sources) > maxRendered || documents > maxRendered {
		return nil, failure("it renders more than %d documents; split it, or use Profiles", maxRendered)
	}
	if len(s.sources) > batchSize && !slices.ContainsFunc(all, (*kustomization).linksDocuments) {
		if fault := s.checkCost(dir, batchSize); fault != nil {
			return nil, fault
		}
		roots, err := s.buildBatches(dir)
		if err == nil {
			return roots, nil
		}
		if len(s.sources) > maxTogether {
			return nil, failure("%v (above %d documents, every patch also needs a target)", err, maxTogether)
		}
		s.visible = everything
	}
	if documents > maxTogether {
		return nil, failure("%v", errTooManyTogether)
	}
	if fault := s.checkCost(dir, maxTogether); fault != nil {
		return nil, fault
	}
	roots, err := s.build(dir)
	if err != nil {
		return nil, failure("%v", err)
	}
	return roots, nil
}

var errTooManyTogether = fmt.Errorf("it needs more than %d documents in one build, which is too slow; split it, or use Profiles", maxTogether)

// buildBatches repeats generated Secrets, which is harmless: their values are the same.
func (s *stage) buildBatches(dir string) ([]*yaml.Node, error) {
	var all []*yaml.Node
	for from := 0; from < len(s.sources); from += batchSize {
		s.visible = span{from, from + batchSize}
		if s.countDocuments(dir) > maxTogether {
			return nil, errTooManyTogether
		}
		roots, err := s.build(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, roots...)
	}
	return all, nil
}

func (s *stage) build(dir string) (roots []*yaml.Node, err error) {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashed on these files; look for a value of the wrong type")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // the stage is the restriction
	resources, err := krusty.MakeKustomizer(options).Run(s, rooted(dir))
	if err != nil {
		return nil, errors.New(kustomizeCause(err))
	}
	for _, resource := range resources.Resources() {
		roots = append(roots, resource.YNode())
	}
	return roots, nil
}

func (s *stage) read(top *kustomization, roots []*yaml.Node) *declarations {
	declared := &declarations{}
	for _, root := range roots {
		r := reader{declared: declared, file: top.file}
		// A document that no file holds was generated.
		from := source{root: text("", yamldoc.Line(top.root, "secretGenerator"))}
		i, err := strconv.Atoi(yamldoc.Scalar(root, "metadata", "annotations", sourceAnnotation))
		if err == nil && i >= 0 && i < len(s.sources) {
			from = s.sources[i]
			r.file, r.renderedBy = from.file, top.file
		}
		r.document(withLines(root, from.root, from.root.Line))
	}
	return declared
}

// withLines copies a rendered node with the lines of its source. What a patch added gets the line
// of the nearest key that the source has.
func withLines(rendered, original *yaml.Node, line int) *yaml.Node {
	node := &yaml.Node{Kind: rendered.Kind, Tag: rendered.ShortTag(), Value: rendered.Value, Style: rendered.Style, Line: line}
	if original != nil {
		node.Line = original.Line
	}
	type entry struct{ key, value *yaml.Node }
	entries := map[string]entry{}
	for key, value := range yamldoc.Entries(original) {
		entries[key.Value] = entry{key, value}
	}
	for key, value := range yamldoc.Entries(rendered) {
		from := entries[key.Value]
		key = withLines(key, from.key, line)
		node.Content = append(node.Content, key, withLines(value, from.value, key.Line))
	}
	if rendered.Kind == yaml.SequenceNode {
		for i, item := range rendered.Content {
			node.Content = append(node.Content, withLines(item, yamldoc.Find(original, strconv.Itoa(i)), line))
		}
	}
	return node
}

// kustomizeContext matches the layers that kustomize wraps around a cause.
var kustomizeContext = regexp.MustCompile(`(?s)^.*(with config: \x60.*\n\x60: |` +
	`recursed accumulation of (path|component) '[^']*': |must resolve to a file': |file does not exist': )`)

// kustomizeCause keeps the innermost cause, up to where kustomize starts to quote documents and
// literals, which may be secret.
func kustomizeCause(err error) string {
	message := kustomizeContext.ReplaceAllString(err.Error(), "")
	if end := strings.IndexAny(message, "[{\"`\n"); end >= 0 {
		message = strings.TrimRight(message[:end], " .:") + `; "kustomize build" gives the details`
	}
	return oneline.Escape(message)
}
