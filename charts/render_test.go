//go:build e2e

package charts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

func run(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf(`this needs %s: run "make tools", then "make e2e"`, program)
	}
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return string(out), err
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// template renders the example, with more values over it.
func template(t *testing.T, values string) (string, error) {
	return run(t, "helm", "template", "metalsync", "metalsync", "--namespace", "metal",
		"--values", "example-values.yaml", "--values", writeFile(t, filepath.Join(t.TempDir(), "values.yaml"), values))
}

// render returns the objects by "Kind/name".
func render(t *testing.T, values string) map[string]*yaml.Node {
	t.Helper()
	out, err := template(t, values)
	must(t, err)
	documents, problem := yamldoc.Parse([]byte(out))
	if problem != nil {
		t.Fatal(problem)
	}
	objects := map[string]*yaml.Node{}
	for _, document := range documents {
		name := yamldoc.Scalar(document, "kind") + "/" + yamldoc.Scalar(document, "metadata", "name")
		if objects[name] != nil {
			t.Fatalf("%s is rendered twice", name)
		}
		objects[name] = document
	}
	return objects
}

const mountedAt = "/etc/metalsync/metalsync.yaml"

func configOf(t *testing.T, objects map[string]*yaml.Node, site string) *config.Config {
	t.Helper()
	cfg, err := config.Parse(mountedAt, []byte(yamldoc.Scalar(objects["ConfigMap/metalsync-"+site], "data", "metalsync.yaml")))
	must(t, err)
	return cfg
}

func TestRenderedConfigurationFitsThePod(t *testing.T) {
	objects := render(t, "")
	cfg := configOf(t, objects, "lab")
	var container struct {
		Args         []string
		VolumeMounts []struct {
			MountPath string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	must(t, yamldoc.Find(objects["Deployment/metalsync-lab"], "spec", "template", "spec", "containers", "0").Decode(&container))
	var mounts []string
	for _, mount := range container.VolumeMounts {
		mounts = append(mounts, mount.MountPath)
	}
	for _, path := range []string{mountedAt, cfg.CacheDir, filepath.Dir(cfg.Git.TokenFile), cfg.Secrets.Dir + "/r1"} {
		if !slices.Contains(mounts, path) {
			t.Errorf("%s is not among the mounts %q", path, mounts)
		}
	}
	if strings.HasPrefix(cfg.Forge.TokenFile, cfg.Secrets.Dir) {
		t.Error("a host could name the forge's token")
	}
	if cfg.Site != "lab" || cfg.Listen != ":8080" || cfg.Lease.Name != "metalsync-lab" {
		t.Errorf("got %+v", cfg)
	}
	if want := []string{"run", "-c", mountedAt}; !slices.Equal(container.Args, want) {
		t.Errorf("got %q, want %q", container.Args, want)
	}
}

func TestCronJobHasNoAccessToKubernetes(t *testing.T) {
	objects := render(t, "")
	pod := yamldoc.Find(objects["CronJob/metalsync-edge"], "spec", "jobTemplate", "spec", "template", "spec")
	var args []string
	must(t, yamldoc.Find(pod, "containers", "0", "args").Decode(&args))
	if want := []string{"apply", "-c", mountedAt, "--exit-zero", "--timeout", "600s"}; !slices.Equal(args, want) {
		t.Errorf("got %q, want %q", args, want)
	}
	if configOf(t, objects, "edge").Lease.Name != "" || objects["Role/metalsync-edge"] != nil {
		t.Error("it has a Lease or a Role")
	}
	if yamldoc.Scalar(pod, "automountServiceAccountToken") != "false" {
		t.Error("it has a token")
	}
}

// This also shows that schemas/config.json accepts a file that uses nearly every key.
func TestEverySettingSurvivesTheChart(t *testing.T) {
	full := readFile(t, "../internal/config/testdata/full.yaml")
	want, err := config.Parse(mountedAt, []byte(full))
	must(t, err)
	own := regexp.MustCompile(`(?m)^(site|listen|cacheDir|lease):.*\n`).ReplaceAllString(full, "")
	objects := render(t, "defaults: {config: {images: {check: true}, rollout: {canary: 5}}}\n"+
		"sites:\n lab:\n  networkPolicy: {enabled: false}\n  config:\n   "+strings.ReplaceAll(own, "\n", "\n   "))
	got := configOf(t, objects, "lab")
	want.Listen, want.CacheDir, want.Lease = got.Listen, got.CacheDir, got.Lease
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if objects["NetworkPolicy/metalsync-lab"] != nil {
		t.Error("the site's values did not replace the defaults")
	}
	if objects["NetworkPolicy/metalsync-edge"] == nil || configOf(t, objects, "edge").Rollout.Canary != 5 {
		t.Error("the site's values reached another site")
	}
}

func TestOnlyTheChangedSiteRestarts(t *testing.T) {
	checksum := func(values string) string {
		return yamldoc.Scalar(render(t, values)["Deployment/metalsync-lab"], "spec", "template", "metadata", "annotations", "checksum/config")
	}
	before := checksum("")
	if checksum("sites: {lab: {config: {mode: apply}}}") == before || checksum("sites: {edge: {config: {mode: apply}}}") != before {
		t.Error("the checksum must follow the site's own configuration")
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	const sharedHost = `sites: {edge: {workload: Deployment, config: {forge: {webhookSecretFile: w}},
  ingress: {enabled: true, host: metalsync-lab.example.com}}}`
	for values, want := range map[string]string{
		"sites: null":                                                  "sites is empty",
		"sites: {Lab_1: {}}":                                           "Lab_1",
		"sites: {new: {}}":                                             "sites.new.config.bmc.allow is required",
		"image: {repository: ''}":                                      "image.repository is required",
		"image: {digest: latest}":                                      "/image/digest",
		"replicas: 2":                                                  "'replicas' not allowed",
		"defaults: {workload: Job}":                                    "/defaults/workload",
		"sites: {lab: {replicas: -1}}":                                 "/sites/lab/replicas",
		"sites: {lab: {hostSecrets: [../x]}}":                          "/sites/lab/hostSecrets/0",
		"sites: {lab: {config: {limits: {atonce: 1}}}}":                "'atonce' not allowed",
		"sites: {lab: {config: {git: {poll: 15}}}}":                    "/sites/lab/config/git/poll",
		"sites: {lab: {config: {listen: ':1'}}}":                       "/sites/lab/config/listen",
		"defaults: {config: {lease: {name: shared}}}":                  "/defaults/config/lease/name",
		"defaults: {config: {git: {url: 'https://u:hunter2@h/f'}}}":    "holds credentials",
		"sites: {lab: {ingress: {host: ''}}}":                          "ingress.host is required",
		"sites: {lab: {config: {forge: {webhookSecretFile: ''}}}}":     "needs config.forge.webhookSecretFile",
		"sites: {edge: {ingress: {enabled: true, host: example.com}}}": "takes no webhooks",
		sharedHost: "is also that of edge",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v, want %s", values, err, want)
		}
	}
}

func TestValuesInTheManual(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/kubernetes.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("found no examples")
	}
	for _, block := range blocks {
		objects := render(t, block[1])
		for name := range objects {
			if site, found := strings.CutPrefix(name, "ConfigMap/metalsync-"); found {
				configOf(t, objects, site)
			}
		}
	}
}
