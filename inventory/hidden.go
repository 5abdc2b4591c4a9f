package inventory

import (
	"path"

	"github.com/metalsync/metalsync/internal/ignorefile"
)

// hiddenFiles finds the files, named with a dot, by which Flux and Argo CD are steered.
type hiddenFiles struct {
	tree  *tree
	byDir map[string]hiddenIn
}

// hiddenIn is what holds for the files of one directory.
type hiddenIn struct {
	// ignored has the patterns of each .sourceignore from the top down.
	ignored   ignorefile.Rules
	overrides bool
}

const argoOverrides = ".argocd-source.yaml"

func (h *hiddenFiles) in(dir string) hiddenIn {
	found, known := h.byDir[dir]
	if known {
		return found
	}
	if dir != "." {
		found.ignored = h.in(path.Dir(dir)).ignored
	}
	if name, mode, err := h.tree.follow(dir, ".sourceignore"); err == nil && mode.IsRegular() {
		data, _ := h.tree.read(name) // it leads only to warnings
		found.ignored = found.ignored.With(dir, string(data))
	}
	_, _, err := h.tree.follow(dir, argoOverrides)
	found.overrides = err == nil
	h.byDir[dir] = found
	return found
}

// about returns the warnings for a file of hosts. A tool starts at entry, which is that file or its kustomization.
func (h *hiddenFiles) about(file, entry string) (problems []Problem) {
	if h.in(path.Dir(file)).ignored.Ignore(file) {
		problems = append(problems, Problem{file, 1, Warning, "a .sourceignore hides this file from Flux" + stillRead})
	}
	if dir := path.Dir(entry); h.in(dir).overrides {
		problems = append(problems, Problem{path.Join(dir, argoOverrides), 1, Warning, "Argo CD's overrides are not acted on"})
	}
	return problems
}
