package lab

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"
)

// KeystonePassword is that of every user, and the secret of every application credential.
const KeystonePassword = "lab-Keystone-pw"

// Keystone is Debian 13's, and lasts as long as one test. Its users and projects are in the domain
// "default". Each method takes the test or subtest to fail.
type Keystone struct {
	// URL ends in /v3.
	URL string
	// AdminToken is a system administrator's.
	AdminToken string

	server *server
}

// Login is a user, and the scope to log in with.
type Login struct {
	Name, ID string
	// Project is an ID, and empty for system scope.
	Project string
}

type fields = map[string]any

var keystoneClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// StartKeystone starts one with an empty catalogue. If the test fails, it shows Keystone's log.
func StartKeystone(t testing.TB) *Keystone {
	t.Helper()
	s, err := newServer("Keystone")
	must(t, err)
	s.closeAfter(t)
	ports, err := freePorts(1)
	must(t, err)
	k := &Keystone{URL: fmt.Sprintf("http://127.0.0.1:%d/v3", ports[0]), server: s}
	s.command = k.Python(t, nil, s.path("keystone_serve.py"), s.path("state"), strconv.Itoa(ports[0]), KeystonePassword).Args
	s.ready = answersAt(k.URL)
	k.Start(t)
	k.AdminToken = k.Token(t, Login{Name: "admin"})
	return k
}

// Python returns a command for the Python that has Keystone and openstacksdk, where it sees dirs.
func (k *Keystone) Python(t testing.TB, dirs []string, args ...string) *exec.Cmd {
	t.Helper()
	enter, err := k.server.enterTree("trixie", dirs...)
	must(t, err)
	// An inherited proxy or OS_* variable would divert it.
	command := slices.Concat(enter, []string{"env", "-i", "LANG=C.UTF-8", "HOME=" + k.server.dir, "/usr/bin/python3"}, args)
	return exec.Command(command[0], command[1:]...)
}

// Kill ends Keystone, and Start brings it back with the same port, users and keys.
func (k *Keystone) Kill() { k.server.kill() }

// Start returns once Keystone answers.
func (k *Keystone) Start(t testing.TB) {
	t.Helper()
	must(t, k.server.start())
}

// Call makes a request with a token, below /v3. Both body and out may be nil.
func (k *Keystone) Call(t testing.TB, token, method, path string, body, out any) http.Header {
	t.Helper()
	var header http.Header
	must(t, CallJSON(method, k.URL+path, body, out, func(r *http.Request) (*http.Response, error) {
		if token != "" {
			r.Header.Set("X-Auth-Token", token)
			r.Header.Set("X-Subject-Token", token)
		}
		response, err := keystoneClient.Do(r)
		if err == nil {
			header = response.Header
		}
		return response, err
	}))
	return header
}

// Token logs in.
func (k *Keystone) Token(t testing.TB, l Login) string {
	t.Helper()
	scope := fields{"system": fields{"all": true}}
	if l.Project != "" {
		scope = fields{"project": fields{"id": l.Project}}
	}
	user := fields{"name": l.Name, "domain": fields{"id": "default"}, "password": KeystonePassword}
	auth := fields{"scope": scope, "identity": fields{"methods": []string{"password"}, "password": fields{"user": user}}}
	return k.Call(t, "", http.MethodPost, "/auth/tokens", fields{"auth": auth}, nil).Get("X-Subject-Token")
}

// Create makes a resource of a kind such as "project", and returns its ID.
func (k *Keystone) Create(t testing.TB, kind string, resource map[string]any) string {
	t.Helper()
	var made map[string]struct{ ID string }
	k.Call(t, k.AdminToken, http.MethodPost, "/"+kind+"s", fields{kind: resource}, &made)
	return made[kind].ID
}

// NewProject returns its ID.
func (k *Keystone) NewProject(t testing.TB, name string) string {
	t.Helper()
	return k.Create(t, "project", fields{"name": name, "domain_id": "default"})
}

// NewLogin makes a user with a role in a project, or without one with system scope.
func (k *Keystone) NewLogin(t testing.TB, name, role, project string) Login {
	t.Helper()
	l := Login{Name: name, Project: project}
	l.ID = k.Create(t, "user", fields{"name": name, "domain_id": "default", "password": KeystonePassword})
	k.AddRole(t, l, role)
	return l
}

// AddRole gives a login one more role in its scope.
func (k *Keystone) AddRole(t testing.TB, l Login, role string) {
	t.Helper()
	var found struct{ Roles []struct{ ID string } }
	k.Call(t, k.AdminToken, http.MethodGet, "/roles?name="+role, nil, &found)
	if len(found.Roles) != 1 {
		t.Fatalf("Keystone has no role %q", role)
	}
	scope := "/system"
	if l.Project != "" {
		scope = "/projects/" + l.Project
	}
	k.Call(t, k.AdminToken, http.MethodPut, scope+"/users/"+l.ID+"/roles/"+found.Roles[0].ID, nil, nil)
}

// NewApplicationCredential returns the ID of one that has a login's name, project and roles.
func (k *Keystone) NewApplicationCredential(t testing.TB, l Login) string {
	t.Helper()
	var made map[string]struct{ ID string }
	body := fields{"application_credential": fields{"name": l.Name, "secret": KeystonePassword}}
	k.Call(t, k.Token(t, l), http.MethodPost, "/users/"+l.ID+"/application_credentials", body, &made)
	return made["application_credential"].ID
}

// IronicConf makes Ironic's own user, and returns the ExtraConf that puts it behind this Keystone.
func (k *Keystone) IronicConf(t testing.TB) string {
	t.Helper()
	identity := k.Create(t, "service", fields{"type": "identity", "name": "keystone"})
	k.Create(t, "endpoint", fields{"service_id": identity, "interface": "internal", "url": k.URL})
	own := k.NewLogin(t, "ironic", "service", k.NewProject(t, "service"))
	return fmt.Sprintf(`[DEFAULT]
auth_strategy = keystone
[keystone_authtoken]
www_authenticate_uri = %[1]s
auth_url = %[1]s
auth_type = password
user_id = %s
password = %s
project_id = %s
service_token_roles_required = true
http_request_max_retries = 0
`, k.URL, own.ID, KeystonePassword, own.Project)
}
