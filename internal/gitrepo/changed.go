package gitrepo

import (
	"cmp"
	"path"
	"slices"
)

// ChangedFiles lists, directory by directory, the files, links and submodules whose content or mode
// differs. It follows no link, and gives up once it has more than limit. A nil tree is an empty one.
func ChangedFiles(before, after *Tree, limit int) []string {
	empty := &Tree{}
	before, after = cmp.Or(before, empty), cmp.Or(after, empty)
	var changed []string
	var compare func(was, is entry, name string)
	compare = func(was, is entry, name string) {
		if !was.isDirOrAbsent() || !is.isDirOrAbsent() {
			changed = append(changed, name)
		}
		olds, news := before.dirs[dirID(was)], after.dirs[dirID(is)]
		for _, child := range namesIn(olds, news) {
			if len(changed) > limit {
				return
			}
			if was, is := olds.find(child), news.find(child); was != is {
				compare(was, is, path.Join(name, child))
			}
		}
	}
	compare(before.top(), after.top(), ".")
	return changed
}

// namesIn returns, sorted, each name that any of the directories has.
func namesIn(dirs ...listing) []string {
	var names []string
	for _, dir := range dirs {
		for _, e := range dir {
			names = append(names, e.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
