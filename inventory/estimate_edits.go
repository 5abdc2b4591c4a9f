package inventory

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/utils"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var literalName = regexp.MustCompile(`^[\w.-]+$`)

// selected is how many documents a selector may choose. A name is taken to mean one.
func selected(selector *types.Selector, set *documentSet) int {
	if selector == nil || literalName.MatchString(selector.Name) {
		return 1
	}
	return set.count
}

func (e *estimate) patch(k *kustomization, patch types.Patch, set *documentSet) {
	if e.fault != nil {
		return
	}
	text := []byte(patch.Patch)
	if patch.Path != "" {
		text = e.read(k, patch.Path)
	}
	roots, _ := yamldoc.Parse(text) // it was checked when it was staged
	targets := selected(patch.Target, set)
	for _, root := range roots {
		size := set.merge(root)
		if size > maxValueSize {
			e.refuse("a patch is larger than %d MiB", maxValueSize>>20)
		}
		e.grow(size, targets)
		e.change(targets)
		e.search(set.count)
		if root.Kind == yaml.SequenceNode {
			e.operations(root.Content, targets, set)
		} else if patch.Target != nil {
			// After such a patch, kustomize compares every document of the build with every other.
			e.search(set.count * (min(set.count, e.perBuild) / batchSize))
		}
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// pointerKeys splits the JSON pointer that an operation gives under key.
func pointerKeys(operation *yaml.Node, key string) []string {
	keys := strings.Split(yamldoc.Scalar(operation, key), "/")[1:]
	for i := range keys {
		keys[i] = pointerEscapes.Replace(keys[i])
	}
	return keys
}

// operations follows a JSON patch.
func (e *estimate) operations(operations []*yaml.Node, targets int, set *documentSet) {
	for _, operation := range operations {
		if e.fault != nil {
			return
		}
		switch yamldoc.Scalar(operation, "op") {
		case "copy", "move":
			size := e.copied(set.sizeAt(pointerKeys(operation, "from")))
			e.grow(size, targets)
			set.write(pointerKeys(operation, "path"), size)
		case "add", "replace":
			set.write(pointerKeys(operation, "path"), set.measure(yamldoc.Find(operation, "value")))
		}
	}
}

func (e *estimate) copied(size int) int {
	if size > maxValueSize {
		e.refuse("a value that it copies could be larger than %d MiB; look for copies of a field into itself", maxValueSize>>20)
	}
	return size
}

// replacementsOf reads a file as kustomize does, and leaves a malformed one for it to report.
func (e *estimate) replacementsOf(k *kustomization, field types.ReplacementField) []types.Replacement {
	if field.Path == "" {
		return []types.Replacement{field.Replacement}
	}
	data := e.read(k, field.Path)
	e.grow(len(data), 1)
	var list []types.Replacement
	if sigsyaml.Unmarshal(data, &list) == nil {
		return list
	}
	var one types.Replacement
	if sigsyaml.Unmarshal(data, &one) == nil {
		return []types.Replacement{one}
	}
	return nil
}

func fieldKeys(fieldPath string) []string {
	return utils.SmarterPathSplitter(cmp.Or(fieldPath, types.DefaultReplacementFieldPath), ".")
}

func (e *estimate) replacement(r types.Replacement, set *documentSet) {
	var size int
	switch {
	case r.SourceValue != nil:
		size = len(*r.SourceValue)
	case r.Source != nil:
		size = e.copied(set.sizeAt(fieldKeys(r.Source.FieldPath)))
	}
	e.search(set.count)
	for _, target := range r.Targets {
		if target == nil {
			continue
		}
		fieldPaths := target.FieldPaths
		if len(fieldPaths) == 0 {
			fieldPaths = []string{types.DefaultReplacementFieldPath}
		}
		for _, fieldPath := range fieldPaths {
			if e.fault != nil {
				return
			}
			keys := fieldKeys(fieldPath)
			added := set.repeated(size, keys)
			e.search(set.count)
			e.grow(added, selected(target.Select, set))
			if target.Options != nil && target.Options.Delimiter != "" {
				set.extend(keys, added)
			} else {
				set.write(keys, added)
			}
		}
	}
}
