//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/inventory"
)

// installChart installs the site in a real API server, and returns what starts one of its pods
// as a process.
func installChart(s *site) (startPod func(name string) *daemon) {
	t := s.t
	objectName := "metalsync-" + s.name
	cluster := lab.StartKubernetes(t)
	config := object{}
	mergeSettings(config, s.settings)
	mergeSettings(config, object{"site": nil, "cacheDir": nil})
	values, err := yaml.Marshal(object{
		"image": object{"repository": "registry.example.com/metalsync"},
		"sites": object{s.name: object{"config": config}},
	})
	must(t, err)
	out, err := exec.Command("helm", "install", "metalsync", "../charts/metalsync", "--values", s.write("values.yaml", string(values)),
		"--kubeconfig", cluster.Kubeconfig, "--namespace", "metal", "--create-namespace").CombinedOutput()
	if err != nil {
		t.Fatalf("helm: %v\n%s", err, out)
	}
	var configMap struct{ Data map[string]string }
	cluster.API(http.MethodGet, "/api/v1/namespaces/metal/configmaps/"+objectName, nil, &configMap)
	account := cluster.KubeconfigFor("metal", objectName)
	return func(name string) *daemon {
		var rendered object
		must(t, yaml.Unmarshal([]byte(configMap.Data["metalsync.yaml"]), &rendered))
		// A pod has these three to itself.
		mergeSettings(rendered, object{"listen": "127.0.0.1:0", "cacheDir": name + "-cache", "lease": object{"kubeconfig": account}})
		text, err := yaml.Marshal(rendered)
		must(t, err)
		return startDaemon(t, s.write(name+".yaml", string(text)))
	}
}

func TestAStandbyFinishesTheRolloutOfAKilledLeader(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "git: {poll: 1s}"})
	canary, next := s.addRunning("a"), s.addRunning("b")
	s.commit()
	startPod := installChart(s)
	leader := startPod("first")
	eventually(t, "the first pod leads", leader.leads)
	standby := startPod("second")
	leader.awaitInSync(2)
	if !standby.ready() || standby.leads() || standby.metric("metalsync_hosts") > 0 || standby.metric("metalsync_requests_total") > 0 {
		t.Fatal("the standby is not ready, or not idle")
	}

	// The leader dies at the worst moment: Ironic has taken a deploy, and nobody has heard so.
	deaths := make(chan time.Time, 1)
	kill := sync.OnceFunc(func() { leader.kill(); deaths <- time.Now() })
	s.proxy.forget()
	s.proxy.setHooks(nil, func(e exchange) http.HandlerFunc {
		if e.action() == "active" && e.status == http.StatusAccepted {
			kill()
		}
		return nil
	})
	for _, h := range s.hosts {
		h.ExternallyProvisioned, h.Image, h.AutomatedCleaningMode = false, s.image("v2.iso"), inventory.CleanDisabled
	}
	s.grant()
	s.commit()
	eventually(t, "the leader is killed", func() bool { return len(deaths) > 0 })
	died := <-deaths
	if verbs := s.proxy.verbs(next.name); len(verbs) > 0 {
		t.Fatalf("the second host was not left for the standby: %q", verbs)
	}
	eventually(t, "the standby leads", standby.leads)
	tookOver := time.Since(died)
	t.Log("the standby took over after", tookOver)
	if tookOver > 30*time.Second {
		t.Error("that is more than 30 seconds")
	}
	standby.awaitInSync(2)
	for _, h := range []*host{canary, next} {
		// A request that met a lock is rightly sent again. Any other repeat counts, even if refused.
		sent := slices.DeleteFunc(s.proxy.writes(), func(e exchange) bool {
			destructive := e.action() == "deleted" || e.action() == "active"
			return e.node != h.name || !destructive || e.status == http.StatusConflict
		})
		if want := fmt.Sprintf("[%[1]s deleted %[1]s active]", h.name); fmt.Sprint(sent) != want {
			t.Errorf("Ironic was sent %v, want %s", sent, want)
		}
		if state := h.machine.State(); state.Running != h.Image.URL || state.Data != "their-data" {
			t.Errorf("%s runs %q and holds %q", h.name, state.Running, state.Data)
		}
	}

	// The branch trails the metrics, and the mark follows the report within the same pass.
	eventually(t, "the report is pushed", func() bool {
		pushed := s.repository.published()
		return pushed.of(canary).Verdict == drift.InSync && pushed.of(next).Verdict == drift.InSync
	})
	passes := standby.metric("metalsync_passes_total")
	eventually(t, "another pass has ended", func() bool { return standby.metric("metalsync_passes_total") > passes })

	successor := startPod("third")
	s.writesNothing(func() {
		standby.terminate()
		successor.awaitInSync(2)
		successor.terminate()
	})
}
