// Package redact takes the secret parts out of URLs. It is pure.
package redact

import (
	"net/url"
	"regexp"
	"strings"
)

// URL returns a URL without its user information, query values and fragment. It works on the
// text, because a password with a stray "/", "#" or "%" is just what makes a URL unparsable.
func URL(address string) string {
	scheme, rest := "", address
	if i := strings.Index(address, "//"); i >= 0 && !strings.ContainsAny(address[:i], "@/?#") {
		scheme, rest = address[:i+2], address[i+2:]
	}
	rest, _, _ = strings.Cut(withoutUser(rest), "#")
	rest, query, _ := strings.Cut(rest, "?")
	if query == "" {
		return scheme + rest
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		pairs[i] = "redacted"
		if key, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
			pairs[i] = key + "=redacted"
		}
	}
	return scheme + rest + "?" + strings.Join(pairs, "&")
}

// withoutUser takes what follows "scheme://".
func withoutUser(rest string) string {
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	if at := strings.LastIndex(rest[:end], "@"); at >= 0 {
		return rest[at+1:]
	}
	if _, err := url.Parse("//" + rest[:end]); err != nil {
		// No host looks like this, so it is the start of a user name and password.
		return rest[strings.LastIndex(rest, "@")+1:]
	}
	return rest
}

var urls = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+]*://[^\s"'<>]*[@?][^\s"'<>]*`)

// Text redacts every URL in a text.
func Text(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urls.ReplaceAllStringFunc(text, URL)
}
