package redact

import "testing"

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"http://me:1/s3cret@host/x":        "http://host/x",
		"oci://registry:5000/os@sha256:ab": "oci://registry:5000/os@sha256:ab",
		"https://host:8443/a":              "https://host:8443/a",
		"oci://host:5000/os@sha256:ab":     "oci://host:5000/os@sha256:ab",
		"git@host:fleet.git":               "host:fleet.git",
		"//user:secret@host/share":         "//host/share",
		"https://secret@host/a#secret":     "https://host/a",
		"https://host/a?sig=secret&abc=":   "https://host/a?sig=redacted&redacted",
		"https://u:sec/ret@host/a":         "https://host/a",
		"https://u:sec#ret@host/a":         "https://host/a",
		"https://u:sec?ret@host/a":         "https://host/a",
		"https://u:100%@host/a":            "https://host/a",
		"https://u:/secret@host/a":         "https://host/a",
		"https://u:se@cr/et@host/a":        "https://host/a",

		"https://u:p@host/a?by=a@b&sig=secret":   "https://host/a?by=redacted&sig=redacted",
		"https://u:p/w@host/a?by=a@b&sig=secret": "https://host/a?by=redacted&sig=redacted",
	} {
		if got := URL(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"GET https://me:pw@host/a?token=abc failed; see http://host/b": "GET https://host/a?token=redacted failed; see http://host/b",
		"cannot fetch 'https://me:it's@host/a' now":                    "cannot fetch 'https://host/a' now",
		"['http://host/a','me@example.com']":                           "['http://host/a','me@example.com']",
	} {
		if got := Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSecretAttribute(t *testing.T) {
	for name, want := range map[string]bool{"AdminPassword": true, "IscsiChapSecret": true, "SetupPwd": true, "BootMode": false} {
		if got := SecretAttribute(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestMasker(t *testing.T) {
	for want, got := range map[string]string{
		"nothing":                     Secrets("nothing", ""),
		"b[redacted]on [redacted]":    Secrets("baton at", "at"),
		"[redacted].":                 Secrets("first-half-second.", "half-second", "first-half"),
		"baton * * x*x":               (&Masker{With: "*", LongestWord: 4}).Add("at", "a-t").Hide("baton at at xa-tx"),
		`'[redacted]' ?p=[redacted]&`: Secrets(`'it\'s' ?p=it%27s&`, Forms("it's")...),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
