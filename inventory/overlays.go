package inventory

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/metalsync/metalsync/internal/kustomize"
)

// overlays is every kustomization in and under the paths that are loaded.
type overlays struct {
	tree  *tree
	byDir map[string]*kustomization
	// used holds the files and directories that some kustomization names.
	used map[string]bool
	// configures holds the directories that configure a generator or a transformer.
	configures map[string]bool
}

func findOverlays(t *tree) *overlays {
	o := &overlays{tree: t, byDir: map[string]*kustomization{}, used: map[string]bool{}, configures: map[string]bool{}}
	for _, dir := range t.kustomizations {
		o.scan(dir)
	}
	return o
}

func (o *overlays) scan(dir string) {
	if o.byDir[dir] != nil {
		return
	}
	k := &kustomization{dir: dir, file: path.Join(dir, kustomizationNames[0])}
	o.byDir[dir] = k
	k.read(o.tree)
	for _, file := range k.files {
		o.used[file.real] = true
	}
	for _, dir := range k.builtinDirs {
		o.used[dir.real], o.configures[dir.real] = true, true
	}
	for _, base := range k.bases {
		o.used[base.real] = true
		o.scan(base.real)
	}
}

// closure returns a kustomization and all that it builds on.
func (o *overlays) closure(dir string) []*kustomization {
	all, seen := []*kustomization{o.byDir[dir]}, map[string]bool{dir: true}
	for i := 0; i < len(all); i++ {
		for _, base := range all[i].bases {
			if !seen[base.real] {
				seen[base.real] = true
				all = append(all, o.byDir[base.real])
			}
		}
	}
	return all
}

// jobs renders the kustomizations that are not part of another.
func (o *overlays) jobs(runner *kustomize.Runner) []job {
	var jobs []job
	covered := map[string]bool{}
	start := func(dir string) {
		all := o.closure(dir)
		for _, k := range all {
			covered[k.dir] = true
		}
		jobs = append(jobs, job{key: cacheKey{dir, o.hash(all)}, run: func() *declarations { return render(runner, o.tree, all) }})
	}
	for _, dir := range o.tree.kustomizations {
		if !o.used[dir] && !o.byDir[dir].component() {
			start(dir)
		}
	}
	// What is left is in a cycle, which must be reported rather than read as empty.
	for _, dir := range o.tree.kustomizations {
		if !covered[dir] && !o.configures[dir] && !o.byDir[dir].component() {
			start(dir)
		}
	}
	return jobs
}

// hash covers everything that a rendering reads.
func (o *overlays) hash(all []*kustomization) string {
	sum := sha256.New()
	for _, k := range all {
		if k.fault != nil {
			return ""
		}
		fmt.Fprintf(sum, "%q %q %v\n", k.file, k.text, k.bases)
		for _, file := range k.files {
			hash := o.tree.hash(file.real)
			if hash == "" {
				return ""
			}
			fmt.Fprintf(sum, "%q %q\n", file.real, hash)
		}
	}
	return string(sum.Sum(nil))
}

// unlessLeftOut drops a file that lies under a kustomization which does not list it, as kustomize does.
func (o *overlays) unlessLeftOut(name string, declared *declarations) *declarations {
	if len(o.byDir) == 0 {
		return declared
	}
	dir := path.Dir(name)
	for o.byDir[dir] == nil && dir != "." {
		dir = path.Dir(dir)
	}
	k := o.byDir[dir]
	if k == nil {
		return declared
	}
	ours := len(declared.hosts)+len(declared.profiles)+len(declared.firmware)+len(declared.grants)+len(declared.templates)+len(declared.promotions) > 0 ||
		slices.Contains(declared.unparsed, UnparsedFile{Path: name, Ours: true})
	switch {
	case !ours:
		return &declarations{appliers: declared.appliers} // the first of them is applied by hand
	case k.fault != nil: // it may well list the file
		return unparsed(UnparsedFile{Path: name, Ours: true}, 1, "not read, because "+k.file+" cannot be rendered")
	}
	return &declarations{problems: []Problem{{name, 1, Warning, "not acted on, because " + k.file + " does not list this file"}}}
}
