// Package lease elects one leader among several agents through a Kubernetes Lease. A leader that
// cannot renew is told to stop before a standby may start. Nothing can tell a paused process, so
// what a leader does needs a guard of its own.
//
// It needs three verbs on leases.coordination.k8s.io: create, and get and update on its own Lease.
//
// client-go's leaderelection package and its typed clients import every Kubernetes API group, which
// would double the binary's libraries. So this package uses only its REST client.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/metalsync/metalsync/internal/sleep"
)

const (
	defaultDuration  = 15 * time.Second
	shortestDuration = 2 * time.Second
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// Options configure an election. Only Name is required.
type Options struct {
	// Name is the Lease's.
	Name string
	// Namespace defaults to the pod's, or to that of the Kubeconfig's context.
	Namespace string
	// Identity must differ between candidates. It defaults to the host name and a random suffix.
	Identity string
	// Kubeconfig is a file. Without it, the pod's service account is used.
	Kubeconfig string
	// Duration is how long standbys wait for a silent leader: whole seconds, 15 by default.
	Duration time.Duration
	Log      *slog.Logger
}

// klog has one logger for the process, which must not be changed while it is in use.
var redirectKlog sync.Once

// Run campaigns until ctx ends, and then returns nil. Each time that it wins it calls lead, whose
// context ends when ctx does or when leadership is lost. It keeps renewing until lead has returned,
// and only then releases the Lease or campaigns again.
//
// An error means bad options. What the API server refuses is logged and tried again.
func Run(ctx context.Context, o Options, lead func(ctx context.Context)) error {
	o.Log = cmp.Or(o.Log, slog.Default())
	redirectKlog.Do(func() { klog.SetSlogLogger(o.Log) })
	e, err := newElection(o)
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	for ctx.Err() == nil {
		e.term(ctx, lead)
		// Long enough for a standby to have its turn first.
		sleep.For(ctx, 3*e.retryPeriod())
	}
	return nil
}

func newElection(o Options) (*election, error) {
	e := &election{identity: cmp.Or(o.Identity, uniqueIdentity()), duration: cmp.Or(o.Duration, defaultDuration), log: o.Log}
	if len(validation.IsDNS1123Subdomain(o.Name)) > 0 {
		return nil, fmt.Errorf("%q cannot name a Lease: use lower-case letters, digits, '-' and '.'", o.Name)
	}
	if e.duration < shortestDuration || e.duration%time.Second != 0 {
		return nil, fmt.Errorf("the duration is %s: a Lease holds whole seconds, and needs at least %s", e.duration, shortestDuration)
	}
	config, namespace, err := locate(o)
	if err != nil {
		return nil, err
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("%q cannot name a namespace", namespace)
	}
	// One request that hangs must leave time for another.
	config.Timeout = e.renewDeadline() / 2
	config.UserAgent = "metalsync"
	// The election paces itself.
	config.QPS = -1
	e.client, err = newClient(config, namespace, o.Name)
	return e, err
}

// locate finds the API server and the namespace.
func locate(o Options) (*rest.Config, string, error) {
	if o.Kubeconfig != "" {
		return fromKubeconfig(o)
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, "", errors.New("this is not a Kubernetes pod: name a kubeconfig file")
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the pod's service account (is its token mounted?): %w", err)
	}
	if o.Namespace != "" {
		return config, o.Namespace, nil
	}
	namespace, err := os.ReadFile(podNamespaceFile)
	return config, strings.TrimSpace(string(namespace)), err
}

// fromKubeconfig never falls back to the pod's cluster or to localhost, as kubectl's loader would.
func fromKubeconfig(o Options) (*rest.Config, string, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.Kubeconfig}
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return nil, "", fmt.Errorf("kubeconfig %s has no current context", o.Kubeconfig)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s: %w", o.Kubeconfig, err)
	}
	return config, cmp.Or(o.Namespace, current.Namespace, metav1.NamespaceDefault), nil
}

// uniqueIdentity tells apart two processes on one host. The host name is only there for people.
func uniqueIdentity() string {
	host, _ := os.Hostname()
	return cmp.Or(host, "metalsync") + "_" + strings.ToLower(rand.Text()[:10])
}
