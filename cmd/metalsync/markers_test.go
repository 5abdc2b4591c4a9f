package main

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/sim"
)

// Each marker holds the word below, so that any part of one shows, however it was quoted.
const (
	markerWord   = "m4rker"
	bmcMarker    = `bmc "m4rker" p@ss`
	userMarker   = "#cloud-config\npassword: user-m4rker\n"
	gitMarker    = "git-m4rker"
	ironicMarker = "ironic-m4rker"
	forgeMarker  = "forge-m4rker"
	biosMarker   = "bios-m4rker"
	imageMarker  = "image-m4rker"
)

// disguises lists the forms in which a marker could slip out. Hashes are often cut short.
func disguises() []string {
	forms := []string{markerWord}
	for _, marker := range []string{bmcMarker, userMarker, gitMarker, ironicMarker, forgeMarker, biosMarker, imageMarker} {
		for _, text := range []string{marker, "admin:" + marker, "agent:" + marker} {
			data := []byte(text)
			a, b, c, d := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data)
			for _, sum := range [][]byte{a[:], b[:], c[:], d[:]} {
				forms = append(forms, hex.EncodeToString(sum[:4]), base64.StdEncoding.EncodeToString(sum[:6]))
			}
			forms = append(forms, base64.RawStdEncoding.EncodeToString(data))
		}
	}
	return forms
}

func wantNoMarker(t *testing.T, place, text string) {
	t.Helper()
	for _, form := range disguises() {
		if at := strings.Index(text, form); at >= 0 {
			t.Errorf("%s holds %q: %s", place, form, text[max(at-150, 0):min(at+50, len(text))])
		}
	}
}

func (r result) hasNoMarker() result {
	r.t.Helper()
	wantNoMarker(r.t, fmt.Sprint("the output of ", r.args), r.stdout+r.stderr)
	return r
}

// echoingServer refuses every request, and repeats its login in every form.
func echoingServer(t *testing.T, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{
			"message": fmt.Sprintf("echo %s %s %s", password, url.QueryEscape(password), r.Header.Get("Authorization")),
		}})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// markedSite has a host that deploys, and three whose BMC or Ironic echoes their secrets in errors.
func markedSite(t *testing.T) (s *site, good *sim.Machine) {
	s = newSite(t, sim.IronicOptions{Username: "agent", Password: ironicMarker})
	s.settings["ironic"] = fmt.Sprintf("{url: %q, driverInfo: {deploy_iso: %q}}",
		strings.Replace(s.ironic.URL(), "//", "//agent:"+ironicMarker+"@", 1), s.fleet.Images().DeployISO()+"?token="+imageMarker)
	s.settings["limits"], s.settings["log"] = "{attempts: 1}", "{level: debug}"
	s.write("secrets/bmc/password", bmcMarker)
	s.write("secrets/cloud-init/userData", userMarker)
	good = s.machine(sim.MachineSpec{Name: "good", Password: bmcMarker, BIOS: map[string]string{"LogicalProc": "Enabled", "AdminPwd": "old-" + biosMarker}})
	s.declareMarked(good, "v1.qcow2")
	s.declareMarked(s.machine(sim.MachineSpec{Name: "refused", Password: bmcMarker, BIOS: good.State().BIOS}), "refused.qcow2")
	// Ironic quotes the settings that did not apply.
	stubborn := s.machine(sim.MachineSpec{Name: "stubborn", Password: bmcMarker, BIOS: good.State().BIOS})
	stubborn.SetFaults(sim.Faults{BIOSNeverApplies: true})
	s.declareMarked(stubborn, "stubborn.qcow2")
	s.write("hosts/echo.yaml", hostDocument("echo", "redfish-virtualmedia+"+echoingServer(t, http.StatusInternalServerError)+sim.SystemPath))
	s.ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
		node, _ := s.ironic.Node("refused")
		if node.UUID == "" || !strings.Contains(r.Path, node.UUID) || !strings.Contains(r.Body, `"target":"active"`) {
			return sim.Interference{}
		}
		return sim.Interference{Status: http.StatusBadRequest, Message: fmt.Sprintf("echo %s %s %v %s", bmcMarker, ironicMarker, node.InstanceInfo["image_source"], r.Body)}
	}})
	s.commit()
	return s, good
}

func (s *site) declareMarked(m *sim.Machine, image string) {
	s.declare(m, "online: true", strings.Replace(s.image(image), image, image+"?token="+imageMarker, 1), "userData: {name: cloud-init}",
		"bios: {LogicalProc: Disabled, AdminPwd: "+biosMarker+"}")
}

// searchStatus looks through every commit that the agent has pushed.
func (s *site) searchStatus() {
	s.t.Helper()
	for ref, tip := range s.refs() {
		if !strings.Contains(ref, "/metalsync/") {
			continue
		}
		must(s.t, s.repo.Fetch(s.t.Context(), tip))
		for entry, err := range s.repo.Log(tip) {
			must(s.t, err)
			wantNoMarker(s.t, "a message on "+ref, entry.Message)
			tree, err := s.repo.Tree(entry.Commit)
			must(s.t, err)
			must(s.t, fs.WalkDir(tree, ".", func(path string, file fs.DirEntry, err error) error {
				if err != nil || file.IsDir() {
					return err
				}
				data, err := tree.ReadFile(path)
				// The branch of the drift pull request carries the operator's own files along.
				if !s.pushed[string(data)] {
					wantNoMarker(s.t, path+" on "+ref, string(data))
				}
				return err
			}))
		}
	}
}

func TestNoCommandShowsASecret(t *testing.T) {
	t.Parallel()
	s, good := markedSite(t)
	s.run("plan").exits(2).hasNoMarker()
	s.run("apply").exits(2).hasNoMarker()
	// The markers must have gone where they belong, and have come back in errors.
	node, _ := s.ironic.Node("good")
	if stored := fmt.Sprint(node.DriverInfo, node.InstanceInfo); !strings.Contains(stored, bmcMarker) || !strings.Contains(stored, userMarker) ||
		!strings.Contains(good.State().Running, imageMarker) || good.State().BIOS["AdminPwd"] != biosMarker {
		t.Fatalf("Ironic has %s, and the machine %+v", stored, good.State())
	}
	s.run("explain", "echo").exits(0).prints("500").hasNoMarker()
	s.run("explain", "refused").exits(0).prints("echo ").hasNoMarker()
	s.run("explain", "stubborn").exits(0).prints("are not updated").hasNoMarker()
	s.ironic.Change("refused", func(n *sim.Node) {
		n.ProvisionState, n.LastError = "deploy failed", "the BMC said: bad password "+bmcMarker
		n.Maintenance, n.Fault, n.MaintenanceReason = true, "power failure", n.LastError
	})
	s.run("explain", "refused").exits(0).prints("bad password").hasNoMarker()

	s.declareMarked(good, "v2.qcow2")
	s.commit()
	s.run("grant", "--all").exits(0).prints("v2.qcow2").hasNoMarker()
	for _, line := range []string{"plan", "plan -o json", "plan -o markdown", "apply -o json", "explain good", "explain good -o json", "check", "check -o json"} {
		args := strings.Fields(line)
		if r := s.run(args[0], args[1:]...).hasNoMarker(); r.code == 1 {
			t.Errorf("%+v", r)
		}
	}
	s.run("import", "--out", s.path("imported")).exits(0).hasNoMarker()
	for _, file := range []string{"profiles.yaml", "good.yaml", "refused.yaml"} {
		wantNoMarker(t, file, readFile(t, s.path("imported/"+file)))
	}
	for _, node := range s.ironic.Nodes() {
		if node.Fault != "" {
			node.MaintenanceReason = "" // Ironic wrote it
		}
		wantNoMarker(t, "the tag of "+node.Name, fmt.Sprint(node.Extra, node.MaintenanceReason, node.ProtectedReason, node.Description))
	}
	s.searchStatus()
}

func TestNoErrorShowsTheLoginOfGitOrIronic(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized} {
		server := echoingServer(t, status)
		withLogin := func(password string) string { return strings.Replace(server, "//", "//agent:"+password+"@", 1) }
		for _, c := range []struct{ key, value string }{
			{"git", fmt.Sprintf("{url: %q}", withLogin(gitMarker))},
			{"git", fmt.Sprintf("{url: %q, username: agent, tokenFile: git-token}", server)},
			{"ironic", fmt.Sprintf("{url: %q}", withLogin(ironicMarker))},
			{"ironic", fmt.Sprintf("{url: %q, username: agent, passwordFile: ironic-password}", server)},
		} {
			s := newSite(t, sim.IronicOptions{})
			s.write("git-token", gitMarker)
			s.write("ironic-password", ironicMarker)
			s.settings[c.key] = c.value
			for _, command := range []string{"plan", "apply", "check"} {
				s.run(command).exits(1).hasNoMarker()
			}
			s.searchStatus()
		}
	}
}

func TestTheDaemonShowsNoSecretInLogsCommentsOrMetrics(t *testing.T) {
	s, good := markedSite(t)
	forge := s.useForge()
	forge.Configure(func(settings *forgetest.Settings) { settings.Token = forgeMarker })
	s.write("forge-token", forgeMarker)
	s.settings["listen"] = freeAddress(t)
	s.settings["git"] = "{url: fleet.git, path: hosts, poll: 1s}"
	log := captureStderr(t)
	_, stop := start(t, s.args("run")...)
	eventually(t, "both deploys have ended", func() bool {
		return strings.Contains(good.State().Running, "v1.qcow2") && strings.Contains(readFile(t, log), "deploy-failed")
	})

	s.declareMarked(good, "v2.qcow2")
	pull := forge.Open(forgetest.Pull{HeadBranch: "upgrade", HeadCommit: s.push("refs/pull/1/head")})
	eventually(t, "the pull request has its plan", func() bool { return len(forge.Comments(pull)) > 0 })
	response, err := http.Get("http://" + s.settings["listen"] + "/metrics")
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	stop().exits(0).hasNoMarker()

	comments := fmt.Sprint(forge.Comments(pull), forge.Statuses(forge.Pull(pull).HeadCommit), forge.Pulls())
	if !strings.Contains(comments, "v2.qcow2") || !strings.Contains(string(metrics), "metalsync_") {
		t.Errorf("there is nothing to search in %s\n%s", comments, metrics)
	}
	wantNoMarker(t, "the forge", comments)
	wantNoMarker(t, "the metrics", string(metrics))
	wantNoMarker(t, "the log", readFile(t, log))
	s.searchStatus()
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// captureStderr sends the process's standard error to a file, for a test that is not parallel.
func captureStderr(t *testing.T) (path string) {
	file, err := os.CreateTemp(t.TempDir(), "")
	must(t, err)
	real := os.Stderr
	os.Stderr = file
	t.Cleanup(func() {
		os.Stderr = real
		must(t, file.Close())
	})
	return file.Name()
}
