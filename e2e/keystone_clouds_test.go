//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

// cloudCase is a user's files, below the working directory, and variables. OS_CLOUD is "lab" if
// there are files, and HOME is "home".
type cloudCase struct {
	files map[string]string
	env   string
	// refused marks what neither may log in with.
	refused bool
	// like names the case to compare with, for a form that the SDK by itself passes over.
	like string
}

func cloudCases() map[string]cloudCase {
	const (
		who     = "auth_url: $URL, username: $USER, password: $PASSWORD"
		project = who + ", project_name: $PROJECT"
		whole   = "auth: {" + project + ", user_domain_name: Default, project_domain_name: Default}"
		public  = "auth: {auth_url: $URL, username: $USER, user_domain_id: default, project_id: $PROJECTID}"
		openrc  = "OS_AUTH_URL=$URL OS_USERNAME=$USER OS_PASSWORD=$PASSWORD OS_REGION_NAME=one "
	)
	file := func(entry string) string { return "clouds: {lab: {" + entry + "}}" }
	one := func(entry string) cloudCase { return cloudCase{files: map[string]string{"clouds.yaml": file(entry)}} }
	inOne := func(entry string) cloudCase { return one("region_name: one, " + entry) }
	with := func(c cloudCase, env string, files ...string) cloudCase {
		c.env = env
		for pair := range slices.Chunk(files, 2) {
			c.files[pair[0]] = pair[1]
		}
		return c
	}
	refused := func(c cloudCase) cloudCase { c.refused = true; return c }
	like := func(name string, c cloudCase) cloudCase { c.like = name; return c }
	usual, secret := file("region_name: one, "+whole), file("auth: {password: $PASSWORD}")
	return map[string]cloudCase{
		"usual":                  inOne(whole),
		"system scope":           inOne("auth: {" + who + ", user_domain_id: default, system_scope: all}"),
		"default_domain":         like("usual", inOne("default_domain: default, auth: {"+project+"}")),
		"default_domain_name":    inOne("auth: {" + project + ", default_domain_name: Default}"),
		"one domain for both":    inOne("auth: {" + project + ", domain_name: Default}"),
		"keys outside auth":      inOne(project + ", user_domain_name: Default, project_domain_name: Default"),
		"project in both places": inOne("project_name: $PROJECT, auth: {" + who + ", project_name: absent, domain_id: default}"),
		"password in both":       inOne("password: wrong, " + whole),
		"IDs beside names":       inOne("auth: {" + project + ", user_id: $USERID, project_id: $PROJECTID, user_domain_id: default, user_domain_name: Default}"),
		"domain ID and name":     inOne("auth: {" + project + ", user_domain_id: default, user_domain_name: Default, project_domain_id: default, project_domain_name: Default}"),
		"tenant_name":            inOne("auth: {" + who + ", tenant_name: $PROJECT, domain_id: default}"),
		"hyphens":                one("region-name: two, auth: {auth-url: $URL, user-id: $USERID, password: $PASSWORD, project-id: $PROJECTID}"),
		"URL without a version":  inOne("auth: {auth_url: $ROOT, user_id: $USERID, password: $PASSWORD, project_id: $PROJECTID}"),
		"token":                  inOne("auth_type: token, token: $TOKEN, auth: {auth_url: $URL, project_id: $PROJECTID}"),
		"token in auth":          like("token", inOne("auth_type: token, auth: {auth_url: $URL, token: $TOKEN, project_id: $PROJECTID}")),
		"credential by ID":       inOne("auth_type: v3applicationcredential, auth: {auth_url: $URL, application_credential_id: $CREDENTIAL, application_credential_secret: $PASSWORD}"),
		"credential by name":     inOne("auth_type: v3applicationcredential, auth: {auth_url: $URL, username: $USER, user_domain_name: Default, application_credential_name: $USER, application_credential_secret: $PASSWORD}"),

		"baremetal_region_name": inOne("baremetal_region_name: two, " + whole),
		"interface":             inOne("interface: internal, " + whole),
		"endpoint_type":         inOne("endpoint_type: internalURL, " + whole),
		"baremetal_interface":   inOne("interface: public, baremetal_interface: internal, " + whole),
		"endpoint override":     inOne("baremetal_endpoint_override: '$IRONIC/at-{region_name}', " + whole),
		"regions":               one("regions: [two, one], " + whole),
		"a region's own values": one("regions: [{name: two, values: {interface: internal}}], " + whole),
		"OS_REGION_NAME":        like("regions", with(one("regions: [one, two], "+whole), "OS_REGION_NAME=two")),
		"OS_INTERFACE":          like("interface", with(inOne(whole), "OS_INTERFACE=internal")),
		"another login's OS_*":  with(inOne(whole), "OS_USERNAME=other OS_PASSWORD=wrong OS_PROJECT_NAME=absent OS_DOMAIN_NAME=absent"),

		"clouds.yml":            {files: map[string]string{"clouds.yml": usual}},
		"in the home directory": {files: map[string]string{"home/.config/openstack/clouds.yaml": usual}},
		"OS_CLIENT_CONFIG_FILE": with(inOne("auth: {}"), "OS_CLIENT_CONFIG_FILE=other.yaml", "other.yaml", usual),
		"secure.yaml elsewhere": with(inOne(public), "", "home/.config/openstack/secure.yaml", secret),
		"OS_CLIENT_SECURE_FILE": with(inOne(public), "OS_CLIENT_SECURE_FILE=hidden.yaml", "hidden.yaml", secret, "secure.yaml", file("auth: {password: wrong}")),
		"profile":               with(one("profile: ours, auth: {password: $PASSWORD}"), "", "clouds-public.yaml", "public-clouds: {ours: {region_name: two, "+public+"}}"),
		"merge key":             {files: map[string]string{"clouds.yaml": "clouds: {base: &base {region_name: one, " + whole + "}, lab: {<<: *base, region_name: two}}"}},
		"clouds.json": {files: map[string]string{"clouds.json": "{\n\t" + `"clouds": {"lab": {"region_name": "one", "auth": {` +
			`"auth_url": "$URL", "user_id": "$USERID", "password": "$PASSWORD", "project_id": "$PROJECTID"}}}}`}},

		"openrc":               {env: openrc + "OS_PROJECT_ID=$PROJECTID OS_PROJECT_NAME=$PROJECT OS_USER_DOMAIN_NAME=Default OS_PROJECT_DOMAIN_ID=default OS_INTERFACE=internal"},
		"openrc for system":    {env: openrc + "OS_SYSTEM_SCOPE=all OS_USER_DOMAIN_NAME=Default OS_PROJECT_DOMAIN_NAME=Default"},
		"OS_DEFAULT_DOMAIN":    {env: openrc + "OS_TENANT_NAME=$PROJECT OS_DEFAULT_DOMAIN=default", like: "usual"},
		"a wrong password":     refused(with(inOne(public), "", "secure.yaml", file("auth: {password: wrong}"))),
		"no password":          refused(inOne(public)),
		"a region of no one's": refused(one("region_name: three, " + whole)),
	}
}

// loggedIn is what came of a case.
type loggedIn struct{ Token, Endpoint, Error string }

func (o *openStack) testClouds(t *testing.T) {
	s := o.newSite(t)
	s.configure("ironic: {url: null, cloud: null, cloudsFile: null, fromEnv: true}")
	s.commit()
	var reached atomic.Pointer[loggedIn]
	var door string
	door = forward(t, o.ironic.URL, func(r *http.Request) {
		prefix, rest, _ := strings.Cut(r.URL.Path, "/v1/")
		r.URL.Path = "/v1/" + rest
		reached.Store(&loggedIn{Token: r.Header.Get("X-Auth-Token"), Endpoint: door + prefix})
	})
	fill := o.prepareClouds(s, door)

	cases := cloudCases()
	names := slices.Sorted(maps.Keys(cases))
	var commands []*exec.Cmd
	var places []object
	for i, name := range names {
		dir := filepath.Join("cases", fmt.Sprint(i))
		cmd := exec.Command(binary, "check", "-c", s.configFile())
		cmd.Dir = filepath.Dir(s.write(filepath.Join(dir, "README"), name))
		cmd.Env = append(strings.Fields(fill.Replace(cases[name].env)), "HOME="+s.path(dir, "home"))
		for file, text := range cases[name].files {
			s.write(filepath.Join(dir, file), fill.Replace(text))
			cmd.Env = append(cmd.Env, "OS_CLOUD=lab")
		}
		commands, places = append(commands, cmd), append(places, object{"Dir": cmd.Dir, "Env": cmd.Env})
	}

	results := o.logInWithSDK(s, places)
	for i, name := range names {
		theirs := results[slices.Index(names, cmp.Or(cases[name].like, name))]
		reached.Store(nil)
		out, err := commands[i].CombinedOutput()
		ours := reached.Load()
		switch refused := cases[name].refused; {
		case refused != (theirs.Error != ""):
			t.Errorf("%s: the SDK gives %q", name, theirs.Error)
		case refused != (err != nil) || refused != (ours == nil):
			t.Errorf("%s: the SDK gives %q, and check %v:\n%s", name, theirs.Error, err, out)
		case !refused && o.describe(t, *ours) != o.describe(t, theirs):
			t.Errorf("%s: got %s, and the SDK %s", name, o.describe(t, *ours), o.describe(t, theirs))
		}
	}
}

// prepareClouds makes the user and the catalogue of the cases, and returns what fills them in.
func (o *openStack) prepareClouds(s *site, ironic string) *strings.Replacer {
	t := s.t
	service := o.Create(t, "service", object{"type": "baremetal", "name": "ironic"})
	for _, region := range []string{"one", "two"} {
		o.Create(t, "region", object{"id": region})
		for _, kind := range []string{"public", "internal"} {
			o.Create(t, "endpoint", object{"service_id": service, "region_id": region, "interface": kind, "url": ironic + "/" + region + "-" + kind})
		}
	}
	project := "project-" + s.name
	login := o.NewLogin(t, s.name, "admin", o.NewProject(t, project))
	o.AddRole(t, lab.Login{ID: login.ID}, "admin")
	return strings.NewReplacer("$URL", o.URL, "$ROOT", strings.TrimSuffix(o.URL, "/v3"), "$IRONIC", ironic, "$PASSWORD", lab.KeystonePassword,
		"$USERID", login.ID, "$USER", login.Name, "$PROJECTID", login.Project, "$PROJECT", project,
		"$TOKEN", o.Token(t, login), "$CREDENTIAL", o.NewApplicationCredential(t, login))
}

func (o *openStack) logInWithSDK(s *site, places []object) (results []loggedIn) {
	input, err := json.Marshal(places)
	must(s.t, err)
	var stderr bytes.Buffer
	sdk := o.Python(s.t, []string{s.dir}, s.write("sdk_login.py", readFile(s.t, "testdata/sdk_login.py")))
	sdk.Stdin, sdk.Stderr = bytes.NewReader(input), &stderr
	out, err := sdk.Output()
	if err != nil || json.Unmarshal(out, &results) != nil || len(results) != len(places) {
		s.t.Fatalf("openstacksdk: %v\n%s%s", err, out, &stderr)
	}
	return results
}

// describe asks Keystone whose token it is.
func (o *openStack) describe(t *testing.T, l loggedIn) string {
	t.Helper()
	var answer struct {
		Token struct {
			User, Project, Domain struct{ Name string }
			System                struct{ All bool }
		}
	}
	o.Call(t, l.Token, http.MethodGet, "/auth/tokens?nocatalog", nil, &answer)
	return fmt.Sprintf("%+v at %s", answer.Token, l.Endpoint)
}
