package convert

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strings"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/inventory"
)

func marshal(kind, name string, labels map[string]string, spec any) ([]byte, error) {
	return marshalIn("", kind, name, labels, spec)
}

func marshalIn(namespace, kind, name string, labels map[string]string, spec any) ([]byte, error) {
	metadata := map[string]any{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	if len(labels) > 0 {
		metadata["labels"] = labels
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": inventory.APIVersion, "kind": kind, "metadata": metadata, "spec": spec})
	if err != nil {
		return nil, fmt.Errorf("write %s %s as YAML: %w", kind, quote(name), err)
	}
	return text, nil
}

func (h *host) marshal() ([]byte, error) {
	return marshalIn(h.namespace, "Host", h.name, h.labels, h.spec)
}

// load reads files as validate would.
func load(files ...File) (*inventory.Inventory, error) {
	fsys := make(fstest.MapFS, len(files))
	for _, file := range files {
		fsys[file.Path] = &fstest.MapFile{Data: file.Data}
	}
	return inventory.Load(fsys)
}

// hostProblem is an error that validate would find in a converted host.
type hostProblem struct {
	host    *host
	message string
}

const checkedFile = "converted.yaml"

var placeInChecked = regexp.MustCompile(` at ` + regexp.QuoteMeta(checkedFile) + `:\d+`)

// marshalChecked joins the hosts' documents, and says what the inventory would make of them.
func marshalChecked(hosts []*host) ([]byte, []hostProblem, error) {
	var text []byte
	firstLines := make([]int, len(hosts))
	line := 1
	for i, h := range hosts {
		document, err := h.marshal()
		if err != nil {
			return nil, nil, err
		}
		if i > 0 {
			document = append([]byte("---\n"), document...)
		}
		text = append(text, document...)
		firstLines[i] = line
		line += bytes.Count(document, []byte("\n"))
	}
	loaded, err := load(File{Path: checkedFile, Data: text})
	if err != nil {
		return nil, nil, err
	}
	var problems []hostProblem
	for _, p := range loaded.Problems {
		if p.Severity == inventory.Error {
			h := hosts[max(sort.SearchInts(firstLines, p.Line+1)-1, 0)]
			problems = append(problems, hostProblem{h, toCorrect(p)})
		}
	}
	return text, problems, nil
}

const correctFirst = "correct before use: "

func toCorrect(p inventory.Problem) string {
	return correctFirst + strings.TrimSuffix(placeInChecked.ReplaceAllString(p.Message, ""), ": also declared")
}
