package transport

import (
	"net/url"
	"testing"
)

func TestOrigin(t *testing.T) {
	for address, want := range map[string]string{
		"HTTPS://u:p@BMC.example.com/a?b": "https://bmc.example.com:443",
		"http://bmc:":                     "http://bmc:80",
		"https://[FD00::1]:8443":          "https://[fd00::1]:8443",
	} {
		if u, _ := url.Parse(address); Origin(u) != want {
			t.Errorf("%s: got %s, want %s", address, Origin(u), want)
		}
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://host:8443/a":            "https://host:8443/a",
		"oci://host:5000/os@sha256:ab":   "oci://host:5000/os@sha256:ab",
		"git@host:fleet.git":             "host:fleet.git",
		"//user:secret@host/share":       "//host/share",
		"https://secret@host/a#secret":   "https://host/a",
		"https://host/a?sig=secret&abc=": "https://host/a?sig=redacted&redacted",
		"https://u:sec/ret@host/a":       "https://host/a",
		"https://u:sec#ret@host/a":       "https://host/a",
		"https://u:sec?ret@host/a":       "https://host/a",
		"https://u:100%@host/a":          "https://host/a",
		"https://u:/secret@host/a":       "https://host/a",
		"https://u:se@cr/et@host/a":      "https://host/a",

		"https://u:p@host/a?by=a@b&sig=secret":   "https://host/a?by=redacted&sig=redacted",
		"https://u:p/w@host/a?by=a@b&sig=secret": "https://host/a?by=redacted&sig=redacted",
	} {
		if got := Redact(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
