package hostfield

import (
	"slices"

	"github.com/metalsync/metalsync/inventory"
)

// Templated stands where a setting has a secret's name. A template's own name is left out, since
// to rename it changes nothing on the drive.
const Templated = "the template"

// templatedSetting ends as a secret's does while the versions of its secrets are not known.
func templatedSetting(r *inventory.Rendering, secretsVersion string) string {
	return Templated + VersionMark + r.Digest + VersionMark + secretsVersion
}

// Rendered returns the digests of what a host's templates give, or nil.
func Rendered(host *inventory.Host) (digests []any) {
	for _, r := range host.Renderings {
		digests = append(digests, r.Digest)
	}
	return digests
}

// SameRenderings reports whether two hosts' templates give the same, with the same secrets.
func SameRenderings(a, b *inventory.Host) bool {
	return slices.EqualFunc(a.Renderings, b.Renderings, func(x, y inventory.Rendering) bool {
		return x.Field == y.Field && x.Digest == y.Digest && slices.Equal(x.Secrets, y.Secrets)
	})
}
