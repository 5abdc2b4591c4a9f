package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const (
	// maxRendered bounds the documents of one rendering, whose cost in kustomize is quadratic.
	maxRendered = 5000
	// sourceAnnotation follows a document through renames and patches, back to its file.
	sourceAnnotation = "internal.metalsync.io/source"
)

// stage is the only file system that kustomize sees: checked copies of what the kustomizations name.
type stage struct {
	filesys.FileSystem // empty, for the methods that a build does not need
	files              map[string]stagedFile
	// dirs maps each directory, as kustomize asks for it, to the real one.
	dirs    map[string]string
	byDir   map[string]*kustomization
	sources []source
	// ours is set when some file names one of our kinds.
	ours, readFailed bool
}

type stagedFile struct {
	data      []byte
	documents int
}

type source struct {
	file string
	root *yaml.Node
}

func rooted(name string) string { return path.Join("/", name) }

// add stages a kustomization and its files, and returns the first thing wrong with them.
func (s *stage) add(t *tree, k *kustomization) *Problem {
	s.byDir[k.dir] = k
	s.ours = s.ours || k.unread || namesOurKinds(k.text)
	s.dirs[rooted(k.dir)] = rooted(k.dir)
	s.files[rooted(path.Join(k.dir, kustomizationNames[0]))] = stagedFile{data: k.text}
	for _, base := range k.bases {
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

// size counts a base each time that it is used, and an empty one as a document, because bases that
// are used twice at each level multiply.
func (s *stage) size(dir string, known map[string]int) int {
	if size, found := known[dir]; found {
		return size
	}
	known[dir] = 0 // kustomize reports cycles
	size := 0
	for _, in := range s.byDir[dir].files {
		size += s.files[rooted(in.asked)].documents
	}
	for _, base := range s.byDir[dir].bases {
		size += max(s.size(base.real, known), 1)
	}
	known[dir] = min(size, maxRendered+1)
	return known[dir]
}

func (s *stage) ReadFile(name string) ([]byte, error) {
	file, found := s.files[path.Clean(name)]
	if !found {
		return nil, fs.ErrNotExist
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
