package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Some installations of Go lack its licence file, so the text refers to an identical one.
const licencesPreamble = `metalsync is built with the Go modules below, unmodified. Their source is published under
these names and versions. Go's standard library has the same licence as golang.org/x/sys.
`

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([.-]|$)`)

// linkedLibraries returns the source of each module in the binary, by "path version".
func linkedLibraries(target platform) (map[string]fs.FS, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	listing, err := target.runGo("list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return nil, err
	}
	libraries := map[string]fs.FS{}
	for line := range strings.Lines(string(listing)) {
		if name, dir, found := strings.Cut(strings.TrimSpace(line), "\t"); found {
			libraries[name] = os.DirFS(dir)
		}
	}
	return libraries, nil
}

// collectLicences joins the licences and notices that must go with a binary copy of each library.
func collectLicences(libraries map[string]fs.FS) ([]byte, error) {
	all := []byte(licencesPreamble)
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		files, err := fs.Glob(libraries[name], "*")
		if err != nil {
			return nil, err
		}
		files = slices.DeleteFunc(files, func(file string) bool { return !licenceFile.MatchString(file) || path.Ext(file) == ".go" })
		if len(files) == 0 {
			return nil, fmt.Errorf("%s has no licence file", name)
		}
		for _, file := range files {
			text, err := fs.ReadFile(libraries[name], file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			all = fmt.Appendf(all, "\n==== %s: %s\n\n%s", name, file, text)
		}
	}
	return all, nil
}
