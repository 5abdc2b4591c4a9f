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
