package inventory

import "regexp"

// listStep matches the ways in which patches and replacements choose items of a list.
var listStep = regexp.MustCompile(`^(\d+|-|\*|\[.*\])$`)

// growth is what edits have added to a field, and to those below it. Paths and groups are kept
// apart: otherwise an edit that is made once for each host would seem to feed on its own result.
type growth struct {
	added tally
	// replaced is the part of added that came as whole values, and so could be in any field below.
	replaced tally
	// fields has no entries for the items of a list: they share the list's.
	fields map[string]*growth
}

func (g *growth) field(key string) *growth {
	if g.fields == nil {
		g.fields = map[string]*growth{}
	}
	if g.fields[key] == nil {
		g.fields[key] = &growth{}
	}
	return g.fields[key]
}

// at is the most that the value at keys has gained in a document of the group.
func (g *growth) at(keys []string, in group) int {
	size := 0
	for _, key := range keys {
		if !listStep.MatchString(key) {
			size += g.replaced.seenBy(in)
			g = g.field(key)
		}
	}
	return size + g.added.seenBy(in)
}

// extend adds to the value at keys, and so to all that are around it. It returns that value's growth.
func (g *growth) extend(keys []string, in group, size int) *growth {
	g.added.add(in, size)
	for _, key := range keys {
		if !listStep.MatchString(key) {
			g = g.field(key)
			g.added.add(in, size)
		}
	}
	return g
}

// join takes in the growth of other documents.
func (g *growth) join(other *growth) {
	g.added.join(other.added)
	g.replaced.join(other.replaced)
	for key, field := range other.fields {
		g.field(key).join(field)
	}
}

// tally holds a size for each group.
type tally struct {
	sizes map[group]int
	// most holds the largest size among the groups of each field.
	most map[string]int
}

func (t *tally) add(in group, size int) { t.atLeast(in, t.sizes[in]+size) }

func (t *tally) atLeast(in group, size int) {
	if t.sizes == nil {
		t.sizes, t.most = map[group]int{}, map[string]int{}
	}
	t.sizes[in] = max(t.sizes[in], size)
	t.most[in.field] = max(t.most[in.field], size)
}

func (t *tally) join(other tally) {
	for in, size := range other.sizes {
		t.atLeast(in, size)
	}
}

// seenBy takes a document to be in one group of each field: its own, or else the largest.
func (t *tally) seenBy(in group) int {
	size := t.sizes[in]
	for field, most := range t.most {
		if field != in.field {
			size += most
		}
	}
	return size
}
