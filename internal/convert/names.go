package convert

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	notInName     = regexp.MustCompile(`[^\w.~-]+`)
	notInFileName = regexp.MustCompile(`[^a-z0-9_.-]+|\.\.+`)
	secretName    = regexp.MustCompile(`^\w[\w.~-]{0,252}$`)
	// takenFileNames mean something to Windows, kustomize or Git.
	takenFileNames = regexp.MustCompile(`^((con|prn|aux|nul|com\d|lpt\d)(\..*)?|kustomization|)$`)
)

// safeName is fit to be a file, a directory or a secret on any system.
func safeName(name string) string {
	const longest = 100
	name = notInFileName.ReplaceAllString(strings.ToLower(name), "-")
	name = strings.Trim(name[:min(len(name), longest)], "._-")
	if takenFileNames.MatchString(name) {
		return strings.TrimSuffix("host-"+name, "-")
	}
	return name
}

// names hands out each name once, and holds the last number that each was given. The zero value is ready.
type names map[string]int

func (n *names) unique(name string) string {
	if *n == nil {
		*n = names{}
	}
	for candidate := name; ; candidate = fmt.Sprintf("%s-%d", name, (*n)[name]) {
		if (*n)[candidate] == 0 {
			(*n)[candidate] = 1
			return candidate
		}
		(*n)[name]++
	}
}
