package engine

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// readWithSecret reads a host's deployment where the secret "s" has one key.
func readWithSecret(t *testing.T, spec inventory.Spec, key, value string) *reading {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "s"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "s", key), []byte(value), 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := secrets.New(secrets.Options{Dir: dir, Site: "lab", Now: time.Now})
	if err != nil {
		t.Fatal(err)
	}
	r, result := &readJob{o: &Options{Secrets: store}, host: &inventory.Host{Spec: spec}, view: store.View(nil, nil)}, &reading{}
	r.readDeploymentSecrets(t.Context(), result)
	return result
}

func TestAPullSecretIsSentAsItsReaderTakesIt(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ registry, entry, deploy, want string }{
		{"registry-1.docker.io", `{"auth": "` + encode("me:pass:word") + `"}`, "", "me:pass:word"},
		{"https://index.docker.io/v1/", `{"username": "me", "password": "secret"}`, "", "me:secret"},
		{"docker.io", `{"auth": "` + encode(":token") + `"}`, "", "token"},
		{"docker.io", `{"password": "token"}`, "", "token"},
		{"docker.io", `{"auth": "raw-token"}`, "", "raw-token"},
		{"docker.io", `{"username": "me", "password": "secret"}`, "bootc", encode("me:secret")},
		{"docker.io", `{}`, "", ""},
		{"quay.io", `{"password": "token"}`, "", ""},
	} {
		spec := inventory.Spec{
			Image:  &inventory.Image{URL: "oci://registry-1.docker.io/os/disk:1", OCIAuthSecretName: "s"},
			Ironic: inventory.NodeSettings{Interfaces: map[string]string{"deploy": c.deploy}},
		}
		result := readWithSecret(t, spec, ".dockerconfigjson", `{"auths": {"`+c.registry+`": `+c.entry+`}}`)
		missing := result.described.Missing
		if got := result.deployment.pull; got != c.want || strings.Contains(missing, "no login for docker.io") != (c.want == "") {
			t.Errorf("%s for %s gives %q, %q", c.entry, c.registry, got, missing)
		}
	}
}

func TestUserDataThatJSONCannotCarryIsRefused(t *testing.T) {
	spec := inventory.Spec{UserData: &inventory.SecretRef{Name: "s"}}
	if missing := readWithSecret(t, spec, "userData", "\x1f\x8b\x08\xff").described.Missing; !strings.Contains(missing, "not UTF-8") {
		t.Errorf("gzip gives %q", missing)
	}
	if missing := readWithSecret(t, spec, "userData", "#cloud-config\n# é\n").described.Missing; missing != "" {
		t.Errorf("text gives %q", missing)
	}
}

func TestMetaDataArrivesAsItWasTyped(t *testing.T) {
	spec := inventory.Spec{MetaData: &inventory.SecretRef{Name: "s"}}
	for text, want := range map[string]string{
		"version: 1.10\nrack: 0123\ncountry: NO\non: 1e5\n":        `{"country":"NO","on":"1e5","rack":"0123","version":"1.10"}`,
		"mtu: 9000\nshare: 0.5\nup: true\nvlans: [10, '20']\n":     `{"mtu":9000,"share":0.5,"up":true,"vlans":[10,"20"]}`,
		"{\r\n\t\"links\": [{\"mtu\": 9000}], \"none\": null\r\n}": `{"links":[{"mtu":9000}],"none":null}`,
		"# nothing yet\n": `{}`,
	} {
		read := readWithSecret(t, spec, "metaData", text)
		if read.described.Missing != "" {
			t.Fatalf("%q: %s", text, read.described.Missing)
		}
		drive, err := read.deployment.configDrive(&inventory.Host{}, &drift.Node{})
		if err != nil {
			t.Fatal(err)
		}
		meta := drive["meta_data"].(map[string]any)
		for _, ours := range []string{"uuid", "name", "hostname", "local-hostname", "local_hostname"} {
			delete(meta, ours)
		}
		if got, _ := json.Marshal(meta); string(got) != want {
			t.Errorf("%q became %s", text, got)
		}
	}
	for text, want := range map[string]string{"a: 1\nb: [hunter2\n": "line 2", "- hunter2\n": "line 1", "a: 1\n---\nb: hunter2\n": "line 3"} {
		if got := readWithSecret(t, spec, "metaData", text).described.Missing; !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q is refused with %q", text, got)
		}
	}
}
