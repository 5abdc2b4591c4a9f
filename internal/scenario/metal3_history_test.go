package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestAClaimedHostThatIsOffAndHasNoNodeIsNotTakenForEmpty(t *testing.T) {
	t.Parallel()
	for _, online := range []string{"online: true", "online: false"} {
		s := underMetal3(t, "static")
		s.drop("static")
		s.hosts["static"].Machine.Change(func(m *sim.State) { m.On, m.Data = false, "ceph" })
		s.edit("static", "online: true", online)
		s.annotate("static", claim)
		harmless(s.World)
		untouched(s.World)
		s.expect("static", map[string]string{"online: true": "blocked wipe-not-granted", "online: false": "held offline"}[online])
		s.Quiet()
	}
}

func TestNeitherIronicNorOurOwnLostWorkIsTakenForARival(t *testing.T) {
	t.Parallel()
	disableCleaning := func(s *metal3Site) { s.add("static", "automatedCleaningMode: disabled") }
	for name, story := range map[string]func(*metal3Site){
		"the power sync": func(s *metal3Site) {
			s.Ironic.Change("edge~static", func(n *sim.Node) { n.TargetPowerState = n.PowerState })
			s.ApplyFor(time.Second)
			s.Ironic.Change("edge~static", func(n *sim.Node) { n.TargetPowerState = "" })
		},
		"a restored database": func(s *metal3Site) {
			backup := s.Ironic.BackUpDatabase()
			s.newImage("static")
			disableCleaning(s)
			s.Grant()
			s.Apply()
			s.Ironic.RestoreDatabase(backup)
		},
		"a crash in a reboot": func(s *metal3Site) {
			s.annotate("static", "metalsync.io/reboot: a")
			dieAfter(s.World, "edge~static soft power off")
		},
		"a restored journal and a revert": func(s *metal3Site) {
			before, restore := s.Files["static.yaml"], backUpStatus(s.World)
			disableCleaning(s)
			s.Apply()
			restore()
			s.Files["static.yaml"] = before
		},
		"a crash and a revert": func(s *metal3Site) {
			before, writes := s.Files["static.yaml"], len(s.Ironic.Writes())
			disableCleaning(s)
			applyUntilKilled(s.World, func() bool { return len(s.Ironic.Writes()) > writes })
			s.Files["static.yaml"] = before
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := underMetal3(t, "static")
			s.takeOver("static")
			story(s)
			if got := s.Apply().Host("edge~static"); warns(got, "someone else") {
				t.Error(got.Warnings)
			}
		})
	}
}

func TestAnUnclaimedHostWithoutANodeIsNotCleanedBehindMetal3sBack(t *testing.T) {
	t.Parallel()
	for seen, verdict := range map[bool]string{true: "blocked node-vanished", false: "blocked wipe-not-granted"} {
		s := underMetal3(t, "static")
		s.Options.Policy.DistrustNew = true
		if seen {
			s.expect("static", "in-sync")
		}
		s.drop("static")
		machine := s.hosts["static"].Machine
		machine.Change(func(m *sim.State) { m.On, m.Data = false, "ceph" })
		harmless(s.World)
		s.expect("static", verdict)
		if _, enrolled := s.Ironic.Node("edge~static"); enrolled == seen || machine.State().Data != "ceph" {
			t.Errorf("seen is %t, enrolled %t, and the machine holds %q", seen, enrolled, machine.State().Data)
		}
		s.Quiet()
	}
}
