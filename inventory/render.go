package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/kustomize"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// batchSize is small because the time that kustomize takes grows at least with the square of the
// documents in one build.
const batchSize = 100

// render builds the first kustomization, which the others are the bases of.
func render(runner *kustomize.Runner, t *tree, all []*kustomization) *declarations {
	s := newStage()
	var fault *Problem
	for _, k := range all {
		fault = cmp.Or(fault, s.add(t, k))
	}
	if fault != nil {
		return s.failed(all, fault)
	}
	roots, err := s.buildAll(runner, all)
	if err != nil {
		s.readFailed = errors.Is(err, kustomize.ErrProcess)
		message := "kustomize failed: " + err.Error()
		if isStopped(err) {
			message = "kustomize was stopped: " + err.Error() + "; split it, or use Profiles"
		}
		return s.failed(all, &Problem{all[0].file, 1, Error, message})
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
	// Files elsewhere must not pass for free of variables because Flux's own directory cannot be built.
	unrendered := &declarations{}
	for _, source := range s.sources {
		(&reader{declared: unrendered, file: source.file}).document(source.root)
	}
	declared.appliers = unrendered.appliers
	return declared
}

// buildAll builds in batches where documents cannot affect each other. A patch that needs a certain
// document fails in the batches without it, so any failure falls back to one build.
func (s *stage) buildAll(runner *kustomize.Runner, all []*kustomization) ([]*yaml.Node, error) {
	var spent kustomize.Spent
	build := func(visible span) ([]*yaml.Node, error) { return runner.Build(s.input(all[0].dir, visible), &spent) }
	everything := span{0, len(s.sources)}
	if len(s.sources) <= batchSize || slices.ContainsFunc(all, (*kustomization).linksDocuments) {
		return build(everything)
	}
	roots, batchErr := inBatches(len(s.sources), build)
	if batchErr == nil || isStopped(batchErr) || errors.Is(batchErr, kustomize.ErrProcess) {
		return roots, batchErr
	}
	roots, err := build(everything)
	if isStopped(err) {
		err = fmt.Errorf("%w in one build, and in batches, where every patch needs a target, it fails (%w)", err, batchErr)
	}
	return roots, err
}

func isStopped(err error) bool { return errors.As(err, new(kustomize.Stopped)) }

// inBatches repeats generated Secrets, which is harmless: their values are the same.
func inBatches(documents int, build func(span) ([]*yaml.Node, error)) ([]*yaml.Node, error) {
	var all []*yaml.Node
	for from := 0; from < documents; from += batchSize {
		roots, err := build(span{from, from + batchSize})
		if err != nil {
			return nil, err
		}
		all = append(all, roots...)
	}
	return all, nil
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
		} else {
			r.generatedFrom = s.holding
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
