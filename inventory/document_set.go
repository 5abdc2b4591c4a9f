package inventory

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// documentSet is what an estimate knows of the documents that a kustomization works on.
type documentSet struct {
	count int
	// largest holds, for each key, the most that a value under it can weigh, at any depth of any
	// document. The empty key stands for a whole document.
	largest     map[string]int
	longestList int
	// references counts the uses of variables.
	references int
}

func newDocumentSet() *documentSet { return &documentSet{largest: map[string]int{}, longestList: 1} }

// add takes in a document, and returns its size.
func (d *documentSet) add(root *yaml.Node) int {
	d.count++
	size := d.measure(root)
	d.atLeast("", size)
	return size
}

func (d *documentSet) join(other *documentSet) {
	d.count += other.count
	d.references += other.references
	d.longestList = max(d.longestList, other.longestList)
	for key, size := range other.largest {
		d.atLeast(key, size)
	}
}

func (d *documentSet) atLeast(key string, size int) { d.largest[key] = max(d.largest[key], size) }

// measure returns the size of a value that stands alone, and notes the fields in it.
func (d *documentSet) measure(node *yaml.Node) int {
	return d.walk(node, func(key string, _ *yaml.Node, size int) { d.atLeast(key, size) })
}

// merge is measure for a patch, whose mappings and lists add to those that are there.
func (d *documentSet) merge(patch *yaml.Node) int {
	size := d.walk(patch, func(key string, value *yaml.Node, size int) {
		if value.Kind != yaml.ScalarNode {
			size += d.largest[key]
		}
		d.atLeast(key, size)
	})
	d.largest[""] += size
	return size
}

func (d *documentSet) walk(node *yaml.Node, field func(key string, value *yaml.Node, size int)) int {
	if node == nil {
		return 0
	}
	d.references += strings.Count(node.Value, "$(")
	total := yamldoc.Weight(node)
	for key, value := range yamldoc.Entries(node) {
		size := d.walk(value, field)
		field(key.Value, value, size)
		total += yamldoc.Weight(key) + size
	}
	if node.Kind == yaml.SequenceNode {
		d.longestList = max(d.longestList, len(node.Content))
		for _, item := range node.Content {
			total += d.walk(item, field)
		}
	}
	return total
}

// listStep matches the ways in which patches and replacements choose items of a list.
var listStep = regexp.MustCompile(`^(\d+|-|\*|\[.*\])$`)

// sizeAt takes an item of a list to be as large as the list.
func (d *documentSet) sizeAt(keys []string) int {
	for _, key := range slices.Backward(keys) {
		if !listStep.MatchString(key) {
			return d.largest[key]
		}
	}
	return d.largest[""]
}

// repeated is the size of a value that is written to every place that wildcards choose.
func (d *documentSet) repeated(size int, keys []string) int {
	for _, key := range keys {
		if key == "*" {
			size = min(size*d.longestList, maxRenderedSize+1)
		}
	}
	return size
}

// write notes a value that takes the place of the one at keys.
func (d *documentSet) write(keys []string, size int) {
	if len(keys) == 0 {
		d.atLeast("", size)
		return
	}
	last := len(keys) - 1
	d.extend(keys[:last], size)
	d.atLeast(keys[last], size)
}

// extend notes a value that is added to the one at keys, and so to all that are around it.
func (d *documentSet) extend(keys []string, size int) {
	d.largest[""] += size
	for _, key := range keys {
		d.largest[key] += size
	}
}
