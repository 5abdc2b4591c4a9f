package inventory

import (
	"fmt"
	"path"
	"strings"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// Each count stands for a few minutes of kustomize's time.
const (
	// maxSearches counts each document that a patch or a replacement looks at.
	maxSearches = 5_000_000
	// maxChanges counts each document that a patch is applied to.
	maxChanges = 500_000
	// maxValueSize bounds one patch, and one value that is copied. Kubernetes stores no larger object.
	maxValueSize    = 2 << 20
	maxRenderedSize = yamldoc.MaxSize
)

// estimate adds up what a build will cost, in the order in which kustomize works. A build cannot be
// stopped once it has started, and thirty patches that each copy a field into itself fill the memory.
type estimate struct {
	stage *stage
	// perBuild is the most documents that kustomize will hold at once.
	perBuild int
	// open holds the directories that are being estimated. kustomize itself reports a cycle.
	open map[string]bool

	searches, changes, size int
	// vars holds the kustomizations that define any. kustomize expands them last.
	vars []*kustomization
	// file and line are those of what is being counted.
	file  string
	line  int
	fault *Problem
}

// checkCost returns the first limit that rendering dir would pass.
func (s *stage) checkCost(dir string, perBuild int) *Problem {
	e := &estimate{stage: s, perBuild: perBuild, open: map[string]bool{}}
	all := newDocumentSet()
	e.kustomization(s.byDir[dir], all)
	e.variables(all)
	return e.fault
}

func (e *estimate) at(k *kustomization, key string) {
	e.file, e.line = k.file, yamldoc.Line(k.root, key)
}

func (e *estimate) refuse(format string, args ...any) {
	if e.fault == nil {
		e.fault = &Problem{e.file, e.line, Error, fmt.Sprintf(format, args...)}
	}
}

func (e *estimate) search(documents int) {
	if e.searches += max(documents, 1); e.searches > maxSearches {
		e.refuse("its patches and replacements could look at more than %d documents in all; split it, or use Profiles", maxSearches)
	}
}

func (e *estimate) change(documents int) {
	if e.changes += documents; e.changes > maxChanges {
		e.refuse("its patches could be applied more than %d times in all; split it, or use Profiles", maxChanges)
	}
}

// grow counts a value that is added in some places. One that reaches none is still read.
func (e *estimate) grow(size, places int) {
	if e.size += size * max(places, 1); e.size > maxRenderedSize {
		e.refuse("it could render more than %d MiB; split it, or use Profiles", maxRenderedSize>>20)
	}
}

// kustomization adds what k renders to set, which only a component finds filled.
func (e *estimate) kustomization(k *kustomization, set *documentSet) {
	if e.open[k.dir] || e.fault != nil {
		return
	}
	e.open[k.dir] = true
	defer delete(e.open, k.dir)

	e.resources(k, set)
	for _, base := range k.bases {
		e.base(k, e.stage.byDir[base.real], set)
	}
	e.at(k, "patchesStrategicMerge")
	for _, patch := range k.spec.PatchesStrategicMerge { //nolint:staticcheck // deprecated, but in use
		e.patch(k, asPatch(patch), set)
	}
	e.at(k, "patches")
	for _, patch := range k.spec.Patches {
		e.patch(k, patch, set)
	}
	for _, key := range []string{"namespace", "namePrefix", "nameSuffix", "labels", "commonLabels", "commonAnnotations"} {
		if value := yamldoc.Find(k.root, key); value != nil {
			e.at(k, key)
			e.search(set.count)
			e.grow(set.merge(value, group{}), set.count)
		}
	}
	set.census.addCommon(&k.spec, set.count)
	e.at(k, "patchesJson6902")
	for _, patch := range k.spec.PatchesJson6902 { //nolint:staticcheck // deprecated, but in use
		e.patch(k, patch, set)
	}
	e.at(k, "replacements")
	for _, field := range k.spec.Replacements {
		for _, replacement := range e.replacementsOf(k, field) {
			e.replacement(replacement, set)
		}
	}
	if len(k.spec.Vars) > 0 { //nolint:staticcheck // deprecated, but in use
		e.vars = append(e.vars, k)
	}
}

// variables takes every $(NAME) to stand for the largest of them.
func (e *estimate) variables(all *documentSet) {
	largest := 0
	for _, k := range e.vars {
		for _, variable := range k.spec.Vars { //nolint:staticcheck // deprecated, but in use
			if size := all.sizeAt(fieldKeys(variable.FieldRef.FieldPath), group{}); size > largest {
				e.at(k, "vars")
				largest = size
			}
		}
	}
	e.grow(largest, all.references)
}

func (e *estimate) resources(k *kustomization, set *documentSet) {
	e.at(k, "resources")
	e.grow(len(k.text), 1)
	for _, in := range k.files {
		file := e.stage.files[rooted(in.asked)]
		if in.role == asData {
			e.grow(len(file.data), 1)
		}
		for i := file.from; i < file.to && e.fault == nil; i++ {
			e.grow(set.add(e.stage.sources[i].root), 1)
		}
	}
	for _, generator := range k.generators() {
		sizes := map[string]int{}
		for _, source := range generator.FileSources {
			key, name := splitFileSource(source)
			sizes[key] += len(e.read(k, name))
		}
		pairs := generator.LiteralSources
		for _, name := range generator.EnvSources {
			pairs = append(strings.Split(string(e.read(k, name)), "\n"), pairs...)
		}
		for _, pair := range pairs {
			key, value, _ := strings.Cut(pair, "=")
			sizes[key] += len(value)
		}
		set.generate(sizes)
	}
}

// base lets a component work on the documents of its user. Any other base has only its own.
func (e *estimate) base(user, base *kustomization, set *documentSet) {
	if base.component() {
		e.kustomization(base, set)
		return
	}
	own := newDocumentSet()
	e.kustomization(base, own)
	e.at(user, "resources")
	e.search(own.count)
	set.join(own)
}

// read returns nothing for a file that is not staged, on which kustomize will fail.
func (e *estimate) read(k *kustomization, name string) []byte {
	if e.fault != nil {
		return nil
	}
	data, _ := e.stage.ReadFile(rooted(path.Join(k.dir, name)))
	return data
}
