package inventory

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
)

// above yields the directories that hold a file, from the nearest to ".".
func above(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != "." && name != "/" {
			if name = path.Dir(name); !yield(name) {
				return
			}
		}
	}
}

func (p Problem) place() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// appliers are listed under each directory to which their path may lead.
type appliers map[string][]*applier

func indexAppliers(all []*applier) appliers {
	byDir := appliers{}
	for _, a := range all {
		for _, dir := range a.dirs {
			byDir[dir] = append(byDir[dir], a)
		}
	}
	return byDir
}

// over yields those whose path holds a file or the kustomization that renders it, and whether
// they apply the file.
func (byDir appliers) over(file, renderedBy string) iter.Seq2[*applier, bool] {
	return func(yield func(*applier, bool) bool) {
		for _, name := range []string{file, renderedBy} {
			if name == "" || len(byDir) == 0 {
				return
			}
			for dir := range above(name) {
				for _, a := range byDir[dir] {
					// A kustomization lists its own files, so that no filter is asked.
					applies := !a.amends && (a.leavesOut == nil || renderedBy != "" || !a.leavesOut(strings.TrimPrefix(name, dir+"/")))
					if !yield(a, applies) {
						return
					}
				}
			}
		}
	}
}

// filler names what would replace any of these forms in a file, or is empty.
func (byDir appliers) filler(file, renderedBy string, forms syntax) string {
	if forms == 0 {
		return ""
	}
	for a := range byDir.over(file, renderedBy) {
		if a.fills&forms != 0 {
			return a.filler
		}
	}
	return ""
}

// compareWithAppliers warns where the cluster's BareMetalHosts may not be those that were read.
// A host that is taken over is meant to be out of the cluster.
func (res *resolver) compareWithAppliers(all *declarations, hidden *hiddenFiles) {
	concerned := map[*applier]bool{}
	var unapplied []*layer
	var anyApplied, anyFiltered bool
	for i, layers := range res.layers {
		l := layers[len(layers)-1]
		if !l.isMetal3Host() {
			continue
		}
		applied := false
		for a, applies := range res.appliers.over(l.file, l.renderedBy) {
			applied, anyFiltered = applied || applies, anyFiltered || a.leavesOut != nil
			if applies && a.namespace != nil && l.namespace == "" {
				res.report(*a.namespace)
			}
			concerned[a] = concerned[a] || applies || a.amends
		}
		if anyApplied = anyApplied || applied; res.Stable[i].Spec.TakeOver {
			continue
		}
		if !applied {
			unapplied = append(unapplied, l)
		}
		for _, problem := range hidden.about(l.file, cmp.Or(l.renderedBy, l.file)) {
			res.report(problem)
		}
	}
	if anyApplied || anyFiltered {
		for _, l := range unapplied {
			res.report(Problem{l.file, 1, Warning, "Flux or Argo CD seems not to apply this file, by its path, recurse, include or exclude" + stillRead})
		}
	}
	res.reportAppliers(all, concerned)
}

const stillRead = "; its hosts are read all the same, unless you move it out of git.path"

func (res *resolver) reportAppliers(all *declarations, concerned map[*applier]bool) {
	for _, file := range res.Unparsed {
		for a := range res.appliers.over(file.Path, "") {
			concerned[a] = concerned[a] || a.helm && file.Ours
		}
	}
	matters := func(a *applier) bool { return concerned[a] || a.aboutHosts }
	// With no host at all, any chart may be where they are, and one word is enough.
	if first := slices.IndexFunc(all.appliers, func(a *applier) bool { return a.helm }); first >= 0 && len(res.Stable) == 0 && !slices.ContainsFunc(all.appliers, matters) {
		concerned[all.appliers[first]] = true
	}
	for _, a := range all.appliers {
		if !matters(a) {
			continue
		}
		for _, note := range a.notes {
			if len(res.Stable) == 0 {
				note.Message = "no host was found: " + note.Message
			}
			res.report(note)
		}
	}
}
