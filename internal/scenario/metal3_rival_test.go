package scenario

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/internal/sim/metal3"
)

func TestADetachedHostIsEnrolledWhereMetal3WillNotLookForIt(t *testing.T) {
	for _, name := range []string{"mirror-root", "live", "spare"} {
		s := underMetal3(t, name)
		old, writes := s.node(name), s.bmcWrites()
		s.expect(name, "in-sync")
		s.drop(name)
		s.expect(name, "blocked node-vanished")
		s.annotate(name, claim)
		s.Expect(applyAsPlanned(s.World), verdicts{old.Name: "in-sync"})
		ours := s.node(name)
		if ours.UUID == old.UUID || ours.ProvisionState != old.ProvisionState || s.bmcWrites() != writes {
			t.Errorf("%s is %s as %s, after %q", name, ours.ProvisionState, ours.UUID, s.Writes(0))
		}
		s.Quiet()

		s.Ironic.EraseDatabase()
		if got := s.expect(name, "in-sync"); s.node(name).UUID != ours.UUID || warns(got, "someone else") {
			t.Errorf("%s came back as %s, with %q", name, s.node(name).UUID, got.Warnings)
		}
	}
}

func TestADetachedHostThatWasNeverWatchedKeepsItsRAID(t *testing.T) {
	s := underMetal3(t, "mirror-root")
	s.drop("mirror-root")
	untouched(s.World)
	s.annotate("mirror-root", claim)
	s.add("mirror-root", "externallyProvisioned: true")
	s.expect("mirror-root", "in-sync")
	s.Quiet()
}

func TestSomeoneElsesWriteToOurNodeIsReported(t *testing.T) {
	s := underMetal3(t, "static")
	s.takeOver("static")
	write := func(arch string) {
		s.asOperator(http.MethodPatch, "/nodes/edge~static", []byte(`[{"op":"add","path":"/properties/cpu_arch","value":"`+arch+`"}]`))
		expectWarning(t, s.expect("static", "in-sync"), "someone else has written to its node (properties.cpu_arch)")
		s.Quiet()
	}
	for arch, end := range map[string]func(){"aarch64": func() { s.Sleep(24 * time.Hour) }, "ppc64le": func() { s.annotate("static", "metalsync.io/retry: a") }} {
		write(arch)
		if end(); warns(s.expect("static", "in-sync"), "someone else") {
			t.Error("the warning has stayed")
		}
	}

	s.asOperator(http.MethodPut, "/nodes/edge~static/maintenance", []byte(`{"reason":"forcing deletion in baremetal-operator"}`))
	if got := s.expect("static", "blocked maintenance"); !strings.Contains(got.Remedy, "BareMetalHost") {
		t.Error(got.Remedy)
	}
}

func TestANodeThatMetal3MakesInPlaceOfOursIsReported(t *testing.T) {
	s := underMetal3(t, "external")
	s.takeOver("external")
	s.Ironic.EraseDatabase()
	s.Must(s.hosts["external"].Replay(s.asOperator, func() { s.Sleep(time.Minute) }))
	expectWarning(t, s.expect("external", "in-sync"), "a whole new node")
}

func TestAFightWithMetal3EndsAsStuck(t *testing.T) {
	patch := func(change string) func(*metal3Site) {
		return func(s *metal3Site) { s.asOperator(http.MethodPatch, "/nodes/edge~static", []byte("["+change+"]")) }
	}
	for name, c := range map[string]struct{ ours, theirs func(*metal3Site) }{
		"power": {
			func(s *metal3Site) { s.edit("static", "online: true", "online: false") },
			func(s *metal3Site) {
				s.asOperator(http.MethodPut, "/nodes/edge~static/states/power", []byte(`{"target":"power on"}`))
			},
		},
		"cleaning": {
			func(s *metal3Site) { s.add("static", "automatedCleaningMode: disabled") },
			patch(`{"op":"add","path":"/automated_clean","value":true}`),
		},
		"the ramdisk": {func(*metal3Site) {}, patch(`{"op":"add","path":"/driver_info/deploy_iso","value":"http://127.0.0.1/theirs.iso"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			s := underMetal3(t, "static")
			s.takeOver("static")
			c.ours(s)
			for range s.Options.Policy.Attempts + 1 {
				s.Apply()
				c.theirs(s)
				s.Sleep(time.Minute)
			}
			s.expect("static", "stuck repair-repeats")
			s.Quiet()
		})
	}
}

func TestABootableContainerGoesToTheInterfaceThatTellsItFromADisk(t *testing.T) {
	for _, autodetect := range []bool{false, true} {
		s := underMetal3With(t, sim.IronicOptions{Microversion: sim.NewestMicroversion, Autodetect: autodetect})
		s.Options.CheckImages = false
		h := metal3.Host{Name: "spare", Namespace: "edge", Machine: s.Fleet.Add(sim.MachineSpec{}), Images: s.Fleet.Images()}
		s.Files["spare.yaml"] = h.Manifest("")
		s.edit("spare", "online: false", "online: true\n  image: {url: 'oci://registry.sim.invalid/os:1'}")
		s.expect("spare", "in-sync")
		if sent := s.Ironic.Writes()[0].Body; strings.Contains(sent, `"deploy_interface":"autodetect"`) != autodetect {
			t.Errorf("with autodetect %t, it was enrolled as %s", autodetect, sent)
		}
		s.Quiet()
	}
}
