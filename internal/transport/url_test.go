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
