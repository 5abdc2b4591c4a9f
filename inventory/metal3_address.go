package inventory

import (
	"net/url"
	"strings"
)

// withSlashes turns "ipmi:HOST", which Metal3 takes, into "ipmi://HOST". "ipmi:623" is a host and its port.
func withSlashes(address string) string {
	scheme, rest, found := strings.Cut(address, ":")
	name, _, _ := strings.Cut(strings.ToLower(scheme), "+")
	if _, known := schemes[name]; !found || !known || strings.HasPrefix(rest, "/") || strings.Trim(rest, "0123456789") == "" {
		return address
	}
	return scheme + "://" + rest
}

// trimAddress takes out of a BareMetalHost's address what Metal3 passes over, and a Host may not have.
func trimAddress(c *checker) {
	address := &c.Spec.BMC.Address
	if c.own().kind != kindMetal3Host || strings.Contains(*address, "@") {
		return
	}
	whole := withSlashes(*address)
	trimmed, _, _ := strings.Cut(whole, "#")
	trimmed, query, _ := strings.Cut(trimmed, "?")
	scheme, rest, found := strings.Cut(trimmed, "://")
	if !found {
		scheme, rest = "ipmi", trimmed
	}
	passedOver := "a query"
	if speaks, known := schemes[strings.ToLower(scheme)]; known && speaks == ipmiProtocol {
		if _, path, _ := strings.Cut(rest, "/"); path != "" {
			trimmed, passedOver = strings.TrimSuffix(trimmed, "/"+path), "the path of an IPMI address"
		}
		values, _ := url.ParseQuery(strings.ToLower(query))
		if level := values.Get("privilegelevel"); level != "" {
			trimmed += "?privilegelevel=" + url.QueryEscape(level)
		}
	}
	if !strings.EqualFold(trimmed, whole) {
		*address = trimmed
		c.warn("bmc.address", passedOver+" is not acted on, here or in Metal3")
	}
}
