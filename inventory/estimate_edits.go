package inventory

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/utils"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

func (e *estimate) patch(k *kustomization, patch types.Patch, set *documentSet) {
	if e.fault != nil {
		return
	}
	text := []byte(patch.Patch)
	if patch.Path != "" {
		text = e.read(k, patch.Path)
	}
	roots, _ := yamldoc.Parse(text) // it was checked when it was staged
	targets := set.selected(patch.Target)
	for _, root := range roots {
		if patch.Target == nil {
			targets.group = named(yamldoc.Scalar(root, "metadata", "name"))
		}
		size := set.merge(root, targets.group)
		if size > maxValueSize {
			e.refuse("a patch is larger than %d MiB", maxValueSize>>20)
		}
		e.grow(size, targets.count)
		e.change(targets.count)
		e.search(set.count)
		if root.Kind == yaml.SequenceNode {
			e.operations(root.Content, targets, set)
			continue
		}
		set.census.addLabelsAndAnnotations(root, targets.count)
		if options := patch.Options; options != nil && (options.AllowNameChange || options.AllowKindChange) {
			set.census.addIdentity(root, targets.count)
		}
		if patch.Target != nil {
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
func (e *estimate) operations(operations []*yaml.Node, targets selection, set *documentSet) {
	for _, operation := range operations {
		if e.fault != nil {
			return
		}
		switch yamldoc.Scalar(operation, "op") {
		case "copy", "move":
			size := e.copied(set.sizeAt(pointerKeys(operation, "from"), targets.group))
			e.grow(size, targets.count)
			set.write(pointerKeys(operation, "path"), targets, size)
		case "add", "replace":
			set.write(pointerKeys(operation, "path"), targets, set.measure(yamldoc.Find(operation, "value")))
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
		size = e.copied(set.sizeAt(fieldKeys(r.Source.FieldPath), named(r.Source.Name)))
	}
	e.search(set.count)
	for _, target := range r.Targets {
		if target == nil || e.fault != nil {
			continue
		}
		targets := set.selected(target.Select)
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
			e.grow(added, targets.count)
			if target.Options != nil && target.Options.Delimiter != "" {
				set.extend(keys, targets, added)
			} else {
				set.write(keys, targets, added)
			}
		}
	}
}
