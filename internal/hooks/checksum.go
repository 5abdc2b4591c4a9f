package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/textfile"
)

// algorithms are by the number of hex digits.
var algorithms = map[int]string{32: "md5", 64: "sha256", 128: "sha512"}

// listsDigest is no more lenient than the ramdisk (_fetch_checksum), which would otherwise fail
// after the host is down: "./name", or a byte order mark before the digest, does not count.
func listsDigest(text string, image *url.URL, checksumType string) error {
	// The name is compared as it is written in the URL.
	path := cmp.Or(image.RawPath, image.EscapedPath())
	name := path[strings.LastIndex(path, "/")+1:]
	digest := findDigest(text, name)
	algorithm := algorithms[len(digest)]
	switch {
	case digest == "" && (textfile.Marked([]byte(text)) || strings.Contains(text, "\x00")):
		return errors.New("it is binary or has a byte order mark, which Ironic cannot read; save it as plain ASCII")
	case digest == "" && findDigest(text, regexp.QuoteMeta(name)) != "":
		return fmt.Errorf("the name %q is taken for a regular expression by Ironic, which then misses it; declare the digest itself", name)
	case digest == "":
		return fmt.Errorf("it lists no MD5, SHA-256 or SHA-512 digest for %q", name)
	case digest != strings.ToLower(digest):
		return fmt.Errorf("its digest for %q is in upper case, which the ramdisk takes for a mismatch", name)
	case checksumType != "" && checksumType != "auto" && checksumType != algorithm:
		return fmt.Errorf("its digest for %q is %s, but checksumType is %s", name, algorithm, checksumType)
	}
	return nil
}

// findDigest returns a digest that is alone, or the first in GNU or BSD form whose name fits a pattern.
func findDigest(text, pattern string) string {
	if text = strings.TrimSpace(text); !strings.ContainsAny(text, " \n") {
		return asDigest(text)
	}
	named, err := regexp.Compile(`\s[*]?` + pattern + `$|\s\(` + pattern + `\)\s`)
	if err != nil {
		return ""
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || !named.MatchString(line) {
			continue
		}
		words := strings.Fields(line)
		if digest := cmp.Or(asDigest(words[0]), asDigest(words[len(words)-1])); digest != "" {
			return digest
		}
	}
	return ""
}

func asDigest(word string) string {
	if algorithms[len(word)] == "" || strings.Trim(word, "0123456789abcdefABCDEF") != "" {
		return ""
	}
	return word
}
