package inventory

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// documentSet is what an estimate knows of the documents that a kustomization works on.
type documentSet struct {
	count  int
	census census
	// largest holds, for each key, the most that a value under it weighs as it is written, at any
	// depth of any document. The empty key stands for a whole document.
	largest     map[string]int
	growth      growth
	longestList int
	// references counts the uses of variables.
	references int
}

func newDocumentSet() *documentSet {
	return &documentSet{census: newCensus(), largest: map[string]int{}, longestList: 1}
}

// add takes in a document, and returns its size.
func (d *documentSet) add(root *yaml.Node) int {
	d.count++
	d.census.addIdentity(root, 1)
	d.census.addLabelsAndAnnotations(root, 1)
	size := d.measure(root)
	d.atLeast("", size)
	return size
}

func (d *documentSet) join(other *documentSet) {
	d.count += other.count
	d.census.join(other.census)
	d.growth.join(&other.growth)
	d.references += other.references
	d.longestList = max(d.longestList, other.longestList)
	for key, size := range other.largest {
		d.atLeast(key, size)
	}
}

func (d *documentSet) atLeast(key string, size int) { d.largest[key] = max(d.largest[key], size) }

// measure returns the size of a value that stands alone, and notes the fields in it.
func (d *documentSet) measure(node *yaml.Node) int { return d.walk(node, nil, group{}) }

// merge is measure for a patch, whose mappings and lists add to those that are there.
func (d *documentSet) merge(patch *yaml.Node, in group) int {
	size := d.walk(patch, &d.growth, in)
	d.growth.added.add(in, size)
	return size
}

// walk also notes the mappings and lists below node in grown, unless that is nil.
func (d *documentSet) walk(node *yaml.Node, grown *growth, in group) int {
	if node == nil {
		return 0
	}
	d.references += strings.Count(node.Value, "$(")
	total := yamldoc.Weight(node)
	for key, value := range yamldoc.Entries(node) {
		var field *growth
		if grown != nil && value.Kind != yaml.ScalarNode {
			field = grown.field(key.Value)
		}
		size := d.walk(value, field, in)
		if field != nil {
			field.added.add(in, size)
		}
		d.atLeast(key.Value, size)
		total += yamldoc.Weight(key) + size
	}
	if node.Kind == yaml.SequenceNode {
		d.longestList = max(d.longestList, len(node.Content))
		for _, item := range node.Content {
			total += d.walk(item, grown, in)
		}
	}
	return total
}

// sizeAt takes an item of a list to be as large as the list.
func (d *documentSet) sizeAt(keys []string, in group) int {
	grown := d.growth.at(keys, in)
	for _, key := range slices.Backward(keys) {
		if !listStep.MatchString(key) {
			return d.largest[key] + grown
		}
	}
	return d.largest[""] + grown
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
func (d *documentSet) write(keys []string, to selection, size int) {
	d.census.overwrite(keys, to.count)
	last := len(keys) - 1
	if last >= 0 && listStep.MatchString(keys[last]) {
		d.growth.extend(keys, to.group, size).replaced.add(to.group, size)
		return
	}
	gain := max(size-d.sizeAt(keys, to.group), 0)
	field := &d.growth
	if last >= 0 {
		// The field may be new to the document, so those around it gain the whole value.
		field = d.growth.extend(keys[:last], to.group, size).field(keys[last])
	}
	field.added.add(to.group, gain)
	field.replaced.add(to.group, gain)
}

// extend notes text that is added to the value at keys.
func (d *documentSet) extend(keys []string, to selection, size int) {
	d.census.overwrite(keys, to.count)
	d.growth.extend(keys, to.group, size)
}

// generate takes in a ConfigMap or Secret, given the size of each of its values. Any selector may choose it.
func (d *documentSet) generate(sizes map[string]int) {
	d.count++
	d.census.overwrite(nil, 1)
	total := 0
	for key, size := range sizes {
		d.atLeast(key, size)
		total += size
	}
	d.atLeast("data", total)
	d.atLeast("", total)
}
