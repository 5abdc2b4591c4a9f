package inventory

import (
	"fmt"
	"path"
	"strings"
)

// findStaleChecksums warns where hosts disagree on which digest goes with which image. The digest
// decides what is deployed, so a new URL beside the old digest changes no host, and looks in sync.
func (res *resolver) findStaleChecksums() {
	type digestOf struct {
		url    string
		digits int
	}
	seen, byURL, byDigest := map[[2]string]bool{}, map[digestOf]int{}, map[string]int{}
	for i := range res.Stable {
		spec := &res.Stable[i].Spec
		image := spec.Image
		if image == nil || image.Format == LiveISO || image.Checksum == "" || !isHex(image.Checksum) || spec.State.Ends() || len(res.Stable[i].Errors) > 0 {
			continue
		}
		// One host speaks for all that declare the same pair.
		pair := [2]string{image.URL, image.Checksum}
		if seen[pair] {
			continue
		}
		seen[pair] = true
		key := digestOf{image.URL, len(image.Checksum)}
		if other, found := byURL[key]; found {
			res.disagree(i, other, "image.checksum", "gives this URL another digest; if the URL was changed, change its checksum too")
		} else {
			byURL[key] = i
		}
		if other, found := byDigest[image.Checksum]; !found {
			byDigest[image.Checksum] = i
		} else if fileName(image) != fileName(res.Stable[other].Spec.Image) {
			// Mirrors keep the file's name.
			res.disagree(i, other, "image.url", "gives this digest to a file of another name, so both count as one image; if they differ, change the checksum too")
		}
	}
}

func fileName(image *Image) string {
	address, _, _ := strings.Cut(image.URL, "?")
	return path.Base(address)
}

// disagree warns at the later host, and names the place of the earlier one. Either may be right.
func (res *resolver) disagree(i, other int, field, message string) {
	l, line := res.checker(other).locate(field)
	res.checker(i).warn(field, fmt.Sprintf("%s at %s:%d %s", quote(res.Stable[other].Name), l.file, line, message))
}
