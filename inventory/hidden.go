package inventory

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// hiddenFiles finds the files, named with a dot, by which Flux and Argo CD are steered.
type hiddenFiles struct {
	tree  *tree
	byDir map[string]hiddenIn
}

// hiddenIn is what holds for the files of one directory.
type hiddenIn struct {
	// ignored has the patterns of each .sourceignore from the top down.
	ignored   []gitignore.Pattern
	overrides bool
}

const argoOverrides = ".argocd-source.yaml"

func (h *hiddenFiles) in(dir string) hiddenIn {
	found, known := h.byDir[dir]
	if known {
		return found
	}
	var domain []string
	if dir != "." {
		domain, found.ignored = strings.Split(dir, "/"), slices.Clip(h.in(path.Dir(dir)).ignored)
	}
	if name, mode, err := h.tree.follow(dir, ".sourceignore"); err == nil && mode.IsRegular() {
		data, _ := h.tree.read(name) // it leads only to warnings
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
				found.ignored = append(found.ignored, gitignore.ParsePattern(line, domain))
			}
		}
	}
	_, _, err := h.tree.follow(dir, argoOverrides)
	found.overrides = err == nil
	h.byDir[dir] = found
	return found
}

// about returns the warnings for a file of hosts. A tool starts at entry, which is that file or its kustomization.
func (h *hiddenFiles) about(file, entry string) (problems []Problem) {
	if ignored := h.in(path.Dir(file)).ignored; len(ignored) > 0 && gitignore.NewMatcher(ignored).Match(strings.Split(file, "/"), false) {
		problems = append(problems, Problem{file, 1, Warning, "a .sourceignore hides this file from Flux" + stillRead})
	}
	if dir := path.Dir(entry); h.in(dir).overrides {
		problems = append(problems, Problem{path.Join(dir, argoOverrides), 1, Warning, "Argo CD's overrides are not acted on"})
	}
	return problems
}
