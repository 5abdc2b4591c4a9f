//go:build e2e

package lab

import (
	"net/http"
	"strings"
	"testing"
)

func TestIronicKeepsItsDatabaseUntilErased(t *testing.T) {
	ironic := StartIronic(t, IronicOptions{})
	expect := func(want int, method, path, body string) {
		t.Helper()
		req, err := http.NewRequest(method, ironic.URL+path, strings.NewReader(body))
		must(t, err)
		req.Close = true
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-OpenStack-Ironic-API-Version", "1.82")
		got := 0
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
			got = resp.StatusCode
		}
		if got != want {
			t.Fatalf("%s %s: status %d, want %d", method, path, got, want)
		}
	}
	expect(201, "POST", "/v1/nodes", `{"name": "n1", "driver": "redfish", "raid_interface": "redfish", "deploy_interface": "custom-agent"}`)
	ironic.Stop()
	expect(0, "GET", "/v1/nodes/n1", "")
	ironic.Start()
	expect(200, "GET", "/v1/nodes/n1", "")
	backup, err := ironic.BackUpDatabase()
	must(t, err)
	expect(201, "POST", "/v1/nodes", `{"name": "n2", "driver": "fake-hardware"}`)
	must(t, ironic.RestoreDatabase(backup))
	expect(200, "GET", "/v1/nodes/n1", "")
	expect(404, "GET", "/v1/nodes/n2", "")
	ironic.EraseDatabase()
	expect(404, "GET", "/v1/nodes/n1", "")

	got := ironic.Microversion
	if !map[Release]bool{Ironic21: got == 82, Ironic29: got == 96, IronicNewest: got > 96}[ChosenRelease()] {
		t.Errorf("Ironic %s serves API 1.%d", ChosenRelease(), got)
	}
}

func TestIPMIIsReadyForUse(t *testing.T) {
	if bmc := StartIPMI(t); bmc.On() || len(bmc.Changes()) > 0 {
		t.Errorf("on: %t, after %q", bmc.On(), bmc.Changes())
	}
}

func TestKubernetesIsReadyForUse(t *testing.T) {
	kubernetes := StartKubernetes(t)
	const accounts = "/api/v1/namespaces/default/serviceaccounts"
	kubernetes.API("POST", accounts, map[string]any{"metadata": map[string]string{"name": "agent"}}, nil)
	if config := readLine(t, kubernetes.KubeconfigFor("default", "agent")); !strings.Contains(config, `token: "ey`) {
		t.Error("the kubeconfig has no token of a service account")
	}
}

func TestGiteaIsReadyForUse(t *testing.T) {
	gitea := StartGitea(t)
	if got, want := gitea.CreateRepo("fleet"), gitea.URL+"/tester/fleet.git"; got != want {
		t.Errorf("clone URL %q, want %q", got, want)
	}
	if gitea.TryAPI("GET", "/repos/tester/other", nil, nil) == nil {
		t.Error("a missing repository gave no error")
	}
	if !strings.Contains(gitea.KnownHosts, " ssh-rsa AAAA") {
		t.Errorf("no host key in %q", gitea.KnownHosts)
	}
}
