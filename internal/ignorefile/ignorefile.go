// Package ignorefile matches paths against files in the form of .gitignore. It opens no file.
package ignorefile

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// Rules are the patterns of each file from the top of a tree down. The zero value ignores nothing.
type Rules struct{ patterns []gitignore.Pattern }

// With returns the rules for a directory further down, which has a file with this text.
func (r Rules) With(dir, text string) Rules {
	var domain []string
	if dir != "." {
		domain = strings.Split(dir, "/")
	}
	r.patterns = slices.Clip(r.patterns)
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			r.patterns = append(r.patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return r
}

// Ignore reports whether a file is left out.
func (r Rules) Ignore(file string) bool {
	return len(r.patterns) > 0 && gitignore.NewMatcher(r.patterns).Match(strings.Split(file, "/"), false)
}
