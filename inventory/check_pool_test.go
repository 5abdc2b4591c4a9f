package inventory

import (
	"strings"
	"testing"
)

func TestAPooledHostKeepsNothingOfADeployment(t *testing.T) {
	inv := load(t, files{
		"a.yaml": profileDoc("worker", diskImage, "online: true", "userData: {name: cloud}") + hostDoc("a", bmcAt(1), "profile: worker", "state: pooled"),
		"b.yaml": hostDoc("b", bmcAt(2), "state: pooled", "online: false", diskImage),
		"c.yaml": strings.Replace(metal3Doc("c", bmcAt(3), "online: false"), "{name: c}", "{name: c, annotations: {metalsync.io/state: pooled}}", 1),
	})
	wantProblems(t, inv, "b.yaml:8: warning: *spec.online: not acted on, because tenants", "b.yaml:9: warning: *spec.image.url: not acted on")
	wantHosts(t, inv, "a b c")
	for _, host := range inv.Hosts {
		if s := host.Spec; s.State != Pooled || s.Image != nil || s.Online != nil || s.UserData != nil {
			t.Errorf("%s is %+v", host.Name, s)
		}
	}
}

func TestWhatAPoolCannotTake(t *testing.T) {
	long := strings.Repeat("p", 256)
	inv := load(t, files{
		"a.yaml": hostDoc("a", bmcAt(1), "state: pooled", "externallyProvisioned: true"),
		"b.yaml": hostDoc("b", bmcAt(2), "ironic:", "  owner: "+long, "  lessee: "+long),
	})
	wantProblems(t, inv, "a.yaml:7: error: *spec.state: pooled cannot go with externallyProvisioned",
		"b.yaml:8: error: *spec.ironic.owner: Ironic takes at most 255", "b.yaml:9: error: *spec.ironic.lessee: Ironic takes at most 255")
}
