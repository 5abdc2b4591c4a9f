package ironic

import (
	"strings"
	"testing"
)

// writeClouds returns the options for the cloud "lab", given as its entry in each of the two files.
// URL in an entry stands for the fake's.
func writeClouds(t *testing.T, f *fake, entry, secure string) Options {
	dir := t.TempDir()
	document := func(entry string) string {
		return "clouds:\n  lab: " + strings.ReplaceAll(entry, "URL", "'"+f.URL+"'") + "\n"
	}
	if secure != "" {
		writeFile(t, dir, "secure.yaml", document(secure))
	}
	return Options{Cloud: "lab", CloudsFile: writeFile(t, dir, "clouds.yaml", document(entry))}
}

// loginOf returns the user:password that a client sends.
func (f *fake) loginOf(t *testing.T, c *Client) string {
	t.Helper()
	must(t, c.Delete(t.Context(), someUUID))
	requests := f.requests()
	user, password, _ := requests[len(requests)-1].BasicAuth()
	return user + ":" + password
}

func TestCloudsWithoutKeystone(t *testing.T) {
	for name, test := range map[string]struct{ entry, secure, want string }{
		"no login":               {"{auth_type: none, endpoint: URL}", "", ":"},
		"password like a number": {"{auth_type: http_basic, endpoint: URL, auth: {username: u, password: 0123}}", "", "u:0123"},
		"password like a flag":   {"{auth_type: http_basic, auth: {endpoint: URL, username: u, password: no}}", "", "u:no"},
		"outside the auth block": {"{auth_type: http_basic, endpoint: URL, username: u, password: p}", "", "u:p"},
		"password in secure":     {"{auth_type: http_basic, endpoint: URL, auth: {username: u, password: old}}", "{auth: {password: p}}", "u:p"},
		"all in secure":          {"{}", "{auth_type: http_basic, baremetal_endpoint_override: URL, username: u, password: p}", "u:p"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, answer(204, ""))
			if got := f.loginOf(t, connect(t, writeClouds(t, f, test.entry, test.secure))); got != test.want {
				t.Errorf("logged in as %q, want %q", got, test.want)
			}
		})
	}
}

func TestRotatedPasswordInCloudsNeedsNoRestart(t *testing.T) {
	f := newFake(t, answer(204, ""))
	options := writeClouds(t, f, "{auth_type: http_basic, endpoint: URL, auth: {username: u, password: old}}", "")
	c := connect(t, options)
	writeFile(t, strings.TrimSuffix(options.CloudsFile, "clouds.yaml"), "secure.yaml", "clouds: {lab: {auth: {password: new}}}")
	if got := f.loginOf(t, c); got != "u:new" {
		t.Errorf("logged in as %q", got)
	}
}

func TestCloudsThatCannotBeUsed(t *testing.T) {
	f := newFake(t, answer(204, ""))
	for name, test := range map[string]struct{ entry, secure, want string }{
		"no Keystone":       {"{}", "", "the Keystone URL (auth_url, or OS_AUTH_URL) is not set"},
		"no username":       {"{auth_type: http_basic, endpoint: URL, password: hunter2}", "", "needs a username"},
		"broken":            {"{auth: hunter2}", "", "clouds.yaml: yaml: unmarshal errors: line 2"},
		"broken secure":     {"{auth_type: none, endpoint: URL}", "{auth: hunter2}", "secure.yaml: yaml: unmarshal errors: line 2"},
		"unquoted asterisk": {"{auth: {password: *hunter2}}", "", "clouds.yaml: yaml: unknown anchor"},
		"a tab":             {"\n\tauth: hunter2", "", "line 3: this line is indented with a tab"},
		"missing CA":        {"{auth_type: none, endpoint: URL}", "{cacert: absent.pem}", "absent.pem"},
		"federated login":   {"{auth_type: v3oidcpassword, auth: {auth_url: URL, password: hunter2}}", "", `"v3oidcpassword" is not supported`},
	} {
		_, err := New(writeClouds(t, f, test.entry, test.secure))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
	options := writeClouds(t, f, "{}", "")
	options.Cloud = "other"
	if _, err := New(options); err == nil || !strings.Contains(err.Error(), `no cloud named "other"`) {
		t.Errorf("an absent cloud gives %v", err)
	}
}

func TestJSONEscapesInACloudsFile(t *testing.T) {
	f := newFake(t, answer(204, ""))
	file := writeFile(t, t.TempDir(), "clouds.json", `{"clouds": {"lab": {"auth_type": "http_basic", "username": "u", "password": "\ud83d\udd11\/"}}}`)
	if got := f.loginOf(t, connect(t, Options{URL: f.URL, Cloud: "lab", CloudsFile: file})); got != "u:\U0001F511/" {
		t.Errorf("logged in as %q", got)
	}
}

func TestALoginThatCannotWorkNamesTheSetting(t *testing.T) {
	s := newOpenStack(t)
	for entry, want := range map[string]string{
		"password: right":                                  "clouds.yaml: no username or user_id",
		"user_id: u":                                       "clouds.yaml: no password",
		"username: u, password: right":                     "clouds.yaml: no user_domain_name",
		"application_credential_secret: right":             "clouds.yaml: no application_credential_id",
		"user_id: u, password: right, interface: Internal": `the interface "Internal"`,
		"user_id: u, password: right, region_name: absent": `the region "absent"`,
	} {
		_, err := connect(t, writeClouds(t, s.ironic, "{auth_url: '"+s.keystone+"', "+entry+"}", "")).Capabilities(t.Context())
		if !FromKeystone(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestOnlyASoleRegionIsTheSameIronicAsNoRegion(t *testing.T) {
	f := newFake(t, answer(204, ""))
	for entry, want := range map[string]string{"regions: [a]": f.URL, "regions: [a, b]": "", "region_name: a": ""} {
		c := connect(t, writeClouds(t, f, "{auth_url: URL, "+entry+"}", ""))
		if c.Address() != f.URL+"#a" || c.FormerAddress() != want {
			t.Errorf("%s is at %q, and was at %q", entry, c.Address(), c.FormerAddress())
		}
	}
}
