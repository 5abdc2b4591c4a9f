package inventory

import (
	"strings"
	"testing"
)

func TestARescueNeedsALogin(t *testing.T) {
	const annotations = "{name: c, annotations: {metalsync.io/state: rescue, metalsync.io/rescue-credentials: theirs}}"
	inv := load(t, files{
		"a.yaml": profileDoc("worker", diskImage, "rescue: {credentialsName: ours}") + hostDoc("a", bmcAt(1), "profile: worker", "state: rescue"),
		"b.yaml": hostDoc("b", bmcAt(2), "state: rescue", diskImage),
		"c.yaml": strings.Replace(metal3Doc("c", bmcAt(3), "externallyProvisioned: true"), "{name: c}", annotations, 1),
		"d.yaml": hostDoc("d", bmcAt(4), "rescue: {credentialsName: ../root}"),
		"e.yaml": hostDoc("e", bmcAt(5), "rescue: {credentialsName: c}"),
	})
	wantProblems(t, inv, "b.yaml:7: error: *spec.state: rescue needs rescue.credentialsName",
		"d.yaml:7: error: *spec.rescue.credentialsName: expected the name of a secret", "e.yaml:7: warning: *is the BMC's secret")
	wantHosts(t, inv, "a b! c d! e")
	for i, login := range map[int]string{0: "ours", 2: "theirs"} {
		if s := inv.Hosts[i].Spec; s.State != Rescue || s.Rescue.CredentialsName != login {
			t.Errorf("%s is %+v", inv.Hosts[i].Name, s)
		}
	}
}
