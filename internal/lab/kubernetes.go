package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/transport"
)

// kubernetesUp takes a directory and three ports: etcd's two, and the API server's.
const kubernetesUp = `cd "$1"
etcd --data-dir etcd --logger zap --log-level warn \
  --listen-client-urls "http://127.0.0.1:$2" --advertise-client-urls "http://127.0.0.1:$2" \
  --listen-peer-urls "http://127.0.0.1:$3" --initial-advertise-peer-urls "http://127.0.0.1:$3" \
  --initial-cluster "default=http://127.0.0.1:$3" &
exec kube-apiserver --etcd-servers "http://127.0.0.1:$2" --secure-port "$4" --cert-dir certs \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
  --service-account-key-file signing.key --service-account-signing-key-file signing.key \
  --service-account-issuer "https://127.0.0.1:$4" --service-cluster-ip-range 10.96.0.0/24 \
  --token-auth-file tokens.csv --authorization-mode RBAC`

// Kubernetes is a real API server, with RBAC, that lasts as long as one test. It has no
// controllers and no kubelet: objects are checked and stored, and nothing runs.
type Kubernetes struct {
	URL string
	// Kubeconfig is the file of an administrator.
	Kubeconfig string

	token  string
	server *server
	t      testing.TB
}

// StartKubernetes starts the etcd and kube-apiserver on PATH. If the test fails, it shows their log.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	for _, binary := range []string{"etcd", "kube-apiserver"} {
		if _, err := exec.LookPath(binary); err != nil {
			t.Fatalf("this needs a real Kubernetes API: micromamba create -p DIR -c conda-forge etcd kubernetes-server, then put DIR/bin on PATH (%v)", err)
		}
	}
	ports, err := freePorts(3)
	must(t, err)
	s, err := newServer("Kubernetes")
	must(t, err)
	s.closeAfter(t)

	k := &Kubernetes{URL: fmt.Sprintf("https://127.0.0.1:%d", ports[2]), token: rand.Text(), server: s, t: t}
	must(t, os.WriteFile(s.path("tokens.csv"), []byte(k.token+",admin,admin,system:masters\n"), 0o600))
	must(t, os.WriteFile(s.path("signing.key"), signingKey(t), 0o600))
	s.ready = k.ready
	s.command = []string{"sh", "-c", kubernetesUp, "sh", s.dir, strconv.Itoa(ports[0]), strconv.Itoa(ports[1]), strconv.Itoa(ports[2])}
	must(t, s.start())
	k.Kubeconfig = k.writeKubeconfig("default", k.token)
	return k
}

func signingKey(t testing.TB) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}

func (k *Kubernetes) ready() error {
	if err := k.TryAPI(http.MethodGet, "/readyz", nil, nil); err != nil {
		return err
	}
	// The namespace is made in the background.
	return k.TryAPI(http.MethodGet, "/api/v1/namespaces/default", nil, nil)
}

// KubeconfigFor returns a file that acts as a service account, in its namespace, for an hour.
// The account must exist.
func (k *Kubernetes) KubeconfigFor(namespace, serviceAccount string) string {
	k.t.Helper()
	var request struct{ Status struct{ Token string } }
	k.API(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+serviceAccount+"/token", struct{}{}, &request)
	return k.writeKubeconfig(namespace, request.Status.Token)
}

func (k *Kubernetes) writeKubeconfig(namespace, token string) string {
	k.t.Helper()
	const format = `apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: lab, user: {token: %q}}]
contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: %q}}]
`
	path := k.server.path("kubeconfig-" + rand.Text())
	must(k.t, os.WriteFile(path, fmt.Appendf(nil, format, k.URL, k.certificate(), token, namespace), 0o600))
	return path
}

// certificate is the file that the API server makes for itself, with its authority in it.
func (k *Kubernetes) certificate() string { return k.server.path("certs", "apiserver.crt") }

// API calls a path as the administrator, and fails the test unless the call succeeds. Both body
// and out are JSON, and may be nil. A PATCH is a merge patch.
func (k *Kubernetes) API(method, path string, body, out any) {
	k.t.Helper()
	must(k.t, k.TryAPI(method, path, body, out))
}

// TryAPI is API for calls that may be refused.
func (k *Kubernetes) TryAPI(method, path string, body, out any) error {
	return CallJSON(method, k.URL+path, body, out, func(req *http.Request) (*http.Response, error) {
		req.Header.Set("Authorization", "Bearer "+k.token)
		if method == http.MethodPatch {
			req.Header.Set("Content-Type", "application/merge-patch+json")
		}
		return k.send(req)
	})
}

func (k *Kubernetes) send(req *http.Request) (*http.Response, error) {
	trust, err := transport.TLS{CAFile: k.certificate()}.Config()
	if err != nil {
		return nil, err
	}
	req.Close = true
	return (&http.Client{Transport: &http.Transport{TLSClientConfig: trust}, Timeout: time.Minute}).Do(req)
}
