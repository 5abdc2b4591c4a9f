package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatATemplateMayRead(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"cluster/token": "one\r\n", "cluster/key": "one\ntwo\n", "ns/cluster/token": "theirs", "root/password": "hash",
		"bmc/username": "admin", "bmc/password": "hunter2", "forge/token": "hunter2", "git-token": "hunter2",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("forge", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("T_IPMI_USERNAME", "admin")
	t.Setenv("T_IPMI_PASSWORD", "hunter2")
	t.Setenv("T_PULL_DOCKERCONFIGJSON", "hunter2")
	store, err := New(Options{Dir: dir, EnvPrefix: "T", OwnFiles: []string{filepath.Join(dir, "forge", "token")}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ namespace, name, key, value, refusal string }{
		{"", "cluster", "token", "one", ""},
		{"", "cluster", "key", "one\ntwo\n", ""},
		{"ns", "cluster", "token", "theirs", ""},
		{"", "root", "password", "hash", ""},
		{"", "bmc", "password", "", "BMC's login"},
		{"ns", "bmc", "username", "", "BMC's login"},
		{"", "IPMI", "Pass-word", "", "BMC's login"},
		{"", "pull", "dockerconfigjson", "", "pull secret"},
		{"", "forge", "token", "", "agent's configuration"},
		{"ns", "link", "token", "", "agent's configuration"},
		{"", "git-token", "value", "", "not found"},
		{"", "..", "git-token", "", "a secret's name"},
	} {
		value, _, err := store.View(nil, nil).ForTemplate(t.Context(), c.namespace, c.name, c.key)
		if value.Reveal() != c.value || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%v gives %q, %v", c, value.Reveal(), err)
		}
	}
}
