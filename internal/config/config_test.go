package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const (
	testPath = "/etc/m/c.yaml"
	minimal  = "site: lab\ngit: {url: /fleet}\nironic: {url: 'http://127.0.0.1:6385'}\nbmc: {allow: [10.20.0.0/16]}\n"
)

// with returns the minimal file with one more section, or another in place of its own, from line 5.
func with(section string) string {
	name, _, _ := strings.Cut(section, ":")
	return strings.Replace("\n"+minimal, "\n"+name+":", "\n#", 1)[1:] + section + "\n"
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := Parse(testPath, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFullFile(t *testing.T) {
	cfg := mustParse(t, read(t, "testdata/full.yaml"))
	for _, c := range [][2]any{
		{cfg.Git.URL, "/etc/fleet.git"},
		{cfg.Git.Path, "hosts"},
		{cfg.CacheDir, "/etc/m/cache"},
		{cfg.PauseFile, "/run/pause"},
		{cfg.Secrets.Dir, "/etc/m/secrets"},
		{cfg.Secrets.Age.Dir, "sealed"},
		{cfg.Secrets.Command, []string{"/etc/m/bin/lookup", "a/b"}},
		{cfg.Hooks.Drain.Command, []string{"drain", "./argument"}},
		{cfg.Hooks.Drain.Timeout, 20 * time.Minute},
		{cfg.Hooks.Health.Timeout, 10 * time.Minute},
		{cfg.Lease.Kubeconfig, "/etc/m/kubeconfig"},
		{cfg.Ironic.DriverInfo, map[string]any{"deploy_iso": "http://images.example.com/ipa.iso", "redfish_verify_ca": false, "ipmi_terminal_port": 8023}},
		{cfg.Limits.Overdue, map[string]time.Duration{"wait call-back": 45 * time.Minute, "service wait": 3 * time.Hour}},
		{cfg.Limits.WipesPerHour, 0},
		{cfg.Rollout.Canary, 0},
		{cfg.Rollout.PerLabel, []LabelLimit{{"rack", "", 1}, {"role", "control-plane", 1}}},
		{cfg.Images.Check, false},
		{cfg.Forge.Kind, "gitea"},
		{cfg.Forge.DriftPullRequest, false},
		{cfg.Shard.ConductorGroup, "hall-a"},
		{cfg.Shard.Selector.Matches(map[string]string{"rack": "r2"}), true},
		{cfg.Shard.Selector.Matches(map[string]string{"rack": "r2", "spare": ""}), false},
		{cfg.Shard.Selector.Matches(nil), false},
		{mustParse(t, minimal).Shard.Selector.Matches(nil), true},
		{Selector{}.Matches(nil), true},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %#v, want %#v", c[0], c[1])
		}
	}
}

func TestEveryFileIsResolved(t *testing.T) {
	values := leaves(mustParse(t, read(t, "testdata/full.yaml")))
	values["ironic.cloudsFile"] = mustParse(t, with("ironic: {cloud: a, cloudsFile: clouds.yaml}")).Ironic.CloudsFile
	values["forge.app.keyFile"] = mustParse(t, with("forge: {kind: github, repo: a/b, app: {id: 1, installationID: 2, keyFile: k}}")).Forge.App.KeyFile
	for key, value := range values {
		if !strings.HasSuffix(key, "File") || value == "" && strings.Contains(key, ".tls.") || key == "hooks.drain.tokenFile" {
			continue
		}
		if !filepath.IsAbs(value.(string)) {
			t.Errorf("%s is %q", key, value)
		}
	}
}

func TestGitURLs(t *testing.T) {
	for typed, want := range map[string]string{
		"fleet":                            "/etc/m/fleet",
		"./odd:name":                       "/etc/m/odd:name",
		"file:///srv/fleet":                "file:///srv/fleet",
		"git@git.example.com:infra/fleet":  "git@git.example.com:infra/fleet",
		"git@[::1]:fleet":                  "git@[::1]:fleet",
		"ssh://git@git.example.com:2222/f": "ssh://git@git.example.com:2222/f",
		"https://u:p%23@git.example.com/f": "https://u:p%23@git.example.com/f",
	} {
		if got := mustParse(t, with("git: {url: '"+typed+"'}")).Git.URL; got != want {
			t.Errorf("%s became %s", typed, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := read(t, "testdata/full.yaml")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	want := leaves(mustParse(t, text))
	for name, variant := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       string(wide),
		"separators":   "---\n" + text + "---\n",
		"spellings":    strings.NewReplacer(": true", ": Yes", "atOnce: 2", `atOnce: "2"`, "observe", "Observe", "3m", "180 s").Replace(text),
	} {
		if got := leaves(mustParse(t, variant)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestEmptyValuesTakeTheDefaults(t *testing.T) {
	got := mustParse(t, minimal+"mode: ''\nlisten: ''\nschedule: ''\nlimits:\nlog: {level: ''}\nforge: {}\n")
	if want := mustParse(t, minimal); !reflect.DeepEqual(leaves(got), leaves(want)) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestExample(t *testing.T) {
	cfg, err := Load("../../examples/metalsync.yaml")
	if err != nil {
		t.Fatal(err)
	}
	secrets, _ := filepath.Abs("../../examples/secrets")
	if cfg.Git.Path != "fleet" || !slices.Equal(cfg.BMC.Allow, []string{"10.20.0.0/16"}) || cfg.Secrets.Dir != secrets {
		t.Errorf("got %+v", cfg)
	}
}

func TestTemplateKeepsItsArgumentsAsText(t *testing.T) {
	const gitURL = `/srv/a "b" #c: d\é`
	allow := []string{"*.bmc.example.com", "fd00::/8"}
	text := string(Template("007", gitURL, "http://[::1]:6385", allow))
	cfg := mustParse(t, text)
	if cfg.Site != "007" || cfg.Mode != ModeObserve || cfg.Git.URL != gitURL || !slices.Equal(cfg.BMC.Allow, allow) {
		t.Errorf("got %+v", cfg)
	}
	_, optional, _ := strings.Cut(text, "\ngit:")
	uncommented := strings.NewReplacer("\n# ", "\n", "\n  # ", "\n  ").Replace(optional)
	if cfg := mustParse(t, "site: lab\ngit:"+uncommented); !cfg.Forge.Enabled() || cfg.Git.Path != "hosts" {
		t.Errorf("without the comment marks, got %+v", cfg)
	}
	if _, err := Parse(testPath, Template("lab\nmode: apply", "/f", "http://i", allow)); err == nil || !strings.Contains(err.Error(), "site: ") {
		t.Errorf("a site with a line break gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(read(f, "testdata/full.yaml"))
	f.Add(minimal)
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := Parse(testPath, []byte(text))
		if err != nil {
			for line := range strings.Lines(err.Error()) {
				if !strings.HasPrefix(line, testPath+":") {
					t.Fatalf("no position in %q", line)
				}
			}
		} else if cfg.Site == "" || cfg.Git.Branch == cfg.Git.StatusBranch || cfg.Limits.AtOnce < 1 || len(cfg.BMC.Allow) == 0 {
			t.Fatalf("accepted %+v", cfg)
		}
	})
}

func TestAMoveFromAKeystoneRegionCanBeConfirmed(t *testing.T) {
	const old = "https://keystone.example.com#RegionOne"
	if got := mustParse(t, with("ironic: {url: 'http://127.0.0.1:6385', movedFrom: '"+old+"'}")).Ironic.MovedFrom; got != old {
		t.Error(got)
	}
}
