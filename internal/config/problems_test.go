package config

import (
	"fmt"
	"strings"
	"testing"
)

// Each section has one fault. Wherever "hunter2" is, it stands for a secret.
var faults = []struct{ section, want string }{
	{"site:", "site: required"},
	{"site: [a]", "site: expected"},
	{"site: my lab", "site: expected up to 63"},
	{"site: a..b", "site: expected up to 63"},
	{"mode: observ", `did you mean "observe"`},
	{"limts: {atOnce: 1}", `did you mean "limits"`},
	{"listen: 8080", "listen: expected address:port"},
	{"listen: ':70000'", "listen: expected address:port"},
	{"cacheDir: ~/cache", "not expanded"},
	{"git: {url: 'https://u:hunter2/x@h/f'}", "git.url: not a valid URL"},
	{"git: {url: 'https://u:12#hunter2@h/f'}", "git.url: not a valid URL"},
	{"git: {url: 'u:hunter2@h/f'}", "must start with http://"},
	{"git: {url: 'https:/h/f'}", "must start with http://"},
	{"git: {url: 'ftp://hunter2@h/f'}", "git.url: expected http://"},
	{"git: {url: 'file://fleet'}", "absolute path"},
	{"git: {url: /f, statusBranch: main}", "must differ"},
	{"git: {url: /f, branch: metalsync/lab}", "must differ"},
	{"git: {url: /f, branch: metalsync}", "cannot hold both"},
	{"git: {url: /f, branch: refs/heads/main}", "without refs/heads/"},
	{"git: {url: /f, statusBranch: 'a b'}", "Git does not accept"},
	{"git: {url: /f, path: a/../..}", "inside the repository"},
	{"discovery: {credentialsName: factory}", "discovery.networks: required"},
	{"discovery: {networks: [10.20.3.0/24]}", "discovery.credentialsName: required"},
	{"discovery: {networks: [10.21.3.0/24], credentialsName: f}", "10.21.3.0/24 is not in bmc.allow"},
	{"discovery: {networks: [10.20.0.0/17], credentialsName: f}", "the limit of one scan is 16,384 addresses"},
	{"discovery: {networks: ['https://u:hunter2@10.20.3.1'], credentialsName: f}", "expected a network"},
	{"discovery: {networks: [10.20.3.1], credentialsName: f, schedule: hourly}", "discovery.schedule: "},
	{"discovery: {scheme: ipmi}", "discovery.scheme: expected"},
	{"discovery: {port: 70000}", "between 1 and 65535"},
	{"approvals: {destructive: 1}", "needs forge.repo"},
	{"git: {url: /f, token: hunter2}", "tokenFile"},
	{`git: {url: /f, sshKeyFile: "-----BEGIN\nhunter2\n"}`, "git.sshKeyFile: "},
	{"git: {url: /f, poll: 15}", "give a unit"},
	{"git: {url: /f, timeout: 0s}", "longer than zero"},
	{"git: {url: /f, tls: {certFile: c}}", "set together"},
	{"ironic: {url: 'u:hunter2@ironic:6385'}", "must start with http://"},
	{"ironic: {url: 'http://i:99999'}", "up to 65535"},
	{"ironic: {url: 'http://i', password: hunter2}", "passwordFile"},
	{"ironic: {url: 'http://i', username: u}", "ironic.passwordFile: required"},
	{"ironic: {cloud: a, fromEnv: true}", "choose one way"},
	{"ironic: {cloud: a, username: u, passwordFile: p}", "choose one way"},
	{"ironic: {url: 'http://i', cloudsFile: c}", "ironic.cloud: required"},
	{"ironic: {url: 'http://i', ramdisks: {arm64: {deploy_iso: a}}}", `did you mean "aarch64"`},
	{"ironic: {url: 'http://i', ramdisks: {aarch64: {deploy_kernel: a}}}", "both deploy_kernel and deploy_ramdisk"},
	{"ironic: {url: 'http://i', ramdisks: {aarch64: {deploy_iso: ''}}}", "has no value"},
	{"ironic: {url: 'http://i', ramdisks: {aarch64: {deploy_iso: a, redfish_password: hunter2}}}", "expected one of deploy_iso"},
	{"ironic: {url: 'http://i', driverInfo: {a.b: c}}", "can patch only"},
	{"ironic: {url: 'http://i', driverInfo: {'redfish_password:hunter2'}}", "can patch only"},
	{"ironic: {url: 'http://i', driverInfo: {deploy_iso: }}", "has no value"},
	{"ironic: {url: 'http://i', driverInfo: {redfish_address: x}}", "cannot be set here"},
	{"ironic: {url: 'http://i', driverInfo: {redfish_system_id: x}}", "cannot be set here"},
	{"ironic: {url: 'http://i', driverInfo: {ipmi_port: 1}}", "cannot be set here"},
	{"ironic: {url: 'http://i', driverInfo: {ipmi_hex_kg_key: hunter2}}", "cannot be set here"},
	{"ironic: {url: 'http://i', driverInfo: {ipmi_password: hunter2}}", "cannot be set here"},
	{"secrets: {command: [vault read hunter2]}", "no shell splits"},
	{"secrets: {command: vault read hunter2}", "expected a list"},
	{"secrets: {age: {dir: sealed}}", "identityFile: required"},
	{"secrets: {age: {dir: ., identityFile: k}}", "below the root"},
	{"secrets: {envPrefix: BMC-}", "variable's name"},
	{"bmc: {allow: []}", "bmc.allow: required"},
	{"bmc: {allow: 10.0.0.0/8}", "expected a list"},
	{"bmc: {allow: [10.0.0.0/8, 'https://u:hunter2@bmc']}", "bmc.allow[1]: expected one network"},
	{"limits: {atOnce: 0}", "at least 1"},
	{"limits: {backoff: -1s}", "negative"},
	{"limits: {overdue: {deploy_wait: 1h}}", `did you mean "wait call-back"`},
	{"limits: {overdue: {cleanwait: 1h}}", `did you mean "clean wait"`},
	{"limits: {overdue: {active: 1h}}", "which are verifying"},
	{"limits: {overdue: {deploying: 30}}", "give a unit"},
	{"limits: {overdue: {clean wait: 0s}}", "longer than zero"},
	{"rollout: {perLabel: [{label: rack}]}", "perLabel[0].atOnce: must be at least 1"},
	{"rollout: {perLabel: [{label: role=db, atOnce: 1}]}", "name alone"},
	{"rollout: {perLabel: [{label: a, atOnce: 1}, {label: a, atOnce: 2}]}", "perLabel[1].label: an earlier item"},
	{"rollout: {soak: -1m}", "negative"},
	{"rollout: {canary: 0, soak: 1m}", "rollout.soak: needs a canary"},
	{"rollout: {canary: 0, promote: manual}", "rollout.promote: needs a canary"},
	{"rollout: {promote: later}", "manual"},
	{"rollout: {windows: [{duration: 1h}]}", "schedule: required"},
	{"rollout: {windows: [{schedule: '@daily'}]}", "duration: must be longer"},
	{"rollout: {windows: [{schedule: '@every 1h', duration: 1h}]}", "no fixed start"},
	{"rollout: {windows: [{schedule: '@daily', duration: 1h, timeZone: London}]}", "unknown time zone"},
	{"rollout: {windows: [{schedule: 'TZ=UTC @daily', duration: 1h, timeZone: UTC}]}", "keep one"},
	{"hooks: {drain: {timeout: 1m}}", "needs command or url"},
	{"hooks: {drain: {command: ./drain}}", "expected a list"},
	{"hooks: {drain: {command: [a], url: 'http://h/?t=hunter2'}}", "not both"},
	{"hooks: {health: {command: [a], tokenFile: t}}", "go with url"},
	{"images: {allow: []}", "any origin or none"},
	{"images: {allow: ['https://h/hunter2']}", "expected an origin"},
	{"alerts: {url: 'chat.example.com/hunter2'}", "must start with http://"},
	{"alerts: {url: 'https://h/hunter2', urlFile: f}", "not both"},
	{"alerts: {tokenFile: f}", "alerts.url: required"},
	{"forge: {kind: gitea, repo: a/b, tokenFile: t}", "forge.url: required"},
	{"forge: {kind: github, repo: a/b}", "forge.tokenFile: required"},
	{"forge: {kind: github, repo: github.com/a/b, tokenFile: t}", "expected owner/name"},
	{"forge: {kind: gitlab, url: 'https://hunter2@h', repo: a/b/c, tokenFile: t}", "web address alone"},
	{"forge: {kind: gitlab, repo: a/b, app: {id: 1, installationID: 2, keyFile: k}}", "only GitHub has apps"},
	{"forge: {kind: github, repo: a/b, tokenFile: t, app: {id: 1, installationID: 2, keyFile: k}}", "either this or forge.tokenFile"},
	{"forge: {kind: github, repo: a/b, app: {id: 1, keyFile: k}}", "forge.app.installationID: "},
	{"forge: {kind: github, repo: a/b, app: {id: 1, installationID: 2}}", "forge.app.keyFile: required"},
	{"git: {url: /f, author: {name: 'Bot <bot@example.com>'}}", "goes in git.author.email"},
	{"git: {url: /f, author: {email: bot}}", "git.author.email: expected an address"},
	{"forge: {webhookSecretFile: w}", "forge.kind: required"},
	{"shard: {selector: 'rack in r1'}", "label selector"},
	{"shard: {conductorGroup: hall a}", "Ironic takes"},
	{"shard: {ironicShard: 'a,b'}", "one shard"},
	{"lease: {name: My_Lease}", "Kubernetes name"},
	{"lease: {namespace: metal}", "lease.name: required"},
	{"lease: {name: a, duration: 2500ms}", "whole seconds"},
	{"schedule: 'CRON_TZ=UTC'", "five fields"},
	{"schedule: 'TZ=UTC TZ=UTC'", "five fields"},
	{"schedule: 'TZ=Local @daily'", "unknown time zone"},
	{"schedule: '0 */5 * * * *'", "found 6"},
	{"schedule: 5m", "@every 30s"},
	{"schedule: '0 0 30 2 *'", "never comes"},
	{"schedule: '0 0 * * 7'", "Sunday is 0"},
	{"schedule: '0 0 * * FRI-MON'", "run upwards"},
	{"schedule: ', * * * *'", "the minute must be"},
	{"schedule: '0 *-5 * * *'", "the hour must be"},
	{"schedule: '*/90 * * * *'", "step is over 60"},
	{"schedule: '@hourlly'", `did you mean "@hourly"`},
	{"schedule: '@every 0s'", "whole seconds"},
	{"schedule: '@every 1500ms'", "whole seconds"},
	{"schedule: '@every 1d'", "24h"},
	{"schedule: */5 * * * *", "quotes"},
	{"schedule: @daily", "quotes"},
}

func TestEachFaultGivesOneProblemOnItsLine(t *testing.T) {
	for _, fault := range faults {
		_, err := Parse(testPath, []byte(with(fault.section)))
		got := fmt.Sprint(err)
		if !strings.HasPrefix(got, testPath+":5: ") || !strings.Contains(got, fault.want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot:  %s\nwant: %s", fault.section, got, fault.want)
		}
	}
}

func TestProblemsComeTogetherInOrder(t *testing.T) {
	_, err := Parse("c.yaml", []byte("git:\n  url: /f\n  pol: 1s\n  statusBranch: main\nbmc:\n  allow:\n    - 10.0.0.0/8\n    - 10.0.0.0/33\nsite: a\n---\nsite: b\n"))
	want := []string{"c.yaml:1: ironic.url: required", "c.yaml:3: git: unknown field", "c.yaml:4: git.statusBranch", "c.yaml:8: bmc.allow[1]", "c.yaml:11: a second document"}
	got := strings.Split(fmt.Sprint(err), "\n")
	for i := range want {
		if len(got) != len(want) || !strings.HasPrefix(got[i], want[i]) {
			t.Fatalf("got\n%v", err)
		}
	}
}

func TestFilesThatAreNoConfiguration(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                            "is empty",
		"apiVersion: metalsync/v1\nkind: Host\n": "inventory",
		"hunter2\n":                              "key: value",
		strings.Repeat("a", maxSize+1):           "larger than 1 MiB",
		minimal + strings.Repeat("a: 1\n", 150):  "and 50 more problems",
	} {
		if _, err := Parse(testPath, []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
	if _, err := Load(t.TempDir()); err == nil || !strings.Contains(err.Error(), "is a directory") {
		t.Errorf("a directory gave %v", err)
	}
}
