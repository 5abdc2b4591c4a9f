package inventory

import (
	"net/url"
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]Address{
		"192.0.2.1":                              {Scheme: "ipmi", Host: "192.0.2.1", Port: 623},
		"2001:db8::1":                            {Scheme: "ipmi", Host: "2001:db8::1", Port: 623},
		"libvirt://BMC.example:6233/":            {Scheme: "libvirt", Host: "bmc.example", Port: 6233},
		"ipmi://a?privilegelevel=operator":       {Scheme: "ipmi", Host: "a", Port: 623, Privilege: "OPERATOR"},
		"idrac://a/":                             {Scheme: "idrac", Host: "a", Port: 443},
		"redfish-uefihttp://a/redfish/v1/":       {Scheme: "redfish-uefihttp", Host: "a", Port: 443, Origin: "https://a"},
		"redfish+http://[2001:db8::1]:8000/s/1/": {Scheme: "redfish", Host: "2001:db8::1", Port: 8000, Origin: "http://[2001:db8::1]:8000", System: "/s/1"},
	} {
		got, err := ParseAddress(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
		wantEqual(t, got, want)
	}
	for text, want := range map[string]string{
		"": "no host", "https://a": "must name the protocol", "redfish://u:p@a": "credentials", "redfish://a:0": "port",
		"192.0.2.01": "leading zeros", "redfish+ftp://a": "+http", "ipmi://a/redfish": "no path", "redfish://a/../b": "path",
		"redfish://a?x=y": "query", "redfish://2001:db8::1/s": "brackets",
	} {
		if _, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"a", "redfish+http://[fe80::1%25eth0]:80/redfish/v1/Systems/1", "ipmi://a:1?privilegelevel=USER"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil || !a.Redfish() {
			return
		}
		// Host is what the allow list checks, so it must be where requests go.
		if u, err := url.Parse(a.Origin + a.System); err != nil || u.Hostname() != a.Host {
			t.Errorf("%q gave %+v: %v", text, a, err)
		}
	})
}
