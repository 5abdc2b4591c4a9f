package main

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// loadPaths reads paths of the local file system, and names their files as the user did.
func loadPaths(paths []string) (*inventory.Inventory, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	typed := typedPaths{}
	var resolved []string
	for _, path := range paths {
		fromRoot, err := resolve(path)
		if err != nil {
			return nil, err
		}
		typed[fromRoot] = filepath.Clean(path)
		resolved = append(resolved, fromRoot)
	}
	// From the root, a kustomization reaches bases that lie above the paths.
	inv, err := inventory.Load(os.DirFS("/"), resolved...)
	if err != nil {
		return nil, err
	}
	typed.rename(inv)
	return inv, nil
}

// resolve returns a path's name in the file system at "/".
func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	absolute, err = filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}
	return filepath.Rel("/", absolute)
}

// typedPaths holds what the user typed, by its name from the root.
type typedPaths map[string]string

// rename changes every mention of a file in an inventory.
func (t typedPaths) rename(inv *inventory.Inventory) {
	for i := range inv.Hosts {
		inv.Hosts[i].File = t.name(inv.Hosts[i].File)
	}
	mentions := t.mentions()
	for i := range inv.Problems {
		problem := &inv.Problems[i]
		problem.File = t.name(problem.File)
		problem.Message = mentions.Replace(problem.Message)
	}
}

// name starts a file's name with the nearest typed path that holds it, or else at the root.
func (t typedPaths) name(file string) string {
	for holder := file; holder != "."; holder = filepath.Dir(holder) {
		if typed, ok := t[holder]; ok {
			return filepath.Join(typed, strings.TrimPrefix(file, holder))
		}
	}
	return filepath.Join(cmp.Or(t["."], "/"), file)
}

// mentions renames the files in a message. It matches only the start of a word, and a directory
// only with its slash: from the root, the name of /hosts is a common word and part of many a URL.
func (t typedPaths) mentions() *strings.Replacer {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	var pairs []string
	for _, fromRoot := range slices.SortedFunc(maps.Keys(t), longestFirst) {
		typed := t[fromRoot]
		if info, err := os.Stat(typed); err == nil && info.IsDir() {
			fromRoot, typed = fromRoot+"/", strings.TrimPrefix(typed+"/", "./")
		}
		pairs = append(pairs, " "+fromRoot, " "+typed)
	}
	return strings.NewReplacer(pairs...)
}
