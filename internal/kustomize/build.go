package kustomize

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/metalsync/metalsync/internal/oneline"
)

// build runs in the child.
func build(r request) (answer reply) {
	defer func() {
		if recover() != nil {
			answer = reply{Failure: "it crashed on these files; look for a value of the wrong type"}
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // the input is the restriction
	resources, err := krusty.MakeKustomizer(options).Run(inputFS{filesys.MakeFsInMemory(), r.Input}, r.Input.Dir)
	if err != nil {
		return reply{Failure: Cause(err)}
	}
	for _, resource := range resources.Resources() {
		answer.Documents = append(answer.Documents, plain(resource.YNode(), &answer.Size))
	}
	if answer.Size > r.Room {
		answer.Documents = nil
	}
	return answer
}

// plain copies a tree without its comments and its pointers to anchors, and adds up its size.
func plain(node *yaml.Node, size *int) *yaml.Node {
	const perNode = 32 // so that millions of empty values count too
	*size += perNode + len(node.Value)
	copied := &yaml.Node{Kind: node.Kind, Tag: node.ShortTag(), Value: node.Value, Style: node.Style}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, plain(child, size))
	}
	return copied
}

// inputFS is the only file system that kustomize sees.
type inputFS struct {
	filesys.FileSystem // empty, for the methods that a build does not need
	Input
}

func (f inputFS) ReadFile(name string) ([]byte, error) {
	data, found := f.Files[path.Clean(name)]
	if !found {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

func (f inputFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Join("/", name)
	if dir, found := f.Dirs[name]; found {
		return filesys.ConfirmedDir(dir), "", nil
	}
	if _, found := f.Files[name]; found {
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}
	return "", "", fs.ErrNotExist
}

// wrapping matches the layers that kustomize wraps around a cause.
var wrapping = regexp.MustCompile(`(?s)^.*(with config: \x60.*\n\x60: |` +
	`recursed accumulation of (path|component) '[^']*': |must resolve to a file': |file does not exist': )`)

// Cause keeps the innermost cause of the library's error, up to where it starts to quote documents
// and literals, which may be secret.
func Cause(err error) string {
	message := wrapping.ReplaceAllString(err.Error(), "")
	if end := strings.IndexAny(message, "[{\"`\n"); end >= 0 {
		message = strings.TrimRight(message[:end], " .:") + `; "kustomize build" gives the details`
	}
	if message == "" {
		return "it gives no cause" // an empty failure would pass for a build without documents
	}
	return oneline.Escape(message)
}
