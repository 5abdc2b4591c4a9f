package hooks

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/metalsync/metalsync/internal/hooks/imagetest"
	"github.com/metalsync/metalsync/inventory"
)

func TestAnImageInARegistryIsFoundAsIronicWould(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	const login = imagetest.User + ":" + imagetest.Password
	for _, c := range []struct {
		reference string
		use       Use
		want      string
	}{
		{"open:index", Use{Microversion: older, Architecture: "x86_64"}, ""},
		{"open:index", Use{Microversion: newest}, ""},
		{"open:index", Use{Microversion: newest, Architecture: "arm64"}, "no single file for aarch64"},
		{"open", Use{Microversion: newest}, "answered 404"},
		{"open@single", Use{Microversion: older}, ""},
		{"open@index", Use{Microversion: newest}, "that of an index"},
		{"open:single", Use{Microversion: older}, "needs Ironic API 1.102"},
		{"open:single", Use{Microversion: middle}, ""},
		{"open:untyped", Use{Microversion: newest}, "disktype"},
		{"open:untyped", Use{Microversion: newest, Reader: Either}, ""},
		{"open:pair", Use{Microversion: newest}, "holds 2 files"},
		{"open@zstd", Use{Microversion: older, Reader: Conductor}, ""},
		{"open@zstd", Use{Microversion: newest}, "only the conductor unpacks"},
		{"open@xz", Use{Microversion: newest, Reader: Conductor}, "compressed with xz"},
		{"open:mixed", Use{Microversion: newest}, "compressed with xz"},
		{"open:mixed", Use{Microversion: newest, Reader: Conductor}, ""},
		{"open@container", Use{Microversion: older}, "bootc"},
		{"open:container", Use{Microversion: newest}, "bootc"},
		{"open:container", Use{Microversion: newest, Reader: Either}, ""},
		{"open:docker", Use{Microversion: newest}, "Docker's format"},
		{"open:docker", Use{Microversion: older, Reader: OwnStep}, ""},
		{"public:index", Use{Microversion: newest}, "name a login in image.ociAuthSecretName"},
		{"public:container", Use{Microversion: newest, Reader: OwnStep}, ""},
		{"private:index", Use{Microversion: newest, PullSecret: login}, ""},
		{"private:index", Use{Microversion: middle, PullSecret: login}, "a user name needs Ironic API 1.105, and this Ironic has 1.104"},
		{"private:index", Use{Microversion: older, PullSecret: imagetest.Token}, ""},
		{"private:index", Use{Microversion: newest, PullSecret: imagetest.User + ":" + marker}, "answered 401 Unauthorized to the login in pull"},
		{"private:index@single", Use{Microversion: newest, PullSecret: login}, "remove the tag"},
		{"private:container", Use{Microversion: older, Reader: OwnStep, PullSecret: base64.StdEncoding.EncodeToString([]byte(login))}, ""},
	} {
		t.Run(c.reference, func(t *testing.T) {
			c.use.Image = inventory.Image{URL: registry.Image(c.reference), OCIAuthSecretName: "pull"}
			checker := newChecker(t, registry.Client().Transport, "oci://"+registry.Host())
			wantError(t, checker.Check(t.Context(), c.use), c.want)
		})
	}
}

func TestOneHostsLoginVouchesForNoOther(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	checker := newChecker(t, registry.Client().Transport)
	use := Use{Image: inventory.Image{URL: registry.Image("private:index")}, Microversion: newest, PullSecret: imagetest.Token}
	wantError(t, checker.Check(t.Context(), use), "")
	use.PullSecret = marker
	wantError(t, checker.Check(t.Context(), use), "401")
}

func TestALoginGoesOnlyToPermittedOrigins(t *testing.T) {
	tokens := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("an origin that is not permitted got a request")
	}))
	defer tokens.Close()
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/%s"`, tokens.URL, marker))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer registry.Close()
	origin := "oci://" + registry.Listener.Addr().String()
	use := Use{Image: inventory.Image{URL: origin + "/os"}, Microversion: newest, PullSecret: "user:" + marker}
	wantError(t, newChecker(t, registry.Client().Transport, origin).Check(t.Context(), use), "not permitted: "+tokens.URL)
}
