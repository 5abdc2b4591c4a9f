//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/lab"
)

// elevated names the project whose role "service" Ironic treats as a system member.
const elevated = "elevated"

// openStack is a real Keystone, and a real Ironic behind it.
type openStack struct {
	*lab.Keystone
	// ironic is reached through a proxy that makes a request without a token an administrator's,
	// so that a test can act as a person does.
	ironic *lab.IronicServer
}

func TestKeystone(t *testing.T) {
	t.Parallel()
	if lab.ChosenRelease() == lab.Ironic21 {
		t.Skip("Ironic 21.4 still honours its legacy policy, which has no scopes")
	}
	o := startOpenStack(t)
	// These stop Keystone, so the others wait for them.
	t.Run("a daemon outlasts an outage of Keystone", o.testOutage)
	for name, test := range map[string]func(*testing.T){
		"permissions are those that Ironic enforces":    o.testPolicy,
		"clouds.yaml is read as openstacksdk reads it":  o.testClouds,
		"check names what each login lacks":             o.testCheck,
		"a system administrator does everything":        o.testSystemAdmin,
		"a project's application credential does too":   o.testProjectAdmin,
		"a reader plans and observes":                   o.testReader,
		"a missing role blocks before anything is lost": o.testMissingRole,
		"an unproven interface keeps a host running":    o.testUnprovenInterface,
		"nodes of other projects are left as they are":  o.testOtherProjects,
		"a tenant and a change never share a machine":   o.testPool,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func startOpenStack(t *testing.T) *openStack {
	o := &openStack{Keystone: lab.StartKeystone(t)}
	conf := "[DEFAULT]\nrbac_service_role_elevated_access = true\nrbac_service_project_name = " + elevated + "\n"
	ironic := *lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync + conf + o.IronicConf(t)}).IronicServer
	ironic.URL = forward(t, ironic.URL, func(r *http.Request) {
		if r.Header.Get("X-Auth-Token") == "" {
			r.Header.Set("X-Auth-Token", o.AdminToken)
		}
	})
	o.ironic = &ironic
	return o
}

// forward returns the URL of a proxy that lets edit see each request.
func forward(t *testing.T, to string, edit func(*http.Request)) string {
	target, err := url.Parse(to)
	must(t, err)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			edit(r.Out)
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

// newSite returns one whose agent logs in as whomever logIn last named.
func (o *openStack) newSite(t *testing.T) *site {
	t.Helper()
	return newSite(t, siteOptions{ironic: o.ironic, config: "ironic: {cloud: lab, cloudsFile: clouds.yaml}"})
}

// logIn makes a user with a role in a project, or with system scope, and has the site use it.
func (o *openStack) logIn(s *site, role, project string) lab.Login {
	s.t.Helper()
	l := o.NewLogin(s.t, s.name+"-"+role+project, role, project)
	o.useLogin(s, l)
	return l
}

func (o *openStack) useLogin(s *site, l lab.Login) { s.write("clouds.yaml", o.cloudsFile(l)) }

func (o *openStack) cloudsFile(l lab.Login) string {
	scope := "system_scope: all"
	if l.Project != "" {
		scope = fmt.Sprintf("project_id: %q", l.Project)
	}
	return fmt.Sprintf("clouds: {lab: {auth: {auth_url: %q, user_id: %q, password: %s, %s}}}", o.URL, l.ID, lab.KeystonePassword, scope)
}

// checked runs check, and returns all that it says of one subject, after the status.
func (s *site) checked(subject string, code int) string {
	s.t.Helper()
	s.commit()
	r := s.run("check", "-o", "json").exits(code)
	if strings.Contains(r.stdout+r.stderr, lab.KeystonePassword) {
		s.t.Error("check printed the password")
	}
	var results struct{ Checks []agent.CheckResult }
	must(s.t, json.Unmarshal([]byte(r.stdout), &results))
	for _, c := range results.Checks {
		if c.Subject == subject {
			return fmt.Sprintf("%s: %s\n%s\n%s", c.Status, c.Message, strings.Join(c.Details, "\n"), c.Remedy)
		}
	}
	s.t.Fatalf("check says nothing of %s:\n%s", subject, r.stdout)
	return ""
}

// expectNoDenials fails the test if Ironic has denied a write since the proxy last forgot.
func (s *site) expectNoDenials() {
	s.t.Helper()
	for _, e := range s.proxy.writes() {
		if e.status == http.StatusForbidden {
			s.t.Errorf("%s was denied: %s: %s", e, e.body, e.reply)
		}
	}
}
