//go:build e2e && machines && linux

package machines

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

const workerProfile = `apiVersion: metalsync/v1
kind: Profile
metadata: {name: worker}
spec:
  online: true
  automatedCleaningMode: disabled
  image: {url: %q, checksum: %q, format: raw}
  userData: {template: worker}
  network:
    bonds: {bond0: {interfaces: [eth0], mode: active-backup, gateway: 192.0.2.1}}
---
apiVersion: metalsync/v1
kind: Template
metadata: {name: worker}
spec:
  text: |
    #cloud-config
    fqdn: {{ .Name }}.{{ .Labels.rack }}.example
`

// declaredIP is on the lab's bridge, and beyond those that the ramdisks take.
const declaredIP = "192.0.2.201"

const hostsNetwork = `  network:
    ethernets: {eth0: {macAddress: %q, switch: lab, port: tap1}}
    bonds: {bond0: {addresses: [` + declaredIP + `/24]}}
`

const onGitea = `site: %[1]s
git: {url: %[2]q, path: hosts, username: %[3]s, tokenFile: token, poll: 2s}
forge: {kind: gitea, url: %[4]q, repo: %[3]s/fleet, tokenFile: token}
ironic: {url: %[5]q}
secrets: {dir: secrets}
bmc: {allow: [127.0.0.0/8], timeout: 30s}
limits: {attempts: 1}
cacheDir: cache
listen: "127.0.0.1:0"
`

func TestFromDiscoveryThroughOnePullRequestToAGuestAtItsAddress(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{})
	// Nobody has declared it.
	s.hosts = nil
	gitea := s.moveToGitea()
	s.writeInventory("worker", fmt.Sprintf(workerProfile, s.image("a").URL, s.image("a").Checksum))
	s.commit()
	s.startDaemon()

	s.story("discover finds the machine, and the vendor's sheet names it")
	bmc, err := inventory.ParseAddress(h.Address)
	must(t, err)
	must(t, s.Write("order.csv", "Serial,Hostname,Rack\n"+h.AsBMCShows().Serial+",r1-01,r1\n"))
	found := s.run(nothing, "discover", "--credentials", machines.Credentials, "--profile", "worker", "--manifest", s.Path("order.csv"),
		"--http", "--port", fmt.Sprint(bmc.Port), bmc.Host)
	mentions(t, found, "name: r1-01", h.MAC)

	s.story("one pull request declares it, with its address")
	untouched := h.watch()
	s.git("switch", "--create", "rack")
	s.writeInventory("r1", found+fmt.Sprintf(hostsNetwork, h.MAC))
	s.git("add", "--all")
	s.git("commit", "--message", "Add the rack r1")
	s.git("push", "origin", "rack")
	merge, comment := s.propose(gitea, "rack")
	mentions(t, comment, "r1-01")
	untouched()
	merge()

	s.story("the ramdisk is given the network, and deploys the machine")
	eventually(t, "the machine is switched on", func() bool { return h.AsBMCShows().On })
	if !ramdiskHas(s.lab, `"ip_address": "`+declaredIP+`"`) {
		t.Error("the ramdisk's ISO lacks the address")
	}
	eventually(t, "the node is active", func() bool { return s.provisionState("r1-01") == "active" })

	s.story("the guest has its name and its address")
	mentions(t, h.expectRuns("a"), "guest r1-01 has "+declaredIP+"/24", "fqdn: r1-01.r1.example", `"bond_mode": "active-backup"`)
	var name string
	eventually(t, "the guest answers at its address", func() bool { name, err = fetch("http://" + declaredIP); return err == nil })
	if name != "r1-01\n" {
		t.Errorf("the guest calls itself %q", name)
	}
	h.expectDataKept()
}

// moveToGitea gives the site a repository and a forge on a real Gitea.
func (s *site) moveToGitea() *lab.Gitea {
	g := lab.StartGitea(s.t)
	remote, err := url.Parse(g.CreateRepo("fleet"))
	must(s.t, err)
	must(s.t, s.Write("token", g.Token))
	must(s.t, s.Write(machines.ConfigFile, fmt.Sprintf(onGitea, s.Name, remote, g.User, g.URL, s.lab.Ironic.URL)))
	remote.User = url.UserPassword(g.User, g.Token)
	s.git("remote", "set-url", "origin", remote.String())
	return g
}

func (s *site) startDaemon() {
	cmd := exec.Command(os.Getenv(binaryVariable), "run", "-c", s.Path(machines.ConfigFile))
	cmd.Stderr, cmd.Env = s.t.Output(), append(os.Environ(), "NO_PROXY=*", "no_proxy=*")
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
}

// propose opens a pull request, and waits until the agent has passed it.
func (s *site) propose(g *lab.Gitea, branch string) (merge func(), comment string) {
	s.t.Helper()
	repo, head := "/repos/"+g.User+"/fleet", s.git("rev-parse", branch)
	eventually(s.t, "Gitea knows the branch", func() bool {
		return g.TryAPI(http.MethodPost, repo+"/pulls", map[string]string{"head": branch, "base": "main", "title": branch}, nil) == nil
	})
	var status struct{ State string }
	var comments []struct{ Body string }
	eventually(s.t, "the agent has judged the pull request", func() bool {
		g.API(http.MethodGet, repo+"/commits/"+head+"/status", nil, &status)
		g.API(http.MethodGet, repo+"/issues/1/comments", nil, &comments)
		return status.State != "" && status.State != "pending" && len(comments) > 0
	})
	if s.t.Log(comments[0].Body); status.State != "success" {
		s.t.Fatalf("its status is %s", status.State)
	}
	return func() {
		eventually(s.t, "Gitea merges", func() bool {
			return g.TryAPI(http.MethodPost, repo+"/pulls/1/merge", map[string]string{"Do": "merge"}, nil) == nil
		})
	}, comments[0].Body
}

// provisionState fails the test for a node that has failed.
func (s *site) provisionState(name string) string {
	s.t.Helper()
	var node struct {
		State string `json:"provision_state"`
		Error string `json:"last_error"`
	}
	must(s.t, lab.CallJSON(http.MethodGet, s.lab.Ironic.URL+"/v1/nodes/"+name, nil, &node, func(r *http.Request) (*http.Response, error) {
		r.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
		return direct.Do(r)
	}))
	if strings.HasSuffix(node.State, "failed") {
		s.t.Fatalf("%s is in %s: %s", name, node.State, node.Error)
	}
	return node.State
}

// ramdiskHas reports whether some ISO that Ironic is serving holds a text.
func ramdiskHas(l *machines.Lab, text string) bool {
	isos, _ := filepath.Glob(filepath.Join(l.Ironic.StateDir(), "http", "redfish", "*.iso"))
	for _, iso := range isos {
		// Another test's may go meanwhile.
		if data, _ := os.ReadFile(iso); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

// direct ignores the proxy variables.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func fetch(address string) (string, error) {
	response, err := direct.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
