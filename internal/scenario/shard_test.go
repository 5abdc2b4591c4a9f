package scenario

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// shardKind is one way of splitting a fleet.
type shardKind struct {
	assign  func(h *Host, site string)
	siteOf  func(*inventory.Host) string
	listing func(o *ironic.Options, site string)
	// filter is what each listing of nodes must ask for.
	filter string
}

var shardKinds = map[string]shardKind{
	"label": {
		func(h *Host, site string) { h.Labels = map[string]string{"site": site} },
		func(h *inventory.Host) string { return h.Labels["site"] },
		func(*ironic.Options, string) {}, "",
	},
	"conductor group": {
		func(h *Host, site string) { h.Ironic.ConductorGroup = site },
		func(h *inventory.Host) string { return h.Spec.Ironic.ConductorGroup },
		func(o *ironic.Options, site string) { o.ConductorGroup = site }, "conductor_group=",
	},
	"Ironic shard": {
		func(h *Host, site string) { h.Ironic.Shard = site },
		func(h *inventory.Host) string { return h.Spec.Ironic.Shard },
		func(o *ironic.Options, site string) { o.Shard = site }, "shard=",
	},
}

// shardedWorld has the sites east and west on one Ironic and one repository, with the hosts e and w.
type shardedWorld struct {
	*World
	shardKind
}

func forEachShardKind(t *testing.T, test func(*testing.T, *shardedWorld)) {
	for name, kind := range shardKinds {
		t.Run(name, func(t *testing.T) {
			s := &shardedWorld{New(t, sim.IronicOptions{ConductorGroups: []string{"east", "west"}}), kind}
			for _, site := range []string{"east", "west"} {
				s.assign(s.Add(site[:1], "v1.qcow2", sim.MachineSpec{}), site)
			}
			s.expectOnly("east", verdicts{"e": "in-sync"})
			s.expectOnly("west", verdicts{"w": "in-sync"})
			s.Hosts["e"].Machine.Change(func(m *sim.State) { m.Data = "ceph" })
			test(t, s)
		})
	}
}

func (s *shardedWorld) applyAt(site string, timeout time.Duration) *drift.Report {
	s.T.Helper()
	s.Commit()
	options := ironic.Options{URL: s.Ironic.URL(), Base: s.Ironic}
	s.listing(&options, site)
	client, err := ironic.New(options)
	s.Must(err)
	engine := s.Engine(func(o *engine.Options) {
		o.Policy.Site, o.StatusBranch, o.Ironic = site, "metalsync/"+site, client
		o.Selects = func(h *inventory.Host) bool { return s.siteOf(h) == site || h.Labels["site"] == "both" }
	})
	defer engine.Close()
	snapshot, err := engine.Apply(s.T.Context(), s.Now().Add(timeout))
	s.Must(err)
	return snapshot.Report
}

// expectOnly applies at a site, whose report must hold these hosts and no others.
func (s *shardedWorld) expectOnly(site string, want verdicts) *drift.Report {
	s.T.Helper()
	report := s.applyAt(site, time.Hour)
	s.Expect(report, want)
	if len(report.Hosts) != len(want) {
		s.T.Fatalf("%s reports %+v, want only %q", site, report.Hosts, slices.Sorted(maps.Keys(want)))
	}
	return report
}

func (s *shardedWorld) expectQuiet() {
	s.T.Helper()
	for _, site := range []string{"east", "west"} {
		ref := "refs/heads/metalsync/" + site
		writes, status := len(s.Ironic.Writes()), s.Ref(ref)
		s.Sleep(time.Minute)
		s.applyAt(site, time.Hour)
		if len(s.Writes(writes)) > 0 || s.Ref(ref) != status {
			s.T.Fatalf("a quiet pass at %s committed, or wrote %q", site, s.Writes(writes))
		}
	}
}

func TestShardsKeepToTheirOwnNodes(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		listings := 0
		s.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
			if strings.HasSuffix(r.Path, "/nodes") {
				listings++
				if s.filter != "" && !strings.Contains(r.Query, s.filter+"east") {
					t.Errorf("east asked for %s", r.Query)
				}
			}
			return sim.Interference{}
		}})
		s.expectOnly("east", verdicts{"e": "in-sync"})
		if listings == 0 {
			t.Error("no listing was seen")
		}
		s.Ironic.SetHooks(sim.Hooks{})
		s.expectQuiet()

		delete(s.Hosts, "w")
		s.expectOnly("east", verdicts{"e": "in-sync"})
		s.expectOnly("west", verdicts{"w": "orphan undeclared"})
		s.expectQuiet()
	})
}

func TestHostThatTwoShardsClaimIsCaught(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		s.Hosts["e"].Labels = map[string]string{"site": "both"}
		s.Hosts["e"].TakeOver = true
		before, machine := len(s.Ironic.Nodes()), s.Hosts["e"].Machine.State().Writes
		report := s.expectOnly("west", verdicts{"e": "blocked claimed-elsewhere", "w": "in-sync"})
		s.expectOnly("east", verdicts{"e": "in-sync"})
		if got := report.Host("e").Message; !strings.Contains(got, "east") || len(s.Ironic.Nodes()) != before || s.Hosts["e"].Machine.State().Writes != machine {
			t.Errorf("%s: %q", got, s.Writes(0))
		}
		s.expectQuiet()
	})
}

// The simulated Ironic has one conductor. What a second one does to a node that it is given is in e2e.
func TestMovingAHostBetweenShardsNeverTouchesTheMachine(t *testing.T) {
	for _, order := range [][]string{{"east", "west"}, {"west", "east", "west"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
				e := s.Hosts["e"]
				node, _ := s.Ironic.Node("e")
				before := e.Machine.State().Writes
				s.assign(e, "west")
				for _, site := range order {
					if host := s.applyAt(site, time.Hour).Host("e"); host != nil && (host.Verdict == drift.Stuck || host.Grant != nil) {
						t.Errorf("%s says %+v", site, host)
					}
				}
				s.expectOnly("east", verdicts{})
				if got := s.expectOnly("west", verdicts{"e": "in-sync", "w": "in-sync"}).Host("e"); !strings.Contains(got.Contents, "v1.qcow2") || got.Watched {
					t.Errorf("west has %+v", got)
				}
				s.expectQuiet()

				s.assign(e, "east")
				s.expectOnly("west", verdicts{"w": "in-sync"})
				s.expectOnly("east", verdicts{"e": "in-sync"})
				s.expectOnly("west", verdicts{"w": "in-sync"})
				if now, _ := s.Ironic.Node("e"); now.UUID != node.UUID || !now.Protected || e.Machine.State().Writes != before {
					t.Errorf("the node or the machine has changed: %q", s.Writes(0))
				}
				s.expectQuiet()
			})
		})
	}
}

func TestSpareStaysKnownToBeEmptyInItsNewShard(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		spare := s.Add("spare", "", sim.MachineSpec{})
		s.assign(spare, "east")
		s.expectOnly("east", verdicts{"e": "in-sync", "spare": "in-sync"})
		before := spare.Machine.State().Writes
		s.assign(spare, "west")
		s.applyAt("west", time.Hour)
		s.expectOnly("east", verdicts{"e": "in-sync"})
		s.expectOnly("west", verdicts{"spare": "in-sync", "w": "in-sync"})
		if spare.Machine.State().Writes != before {
			t.Errorf("%q", s.Writes(0))
		}
		spare.Image, spare.Online = s.Image("v1.qcow2"), new(true)
		s.expectOnly("west", verdicts{"spare": "in-sync", "w": "in-sync"})
	})
}

// A machine that is off looks new to a shard that cannot list its node.
func TestPoweredOffHostIsNotTakenForEmptyByItsNewShard(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		e := s.Hosts["e"]
		e.Online = new(false)
		s.expectOnly("east", verdicts{"e": "in-sync"})
		// Under another name, and with no port to collide, nothing in Ironic refuses a second node.
		delete(s.Hosts, "e")
		s.Hosts["renamed"], e.BootMACAddress, e.Online = e, "", new(true)
		s.assign(e, "west")
		for _, site := range []string{"west", "east", "west"} {
			s.applyAt(site, time.Hour)
		}
		if got := e.Machine.State(); got.Data != "ceph" || got.Installs != 1 || len(s.Ironic.Nodes()) != 2 {
			t.Fatalf("data %q after %d installs: %q", got.Data, got.Installs, s.Writes(0))
		}
		s.expectOnly("east", verdicts{})
		s.expectOnly("west", verdicts{"renamed": "in-sync", "w": "in-sync"})
	})
}

func TestAbandonedMachineIsNotNewToAnotherShard(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		e := s.Hosts["e"]
		e.State, e.Reason = inventory.Abandoned, "lent out"
		s.applyAt("east", time.Hour)
		s.expectOnly("west", verdicts{"w": "in-sync"})
		e.Machine.PowerOff()
		delete(s.Hosts, "e")
		s.applyAt("west", time.Hour)
		s.Hosts["back"], e.State, e.Reason = e, "", ""
		s.assign(e, "west")
		s.expectOnly("west", verdicts{"back": "blocked wipe-not-granted", "w": "in-sync"})
	})
}

func TestHostThatMovesDuringItsReimageIsReimagedOnce(t *testing.T) {
	forEachShardKind(t, func(t *testing.T, s *shardedWorld) {
		e := s.Hosts["e"]
		e.Image = s.Image("v2.qcow2")
		s.Grants = append(s.Grants, *s.applyAt("east", time.Hour).Host("e").Grant)
		s.Expect(s.applyAt("east", 20*time.Second), verdicts{"e": "working in-progress"})
		s.assign(e, "west")
		s.expectOnly("east", verdicts{})
		s.expectOnly("west", verdicts{"e": "in-sync", "w": "in-sync"})
		if got := e.Machine.State(); got.Running != e.Image.URL || got.Installs != 2 || got.Data != "ceph" {
			t.Errorf("%+v", got)
		}
		// It no longer takes up a place in its old shard's limit.
		s.Options.Policy.AtOnce = 1
		s.assign(s.Add("next", "v1.qcow2", sim.MachineSpec{}), "east")
		s.expectOnly("east", verdicts{"next": "in-sync"})
		s.expectQuiet()
	})
}

func TestThePlanWarnsOfWhatANewConductorDoes(t *testing.T) {
	w := New(t, sim.IronicOptions{ConductorGroups: []string{"west"}})
	w.Add("idle", "", sim.MachineSpec{})
	w.Add("disk", "v1.qcow2", sim.MachineSpec{})
	w.Add("live", "live.iso", sim.MachineSpec{})
	w.Apply()
	for _, h := range w.Hosts {
		h.Ironic.ConductorGroup = "west"
	}
	w.Commit()
	report := w.Plan().Report
	for name, want := range map[string]string{
		"idle": "conductor_group",
		"disk": "conductor_group; the new conductor sets the boot device again, without a reboot",
		"live": "conductor_group; the new conductor ejects the live ISO and inserts it again, without a reboot",
	} {
		if steps := report.Host(name).Steps; len(steps) != 1 || steps[0].Detail != want {
			t.Errorf("%s has the steps %+v, want one: %s", name, steps, want)
		}
	}
}
