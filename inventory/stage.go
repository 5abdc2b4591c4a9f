package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/kustomize"
	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// sourceAnnotation follows a document through renames and patches, back to its file.
const sourceAnnotation = "internal.metalsync.io/source"

// These bound what is held in this process on the way to kustomize.
const (
	maxStagedSize = yamldoc.MaxSize
	maxSources    = 500_000
)

// stage is all that kustomize sees: checked copies of what the kustomizations name.
type stage struct {
	files map[string]stagedFile
	// dirs maps each directory, as kustomize asks for it, to the real one.
	dirs    map[string]string
	sources []source
	// generatorInputs are the files from which Secrets and ConfigMaps are generated.
	generatorInputs []input
	// stagedSize is the bytes of all YAML so far, with its aliases written out.
	stagedSize int
	// ours is set when some file names one of our kinds.
	ours       bool
	readFailed bool
}

func newStage() *stage {
	return &stage{files: map[string]stagedFile{}, dirs: map[string]string{}}
}

// stagedFile has either data or, for a file of resources, the range of its documents in sources.
type stagedFile struct {
	data []byte
	span
}

type span struct{ from, to int }

func (a span) within(b span) span {
	from := max(a.from, b.from)
	return span{from, max(from, min(a.to, b.to))}
}

// source is one document of a file of resources.
type source struct {
	file    string
	root    *yaml.Node
	encoded []byte
}

func rooted(name string) string { return path.Join("/", name) }

// add stages a kustomization and its files, and returns the first thing wrong with them.
func (s *stage) add(t *tree, k *kustomization) *Problem {
	s.ours = s.ours || k.unread || namesOurKinds(k.text)
	s.dirs[rooted(k.dir)] = rooted(k.dir)
	s.files[rooted(path.Join(k.dir, kustomizationNames[0]))] = stagedFile{data: k.text}
	for _, base := range slices.Concat(k.bases, k.builtinDirs) {
		s.dirs[rooted(base.asked)] = rooted(base.real)
	}
	fault := k.fault
	for _, in := range k.files {
		data, err := t.read(in.real)
		if err != nil {
			s.ours, s.readFailed = true, true
			fault = cmp.Or(fault, &unreadable(in.real, err).problems[0])
		} else if problem := s.addFile(in, data); problem != nil {
			fault = cmp.Or(fault, &Problem{in.real, problem.Line, Error, problem.Message})
		}
	}
	return fault
}

// addFile holds YAML to our own limits and encodings before kustomize reads it.
func (s *stage) addFile(in input, data []byte) *yamldoc.Problem {
	name := rooted(in.asked)
	if _, staged := s.files[name]; staged {
		return nil
	}
	s.ours = s.ours || namesOurKinds(data)
	if in.role == asData {
		s.files[name], s.generatorInputs = stagedFile{data: data}, append(s.generatorInputs, in)
		return nil
	}
	if what := standin.Sealed(data); what != "" {
		return &yamldoc.Problem{Line: 1, Message: "this file " + what}
	}
	first := len(s.sources)
	var documents [][]byte
	var failed *yamldoc.Problem
	problem := yamldoc.Each(data, func(root *yaml.Node) {
		for _, item := range flatten(root) {
			if failed != nil {
				return
			}
			var encoded []byte
			encoded, failed = s.encode(item, in.role)
			if in.role == asResource {
				s.sources = append(s.sources, source{in.real, item, encoded})
			} else {
				documents = append(documents, encoded)
			}
		}
	})
	s.files[name] = stagedFile{joinDocuments(documents), span{first, len(s.sources)}}
	return cmp.Or(problem, failed)
}

// holding names the generator's input from which a value came, or is empty.
func (s *stage) holding(value []byte) string {
	for _, in := range s.generatorInputs {
		if bytes.Contains(s.files[rooted(in.asked)].data, value) {
			return in.real
		}
	}
	return ""
}

// encode writes a document for kustomize. A resource is marked as the next source.
func (s *stage) encode(document *yaml.Node, as role) ([]byte, *yamldoc.Problem) {
	if s.stagedSize > maxStagedSize || len(s.sources) >= maxSources {
		message := fmt.Sprintf("the files of this kustomization hold more than %d MiB or %d documents; split it", maxStagedSize>>20, maxSources)
		return nil, &yamldoc.Problem{Line: document.Line, Message: message}
	}
	staged := copyAsTyped(document)
	if as == asResource {
		mark(staged, len(s.sources))
	}
	encoded, err := yaml.Marshal(staged)
	if err != nil {
		return nil, &yamldoc.Problem{Line: document.Line, Message: "this document cannot be handed to kustomize"}
	}
	s.stagedSize += len(encoded)
	return encoded, nil
}

func joinDocuments(documents [][]byte) []byte { return bytes.Join(documents, []byte("---\n")) }

// flatten returns the items of a List, or else the document itself.
func flatten(root *yaml.Node) []*yaml.Node {
	items := yamldoc.Find(root, "items")
	if items != nil && items.Kind == yaml.SequenceNode && strings.HasSuffix(yamldoc.Scalar(root, "kind"), "List") {
		return items.Content
	}
	return []*yaml.Node{root}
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

// mark gives a document the sourceAnnotation.
func mark(staged *yaml.Node, index int) {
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
	annotations.Content = append(annotations.Content, text(sourceAnnotation, 0), text(strconv.Itoa(index), 0))
}

// input is the stage for a build that sees a range of the sources.
func (s *stage) input(dir string, visible span) kustomize.Input {
	in := kustomize.Input{Dir: rooted(dir), Dirs: s.dirs, Files: make(map[string][]byte, len(s.files))}
	for name, file := range s.files {
		in.Files[name] = file.data
		if shown := file.within(visible); shown.from < shown.to {
			var documents [][]byte
			for _, source := range s.sources[shown.from:shown.to] {
				documents = append(documents, source.encoded)
			}
			in.Files[name] = joinDocuments(documents)
		}
	}
	return in
}
