package lease

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: c
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: c, context: {cluster: c, namespace: fleet}}]
`

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadOptionsAreRefused(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	// With its context ended, Run makes no request even if it accepts the options.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for want, o := range map[string]Options{
		`"" cannot name a Lease`:      {},
		`"Lab_1" cannot name a Lease`: {Name: "Lab_1"},
		"the duration is 1s":          {Name: "lab", Duration: time.Second},
		"the duration is 2.5s":        {Name: "lab", Duration: 2500 * time.Millisecond},
		"not a Kubernetes pod":        {Name: "lab"},
		"no such file":                {Name: "lab", Kubeconfig: filepath.Join(t.TempDir(), "absent")},
		"has no current context":      {Name: "lab", Kubeconfig: writeFile(t, "")},
		"error loading config file":   {Name: "lab", Kubeconfig: writeFile(t, "{")},
		"cannot name a namespace":     {Name: "lab", Namespace: "a/b", Kubeconfig: writeFile(t, kubeconfig)},
	} {
		if err := Run(ctx, o, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDefaults(t *testing.T) {
	o := Options{Name: "lab", Kubeconfig: writeFile(t, "\ufeff"+strings.ReplaceAll(kubeconfig, "\n", "\r\n"))}
	first, err := newElection(o)
	if err != nil {
		t.Fatal(err)
	}
	if first.client.String() != "fleet/lab" || first.duration != 15*time.Second {
		t.Errorf("got %s for %s", first.client.String(), first.duration)
	}
	o.Namespace = "other"
	second, err := newElection(o)
	if err != nil {
		t.Fatal(err)
	}
	if second.client.String() != "other/lab" {
		t.Errorf("got %s", second.client.String())
	}
	host, _ := os.Hostname()
	if a, b := first.identity, second.identity; a == b || !strings.HasPrefix(a, host) {
		t.Errorf("the identities are %q and %q on %q", a, b, host)
	}
}

func TestALeaderGivesUpBeforeAStandbyMayStart(t *testing.T) {
	for d := shortestDuration; d <= time.Minute; d += time.Second {
		e := election{duration: d}
		if givesUp, starts := e.retryPeriod()+e.renewDeadline(), d-time.Second; givesUp >= starts {
			t.Errorf("with %s the leader gives up after %s, and a standby may start after %s", d, givesUp, starts)
		}
	}
}
