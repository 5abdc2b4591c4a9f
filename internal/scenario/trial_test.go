package scenario

import (
	"testing"

	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestANodeThatAnotherSiteIsValidatingIsNoOrphan(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	for name, address := range map[string]string{facts.TrialPrefix + "theirs": "https://bmc.invalid", facts.TrialPrefix + "real": "https://192.0.2.1"} {
		_, err := w.Ironic.Seed(sim.Node{Name: name, Driver: "redfish", ProvisionState: "enroll", DriverInfo: map[string]any{"redfish_address": address}})
		w.Must(err)
	}
	w.Commit()
	if hosts := w.Apply().Hosts; len(hosts) != 1 || hosts[0].Name != facts.TrialPrefix+"real" {
		t.Errorf("the report has %+v", hosts)
	}
}
