package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const (
	// maxRendered bounds the documents of one rendering, whose cost in kustomize is quadratic.
	maxRendered = 5000
	// sourceAnnotation follows a document through renames and patches, back to its file.
	sourceAnnotation = "internal.metalsync.io/source"
)

var (
	// kustomizeLock guards the library's global schema.
	kustomizeLock sync.Mutex
	errTooMany    = fmt.Errorf("it renders more than %d documents, which is too slow in kustomize; split it, or use Profiles", maxRendered)
)

// stage is the only file system that kustomize sees: checked copies of what the kustomizations name.
type stage struct {
	filesys.FileSystem // empty, for the methods that a build does not need
	files              map[string]stagedFile
	// dirs maps each directory, as kustomize asks for it, to the real one.
	dirs    map[string]string
	sources []source
	served  int
	ours    bool
}

type stagedFile struct {
	data      []byte
	documents int
}

type source struct {
	file string
	root *yaml.Node
}

// render builds the first kustomization, which the others are the bases of.
func render(t *tree, all []*kustomization) *declarations {
	top := all[0]
	s := &stage{FileSystem: filesys.MakeFsInMemory(), files: map[string]stagedFile{}, dirs: map[string]string{}}
	var fault *Problem
	var readFailed bool
	for _, k := range all {
		faults := []*Problem{k.fault}
		s.ours = s.ours || k.unread || namesOurKinds(k.text)
		s.addKustomization(k)
		for _, in := range k.files {
			data, err := t.read(in.real)
			if err != nil {
				s.ours, readFailed = true, true
				faults = append(faults, &unreadable(in.real, err).problems[0])
			} else if problem := s.addFile(in, data); problem != nil {
				faults = append(faults, &Problem{in.real, problem.Line, Error, problem.Message})
			}
		}
		if i := slices.IndexFunc(faults, func(p *Problem) bool { return p != nil }); i >= 0 && fault == nil {
			fault = faults[i]
		}
	}
	if fault == nil {
		roots, err := s.build(top.dir)
		if err == nil {
			return s.read(top, roots)
		}
		fault = &Problem{top.file, 1, Error, "kustomize failed: " + kustomizeCause(err)}
	}
	declared := unparsed(UnparsedFile{top.file, s.ours}, fault.Line, fault.Message)
	declared.problems[0].File, declared.readFailed = fault.File, readFailed
	for _, k := range all {
		for _, in := range k.files {
			declared.unparsed = append(declared.unparsed, UnparsedFile{in.real, s.ours})
		}
	}
	return declared
}

func rooted(name string) string { return path.Join("/", name) }

func (s *stage) addKustomization(k *kustomization) {
	s.dirs[rooted(k.dir)] = rooted(k.dir)
	s.files[rooted(path.Join(k.dir, kustomizationNames[0]))] = stagedFile{data: k.text}
	for _, base := range k.bases {
		s.dirs[rooted(base.asked)] = rooted(base.real)
	}
}

// addFile holds YAML to our own limits and encodings before kustomize reads it.
func (s *stage) addFile(in input, data []byte) *yamldoc.Problem {
	name := rooted(in.asked)
	if _, staged := s.files[name]; staged {
		return nil
	}
	s.ours = s.ours || namesOurKinds(data)
	if in.role == asData {
		s.files[name] = stagedFile{data: data}
		return nil
	}
	var out bytes.Buffer
	before := len(s.sources)
	var encodeErr error
	problem := yamldoc.Each(data, func(root *yaml.Node) {
		if len(s.sources) > maxRendered {
			return
		}
		staged := copyAsTyped(root)
		if in.role == asResource {
			s.mark(in.real, root, staged)
		}
		encoded, err := yaml.Marshal(staged)
		encodeErr = errors.Join(encodeErr, err)
		if out.Len() > 0 {
			out.WriteString("---\n")
		}
		out.Write(encoded)
	})
	if problem == nil && encodeErr != nil {
		problem = &yamldoc.Problem{Line: 1, Message: "this file cannot be handed to kustomize"}
	}
	s.files[name] = stagedFile{out.Bytes(), len(s.sources) - before}
	return problem
}

var plainInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,14})$`)

// copyAsTyped quotes the numbers and dates that kustomize would respell, such as 0123 and 1.10.
func copyAsTyped(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value, Style: node.Style &^ yaml.FlowStyle}
	if node.Tag == "!!float" || node.Tag == "!!timestamp" || node.Tag == "!!int" && !plainInteger.MatchString(node.Value) {
		copied.Tag, copied.Style = "!!str", yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, copyAsTyped(child))
	}
	return copied
}

func (s *stage) mark(file string, original, staged *yaml.Node) {
	if items := yamldoc.Find(original, "items"); items != nil && strings.HasSuffix(yamldoc.Scalar(original, "kind"), "List") {
		for i, item := range items.Content {
			s.mark(file, item, yamldoc.Find(staged, "items").Content[i])
		}
		return
	}
	s.sources = append(s.sources, source{file, original})
	meta := yamldoc.Find(staged, "metadata")
	if meta == nil || meta.Kind != yaml.MappingNode {
		return
	}
	annotations := yamldoc.Find(meta, "annotations")
	if annotations == nil {
		annotations = &yaml.Node{}
		meta.Content = append(meta.Content, text("annotations", 0), annotations)
	}
	if annotations.IsZero() || yamldoc.IsNull(annotations) {
		*annotations = yaml.Node{Kind: yaml.MappingNode}
	}
	annotations.Content = append(annotations.Content, text(sourceAnnotation, 0), text(strconv.Itoa(len(s.sources)-1), 0))
}

func (s *stage) build(dir string) (roots []*yaml.Node, err error) {
	if len(s.sources) > maxRendered {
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
	if s.served > 2*maxRendered {
		return nil, errTooMany
	} else if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		roots = append(roots, resource.YNode())
	}
	return roots, nil
}

// ReadFile counts what it serves, because bases that are used twice at each level multiply.
func (s *stage) ReadFile(name string) ([]byte, error) {
	file, found := s.files[path.Clean(name)]
	if !found {
		return nil, fs.ErrNotExist
	}
	if s.served += max(file.documents, 1); s.served > 2*maxRendered {
		return nil, errTooMany
	}
	return file.data, nil
}

func (s *stage) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = rooted(name)
	if dir, found := s.dirs[name]; found {
		return filesys.ConfirmedDir(dir), "", nil
	}
	if _, found := s.files[name]; found {
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}
	return "", "", fs.ErrNotExist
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

var kustomizeContext = regexp.MustCompile(`(?s)^.*(recursed accumulation of (path|component) '[^']*': |must resolve to a file': |file does not exist': )`)

// kustomizeCause keeps the innermost cause, up to where kustomize starts to quote documents and
// literals, which may be secret.
func kustomizeCause(err error) string {
	message := kustomizeContext.ReplaceAllString(err.Error(), "")
	if end := strings.IndexAny(message, "[{\"`\n"); end >= 0 {
		message = strings.TrimRight(message[:end], " .:") + `; "kustomize build" gives the details`
	}
	return printable(message)
}
