package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// algorithms are by the number of hex digits.
var algorithms = map[int]string{32: "md5", 64: "sha256", 128: "sha512"}

// listsDigest is no more lenient than Ironic (get_checksum_from_url), which would otherwise fail
// after the host is down: "./name", or a byte order mark before the digest, does not count.
func listsDigest(text string, image *url.URL, checksumType string) error {
	// Ironic compares the name as it is written in the URL.
	path := cmp.Or(image.RawPath, image.EscapedPath())
	name := path[strings.LastIndex(path, "/")+1:]
	algorithm := findDigest(text, name)
	switch {
	case algorithm == "" && (strings.HasPrefix(text, "\ufeff") || strings.Contains(text, "\x00")):
		return errors.New("it is binary or has a byte order mark, which Ironic cannot read; save it as plain ASCII")
	case algorithm == "":
		return fmt.Errorf("it lists no MD5, SHA-256 or SHA-512 digest for %q", name)
	case checksumType != "" && checksumType != "auto" && checksumType != algorithm:
		return fmt.Errorf("its digest for %q is %s, but checksumType is %s", name, algorithm, checksumType)
	}
	return nil
}

// findDigest returns the algorithm of the first digest for name, in GNU or BSD form or alone.
func findDigest(text, name string) string {
	if algorithm := algorithmOf(strings.TrimSpace(text)); algorithm != "" {
		return algorithm
	}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 || strings.HasPrefix(words[0], "#") {
			continue
		}
		first, last := words[0], words[len(words)-1]
		if last != name && last != "*"+name && !strings.Contains(line, " ("+name+") ") {
			continue
		}
		if algorithm := cmp.Or(algorithmOf(first), algorithmOf(last)); algorithm != "" {
			return algorithm
		}
	}
	return ""
}

func algorithmOf(digest string) string {
	if strings.Trim(digest, "0123456789abcdefABCDEF") != "" {
		return ""
	}
	return algorithms[len(digest)]
}
