// Package redact takes the secret parts out of URLs, and knows which BIOS attributes are secret.
// It is pure.
package redact

import (
	"net/url"
	"regexp"
	"slices"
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
	if startsWithHost(rest) {
		return rest
	}
	// The password may run past a "/" or "#".
	beforeQuery, _, _ := strings.Cut(rest, "?")
	if at := strings.LastIndex(beforeQuery, "@"); at >= 0 {
		return rest[at+1:]
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		// Either the password has a "?", or this is the middle of a query, whose rest must go too.
		rest, _, _ = strings.Cut(rest[at+1:], "&")
	}
	return rest
}

// startsWithHost is false where there is a user, and where no host looks like this.
func startsWithHost(rest string) bool {
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	authority := rest[:end]
	if _, err := url.Parse("//" + authority); err != nil || strings.Contains(authority, "@") || strings.HasSuffix(authority, ":") {
		return false
	}
	// What looks like a port may be the start of a password. A registry's digest is no sign of one.
	path, _, _ := strings.Cut(rest[end:], "?")
	userMayFollow := strings.Contains(path, "@") && !strings.Contains(path, "@sha")
	return !userMayFollow || !strings.Contains(authority, ":")
}

// urls matches those with a user or a query. An apostrophe may end one, or be part of its password.
var urls = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+]*://(?:[^\s"<>/]*@|[^\s"'<>]*[@?])[^\s"'<>]*`)

// Text redacts every URL in a text.
func Text(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urls.ReplaceAllStringFunc(text, URL)
}

// SecretAttribute reports whether the name of a BIOS attribute suggests that its value is secret.
func SecretAttribute(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"passw", "passphrase", "pwd", "secret", "token", "privatekey"},
		func(word string) bool { return strings.Contains(name, word) })
}
