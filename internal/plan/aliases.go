package plan

import "cmp"

// aliases makes one rollout of one file, whether a host gives its digest or a list of checksums.
// It maps the name of the second change to that of the first. The journal keeps each host's own
// name, so that an edit to another host cannot part a rollout from its failures.
type aliases map[string]string

func aliasesOf(situations []Situation) aliases {
	digests := map[string]string{}
	for i := range situations {
		if image := situations[i].image; image != nil && image.Source != "" && image.Digest > digests[image.Source] {
			digests[image.Source] = image.Digest
		}
	}
	names := aliases{}
	for i := range situations {
		s := &situations[i]
		if s.image != nil && s.image.Digest == "" && digests[s.image.Source] != "" {
			withDigest := *s.image
			withDigest.Digest = digests[s.image.Source]
			names[s.reimageTo(*s.image)] = s.reimageTo(withDigest)
		}
	}
	return names
}

// of returns the name by which a change is counted.
func (a aliases) of(change string) string { return cmp.Or(a[change], change) }
