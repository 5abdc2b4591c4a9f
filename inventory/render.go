package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var (
	// kustomizeLock guards the library's global schema.
	kustomizeLock sync.Mutex
	errTooMany    = fmt.Errorf("it renders more than %d documents, which is too slow in kustomize; split it, or use Profiles", maxRendered)
)

// render builds the first kustomization, which the others are the bases of.
func render(t *tree, all []*kustomization) *declarations {
	top := all[0]
	s := &stage{FileSystem: filesys.MakeFsInMemory(), files: map[string]stagedFile{}, dirs: map[string]string{}, byDir: map[string]*kustomization{}}
	var fault *Problem
	for _, k := range all {
		fault = cmp.Or(fault, s.add(t, k))
	}
	if fault == nil {
		roots, err := s.build(top.dir)
		if err == nil {
			return s.read(top, roots)
		}
		fault = &Problem{top.file, 1, Error, "kustomize failed: " + kustomizeCause(err)}
	}
	declared := unparsed(UnparsedFile{top.file, s.ours}, fault.Line, fault.Message)
	declared.problems[0].File, declared.readFailed = fault.File, s.readFailed
	for _, k := range all {
		for _, in := range k.files {
			declared.unparsed = append(declared.unparsed, UnparsedFile{in.real, s.ours})
		}
	}
	return declared
}

func (s *stage) build(dir string) (roots []*yaml.Node, err error) {
	if len(s.sources) > maxRendered || s.size(dir, map[string]int{}) > maxRendered {
		return nil, errTooMany
	}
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
		return nil, err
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
		from := source{root: text("", yamldoc.Line(top.root, "secretGenerator"))}
		if i, err := strconv.Atoi(yamldoc.Scalar(root, "metadata", "annotations", sourceAnnotation)); err == nil && i >= 0 && i < len(s.sources) {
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

var kustomizeContext = regexp.MustCompile(`(?s)^.*(with config: \x60.*\n\x60: |recursed accumulation of (path|component) '[^']*': |must resolve to a file': |file does not exist': )`)

// kustomizeCause keeps the innermost cause, up to where kustomize starts to quote documents and
// literals, which may be secret.
func kustomizeCause(err error) string {
	message := kustomizeContext.ReplaceAllString(err.Error(), "")
	if end := strings.IndexAny(message, "[{\"`\n"); end >= 0 {
		message = strings.TrimRight(message[:end], " .:") + `; "kustomize build" gives the details`
	}
	return printable(message)
}
