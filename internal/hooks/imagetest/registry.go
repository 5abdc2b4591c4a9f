// Package imagetest serves images in the ways that Ironic is particular about, so that the image
// check and a real Ironic can be asked about the same ones.
package imagetest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The login of the repository "private". Token is another, for any user name or none.
const (
	User     = "puller"
	Password = "pull-s3cret"
	Token    = "pull-t0ken"
)

const (
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	indexType    = "application/vnd.oci.image.index.v1+json"
	dockerType   = "application/vnd.docker.distribution.manifest.v2+json"
)

type object = map[string]any

// Registry is an OCI registry on HTTPS that hands out bearer tokens. The repository "open" needs
// no token, "public" needs one that anyone can get, and "private" needs a login. All have these tags:
//
//	index      an index with one x86_64 disk image
//	single     that disk image's manifest
//	untyped    an index whose entry has no disktype
//	pair       an artifact of two files
//	zstd, xz   an artifact of one compressed file
//	mixed      an index with a plain qcow2 image and, after it, a raw one in xz
//	container  a container of two layers
//	docker     the same in Docker's format
type Registry struct {
	*httptest.Server
	// manifests is keyed by tag, and by digest.
	manifests map[string]object
	tags      []string
}

// NewRegistry starts a registry that ends with the test.
func NewRegistry(t testing.TB) *Registry {
	layer := object{"mediaType": "application/octet-stream", "digest": digestOf("disk"), "size": 6}
	manifest := func(mediaType, config string, layers ...object) object {
		return object{"schemaVersion": 2, "mediaType": mediaType, "config": object{"mediaType": config}, "layers": layers}
	}
	const empty, image = "application/vnd.oci.empty.v1+json", "application/vnd.oci.image.config.v1+json"
	single := manifest(manifestType, empty, layer)
	index := func(annotations object) object {
		return object{"schemaVersion": 2, "mediaType": indexType, "manifests": []object{{
			"mediaType": manifestType, "digest": digestOf(single), "platform": object{"architecture": "amd64"}, "annotations": annotations,
		}}}
	}
	zstd := manifest(manifestType, empty, object{"mediaType": "application/zstd", "digest": digestOf("zstd"), "size": 6})
	xz := manifest(manifestType, empty, object{
		"mediaType": "application/octet-stream", "digest": digestOf("xz"), "size": 4, "annotations": object{"org.opencontainers.image.title": "os.raw.xz"},
	})
	mixed := object{"schemaVersion": 2, "mediaType": indexType, "manifests": []object{
		{"mediaType": manifestType, "digest": digestOf(single), "annotations": object{"disktype": "qcow2"}},
		{"mediaType": manifestType, "digest": digestOf(xz), "annotations": object{"disktype": "raw"}},
	}}
	r := &Registry{manifests: map[string]object{}}
	for tag, m := range map[string]object{
		"index": index(object{"disktype": "qemu"}), "single": single, "untyped": index(object{}), "pair": manifest(manifestType, empty, layer, layer),
		"container": manifest(manifestType, image, layer, layer), "docker": manifest(dockerType, image, layer, layer),
		"zstd": zstd, "xz": xz, "mixed": mixed,
	} {
		r.manifests[tag], r.manifests[digestOf(m)], r.tags = m, m, append(r.tags, tag)
	}
	r.Server = httptest.NewTLSServer(http.HandlerFunc(r.serve))
	t.Cleanup(r.Close)
	return r
}

func encode(value any) []byte {
	// Maps of text and numbers always encode.
	data, _ := json.Marshal(value)
	return data
}

func digestOf(value any) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(encode(value))) }

// Host is the registry's address and port.
func (r *Registry) Host() string { return r.Listener.Addr().String() }

// Image returns the URL of a reference such as "open:index". After an @, a tag stands for its digest.
func (r *Registry) Image(reference string) string {
	if name, tag, pinned := strings.Cut(reference, "@"); pinned {
		reference = name + "@" + digestOf(r.manifests[tag])
	}
	return "oci://" + r.Host() + "/" + reference
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == "/token" {
		serveToken(w, req)
		return
	}
	name, path, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/v2/"), "/")
	if name != "open" && req.Header.Get("Authorization") != "Bearer repository:"+name+":pull" {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="test",scope="repository:%s:pull"`, r.URL, name))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	m := r.manifests[strings.TrimPrefix(path, "manifests/")]
	mediaType, _ := m["mediaType"].(string)
	switch {
	case path == "tags/list":
		_, _ = w.Write(encode(object{"name": name, "tags": r.tags}))
	case m == nil || !strings.Contains(req.Header.Get("Accept"), mediaType):
		http.NotFound(w, req)
	default:
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Docker-Content-Digest", digestOf(m))
		_, _ = w.Write(encode(m))
	}
}

// serveToken gives the scope itself as the token.
func serveToken(w http.ResponseWriter, req *http.Request) {
	scope := req.URL.Query().Get("scope")
	user, password, given := req.BasicAuth()
	known := user == User && password == Password || password == Token
	if !known && (given || strings.Contains(scope, "private")) {
		w.WriteHeader(http.StatusUnauthorized)
		// A careless server repeats what it was sent.
		_, _ = io.WriteString(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "`+password+`"}]}`)
		return
	}
	_, _ = w.Write(encode(object{"token": scope}))
}
