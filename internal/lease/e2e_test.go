//go:build e2e

package lease

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
)

const (
	duration = 4 * time.Second
	patience = 30 * time.Second
	leases   = "/apis/coordination.k8s.io/v1/namespaces/default/leases/"
)

type object = map[string]any

// account makes a service account that may use these verbs on the Lease of its own name.
func account(k *lab.Kubernetes, name string, verbs ...string) Options {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
	var rules []object
	for _, verb := range verbs {
		rule := object{"apiGroups": []string{"coordination.k8s.io"}, "resources": []string{"leases"}, "verbs": []string{verb}}
		if verb != "create" { // Kubernetes cannot limit it by name.
			rule["resourceNames"] = []string{name}
		}
		rules = append(rules, rule)
	}
	meta := object{"name": name}
	k.API("POST", "/api/v1/namespaces/default/serviceaccounts", object{"metadata": meta}, nil)
	k.API("POST", rbac+"roles", object{"metadata": meta, "rules": rules}, nil)
	k.API("POST", rbac+"rolebindings", object{
		"metadata": meta, "roleRef": object{"kind": "Role", "name": name},
		"subjects": []object{{"kind": "ServiceAccount", "name": name}},
	}, nil)
	return Options{Name: name, Kubeconfig: k.KubeconfigFor("default", name), Duration: duration}
}

func holder(k *lab.Kubernetes, name string) string {
	var lease struct {
		Spec struct{ HolderIdentity string }
	}
	k.API("GET", leases+name, nil, &lease)
	return lease.Spec.HolderIdentity
}

// candidate is a running election. A term lasts until its context ends and finish is called.
type candidate struct {
	terms        chan context.Context
	done         chan struct{}
	stop, finish func()

	mu  sync.Mutex
	log strings.Builder
}

func campaign(t *testing.T, o Options, identity string) *candidate {
	ctx, stop := context.WithCancel(context.Background())
	finishing, finish := context.WithCancel(context.Background())
	c := &candidate{terms: make(chan context.Context, 100), done: make(chan struct{}), stop: stop, finish: finish}
	o.Identity, o.Log = identity, slog.New(slog.NewTextHandler(c, nil))
	go func() {
		defer close(c.done)
		if err := Run(ctx, o, func(ctx context.Context) { c.terms <- ctx; <-ctx.Done(); <-finishing.Done() }); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { stop(); finish(); <-c.done })
	return c
}

func (c *candidate) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *candidate) logged(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.log.String(), text)
}

func await[T any](t *testing.T, what string, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(patience):
		t.Fatal("gave up waiting for " + what)
	}
	return event
}

// relay puts a connection that can be cut between a candidate and the API server.
func relay(t *testing.T, k *lab.Kubernetes, o Options) (relayed Options, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cut := context.WithCancel(t.Context())
	context.AfterFunc(t.Context(), func() { listener.Close() })
	server := strings.TrimPrefix(k.URL, "https://")
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { in.Close() })
			if out, err := new(net.Dialer).DialContext(ctx, "tcp", server); err == nil {
				go func() { _, _ = io.Copy(out, in); out.Close() }()
				go func() { _, _ = io.Copy(in, out) }()
			}
		}
	}()
	text, err := os.ReadFile(o.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	o.Kubeconfig = writeFile(t, strings.ReplaceAll(string(text), server, listener.Addr().String()))
	return o, cut
}

func TestElection(t *testing.T) {
	k := lab.StartKubernetes(t)
	for name, test := range map[string]func(*testing.T, *lab.Kubernetes, Options){
		"handover": testHandover, "cut-off": testCutOff, "taken": testTaken,
	} {
		o := account(k, name, "create", "get", "update")
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, k, o) })
	}
	for missing, verbs := range map[string][]string{"create": {"get", "update"}, "get": {"create", "update"}, "update": {"create", "get"}} {
		o := account(k, "no-"+missing, verbs...)
		t.Run("needs "+missing, func(t *testing.T) {
			t.Parallel()
			c := campaign(t, o, "a")
			for start := time.Now(); !c.logged("cannot " + missing + " resource"); time.Sleep(20 * time.Millisecond) {
				if time.Since(start) > patience {
					t.Fatal("the refusal was not logged")
				}
			}
		})
	}
}

func testHandover(t *testing.T, k *lab.Kubernetes, o Options) {
	a := campaign(t, o, "a")
	term := await(t, "a to lead", a.terms)
	b := campaign(t, o, "b")
	a.stop()
	await(t, "a to be told to stop", term.Done())
	select {
	case <-b.terms:
		t.Fatal("b leads while a is still finishing")
	case <-a.done:
		t.Fatal("Run returned before lead did")
	case <-time.After(duration * 3 / 2):
	}
	a.finish()
	await(t, "b to lead", b.terms)
	b.stop()
	b.finish()
	await(t, "b to return", b.done)
	if got := holder(k, o.Name); got != "" {
		t.Errorf("%q holds the Lease after a clean stop", got)
	}
}

func testCutOff(t *testing.T, k *lab.Kubernetes, o Options) {
	relayed, cut := relay(t, k, o)
	term := await(t, "a to lead", campaign(t, relayed, "a").terms)
	b := campaign(t, o, "b")
	cut()
	await(t, "b to lead", b.terms)
	if term.Err() == nil {
		t.Error("both lead")
	}
}

// testTaken shows a leader what it would find after a long pause.
func testTaken(t *testing.T, k *lab.Kubernetes, o Options) {
	a := campaign(t, o, "a")
	term := await(t, "a to lead", a.terms)
	k.API("PATCH", leases+o.Name, object{"spec": object{"holderIdentity": "b", "leaseDurationSeconds": 3600}}, nil)
	await(t, "a to be told to stop", term.Done())
	if a.logged("deadline") {
		t.Error("a led until the renewal deadline")
	}
	a.finish()
	select {
	case <-a.terms:
		t.Fatal("a released b's Lease, or took it")
	case <-time.After(duration):
	}
	k.API("DELETE", leases+o.Name, nil, nil)
	await(t, "a to lead again", a.terms)
}
