// Package symlink follows symbolic links as a checkout would, but never out of their tree. It is pure.
package symlink

import (
	"errors"
	"path"
	"strings"
)

// maxLinks is the limit of Linux.
const maxLinks = 40

// The ways in which a path can lead nowhere, besides those that a Lookup reports.
var (
	ErrOutside = errors.New("it leads out of the tree")
	ErrLoop    = errors.New("its links form a loop")
)

// Lookup finds a name in a directory, where "." is the directory itself. The target is empty
// unless the entry is a link.
type Lookup[Entry any] func(dir Entry, name string) (entry Entry, target string, err error)

// Follow takes the entries from the top of a tree down to a directory, and returns those down to
// where a path from there leads. None is a link. It may overwrite the slice that it is given.
func Follow[Entry any](trail []Entry, relative string, lookup Lookup[Entry]) ([]Entry, error) {
	if path.IsAbs(relative) {
		return nil, ErrOutside
	}
	links := 0
	for rest := strings.Split(relative, "/"); len(rest) > 0; {
		name, up := rest[0], rest[0] == ".."
		rest = rest[1:]
		if name == "" || up {
			name = "."
		}
		entry, target, err := lookup(trail[len(trail)-1], name)
		switch {
		case err != nil:
			return nil, err
		case up && len(trail) == 1, path.IsAbs(target):
			return nil, ErrOutside
		case up:
			trail = trail[:len(trail)-1]
		case name == ".":
		case target == "":
			trail = append(trail, entry)
		case links == maxLinks:
			return nil, ErrLoop
		default:
			links++
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return trail, nil
}
