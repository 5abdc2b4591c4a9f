//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestARescueOverTheNetworkAndBack(t *testing.T) {
	t.Parallel()
	const password = "e2e-rescue-secret"
	s := newSite(t, siteOptions{ironic: lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync + lab.EnableIPMI}).IronicServer})
	for _, key := range []string{"deploy_kernel", "deploy_ramdisk", "rescue_kernel", "rescue_ramdisk"} {
		s.configure("ironic: {driverInfo: {%s: %q}}", key, s.fleet.Images().URL(key))
	}
	s.setSecret("rescue", "password", password)
	h := s.addRunning("a")
	h.machine.OfferRamdisk()
	h.BMC.Address, h.Rescue.CredentialsName = strings.Replace(h.BMC.Address, "-virtualmedia", "", 1), "rescue"
	for _, step := range []struct {
		state inventory.State
		runs  string
	}{{inventory.Rescue, sim.Ramdisk}, {"", "their-os"}} {
		h.State = step.state
		s.converge()
		if m := h.machine.State(); m.Running != step.runs || m.Root != "their-os" || m.Data != "their-data" {
			t.Fatalf("as %q it is %+v", step.state, m)
		}
	}
	s.expectVerbs(h, "manage", "adopt", "rescue", "unrescue")
	if strings.Contains(s.repository.git("log", "--patch", s.repository.fetchStatus()), password) {
		t.Error("the password is on the status branch")
	}
}

func TestTheRecoverHookFreesADeploymentThatHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	h.machine.SetFaults(sim.Faults{HangOnInsert: true})
	var calls atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		h.machine.SetFaults(sim.Faults{})
	}))
	defer hook.Close()
	s.configure("{hooks: {recover: {url: %q}}, limits: {overdue: {deploying: 5s}}}", hook.URL)
	eventually(t, "it is deployed", func() bool { return s.apply().of(h).Verdict.Settled() })
	if s.expectVerbs(h, "manage", "provide", "active"); calls.Load() != 1 {
		t.Errorf("the hook ran %d times", calls.Load())
	}
}
