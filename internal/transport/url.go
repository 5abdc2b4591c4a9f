package transport

import (
	"net"
	"net/url"
	"strings"
)

// Origin returns scheme://host:port in lower case, with the port always written.
func Origin(u *url.URL) string {
	scheme, port := strings.ToLower(u.Scheme), u.Port()
	if port == "" {
		port = "80"
		if scheme == "https" {
			port = "443"
		}
	}
	return scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// originSet leaves out what cannot be parsed, so that a bad entry allows nothing.
func originSet(addresses []string) map[string]bool {
	set := make(map[string]bool, len(addresses))
	for _, address := range addresses {
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			set[Origin(u)] = true
		}
	}
	return set
}

// Redact returns a URL without its user information, query values and fragment. It works on the
// text, because a password with a stray "/", "#" or "%" is just what makes a URL unparsable.
func Redact(address string) string {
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
	authority := rest[:end]
	if _, err := url.Parse("//" + authority); err == nil && !strings.Contains(authority, "@") && !strings.HasSuffix(authority, ":") {
		return rest
	}
	// There is a user, or no host looks like this. The password may run past a "/" or "#".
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
