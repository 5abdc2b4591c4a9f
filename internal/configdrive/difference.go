package configdrive

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// Difference is how a change alters one file on the drives of some hosts. Secrets are masked.
type Difference struct {
	Part
	// Hosts is in the order of the change's. Lines is the first one's, in the form of diff -u. It is
	// nil for the hosts that were not compared, because the change is too large.
	Hosts, Lines []string
	// Example is set if the other hosts have the same edit around values of their own.
	Example bool
}

// maxWork bounds the bytes that one change's drives are rendered to, and the pairs of lines that are compared.
const maxWork = 64 << 20

// Change is one host before and after. Before is nil for a new one.
type Change struct{ Before, After *inventory.Host }

// Differences groups what templates and networks would give otherwise. The most hosts come first.
func Differences(changes []Change) []Difference {
	c := comparison{byKey: map[string]*Difference{}}
	for _, change := range changes {
		if before := change.Before; before != nil && (len(before.Errors) > 0 || !hasDrive(before)) {
			change.Before = nil
		}
		if len(change.After.Errors) == 0 && hasDrive(change.After) {
			for _, part := range Parts {
				c.add(change, part)
			}
		}
	}
	slices.SortStableFunc(c.groups, func(a, b *Difference) int { return cmp.Compare(len(b.Hosts), len(a.Hosts)) })
	var differences []Difference
	for _, d := range c.groups {
		differences = append(differences, *d)
	}
	return differences
}

func hasDrive(host *inventory.Host) bool {
	return !host.Spec.State.Ends() && host.Spec.State != inventory.Pooled
}

type comparison struct {
	byKey  map[string]*Difference
	groups []*Difference
	work   int
}

func (c *comparison) add(change Change, part Part) {
	if digestOf(change.Before, part) == digestOf(change.After, part) {
		return
	}
	// A known edit is not rendered again, so one template of many hosts costs one rendering.
	edit := change.edit(part)
	group := c.byKey[edit]
	if group != nil {
		group.Example = group.Lines != nil
	} else if group = c.compare(change, part); group == nil {
		return
	} else if edit != "" {
		c.byKey[edit] = group
	}
	group.Hosts = append(group.Hosts, change.After.Name)
}

// compare returns the group whose changed lines are this host's, or nil if it has none.
func (c *comparison) compare(change Change, part Part) *Difference {
	var lines []string
	key := part.File + "\n"
	if c.work < maxWork {
		before, after := textOf(change.Before, part), textOf(change.After, part)
		if c.work += len(before) + len(after); before == after {
			return nil
		}
		var pairs int
		lines, pairs = unified(before, after)
		c.work += pairs
		key += strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line[0] != '+' && line[0] != '-' }), "\n")
	}
	group := c.byKey[key]
	if group == nil {
		group = &Difference{Part: part, Lines: lines}
		c.byKey[key], c.groups = group, append(c.groups, group)
	}
	group.Example = group.Example || !slices.Equal(group.Lines, lines)
	return group
}

// digestOf is empty where a part comes from no template and no network. A whole secret shows nothing.
func digestOf(host *inventory.Host, part Part) string {
	if host == nil {
		return ""
	}
	if r := host.Rendering(part.Field); r != nil {
		return r.Digest
	}
	if n := host.Spec.DriveNetwork(); n != nil && part.Field == "networkData" {
		return n.Digest
	}
	return ""
}

func textOf(host *inventory.Host, part Part) string {
	if host == nil {
		return ""
	}
	only := *host
	only.Renderings = slices.DeleteFunc(slices.Clone(host.Renderings), func(r inventory.Rendering) bool { return r.Field != part.Field })
	// Loading has rendered it already.
	drive, _ := Masked(&only)
	return part.Text(drive)
}

// edit names what a change does to a host's part, apart from the values that it leaves alone. Each
// value that it changes is in the name, so that none can hide behind another host's. It is empty
// where only the lines can tell.
func (c Change) edit(part Part) string {
	shape := func(host *inventory.Host) string {
		if r := host.Rendering(part.Field); r != nil {
			return r.Template.Name + " " + r.Outline
		}
		return ""
	}
	switch {
	case c.Before == nil:
		return fmt.Sprintf("new %s %q", part.File, shape(c.After))
	case shape(c.After) == "", !reflect.DeepEqual(c.Before.Spec.Network, c.After.Spec.Network):
		return ""
	}
	return fmt.Sprintf("edit %s %q %q %q %q", part.File, shape(c.Before), shape(c.After), edited(c.Before.Spec.Vars, c.After.Spec.Vars), edited(c.Before.Labels, c.After.Labels))
}

// edited lists each key whose value differs, with both values.
func edited(before, after map[string]string) (edits [][3]string) {
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if before[key] != after[key] {
			edits = append(edits, [3]string{key, before[key], after[key]})
		}
	}
	return edits
}
