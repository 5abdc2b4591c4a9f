package engine

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/internal/sim"
)

// earlySite has no hosts, and counts the listings of its nodes.
type earlySite struct {
	*Engine
	remote   *gitrepo.MemoryRemote
	fleet    *sim.Fleet
	ironic   *sim.Ironic
	listings atomic.Int64
}

func newEarlySite(t *testing.T) *earlySite {
	s := &earlySite{remote: gitrepo.NewMemoryRemote(), fleet: sim.NewFleet(time.Now)}
	t.Cleanup(s.fleet.Close)
	s.ironic = sim.NewIronic(s.fleet, sim.IronicOptions{})
	s.ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
		if r.Path == "/v1/nodes" {
			s.listings.Add(1)
		}
		return sim.Interference{}
	}})
	person := s.remote.Open()
	commit, commitErr := person.Commit(gitrepo.Commit{Files: map[string][]byte{"README.md": []byte("fleet")}, Message: "Start", Time: time.Now()})
	client, clientErr := ironic.New(ironic.Options{URL: "http://127.0.0.1", Base: s.ironic})
	store, storeErr := secrets.New(secrets.Options{})
	if err := errors.Join(commitErr, clientErr, storeErr, person.Push(t.Context(), branchRef("main"), "", commit)); err != nil {
		t.Fatal(err)
	}
	s.Engine = New(Options{Repo: s.remote.Open(), Branch: "main", StatusBranch: "status", Ironic: client, Secrets: store, ListAhead: true})
	t.Cleanup(s.Close)
	return s
}

func TestNodesAreListedOnceAfterTheRefsAndBesideTheFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newEarlySite(t)
		listedBy := map[string]int64{}
		s.remote.SetHook(func(e gitrepo.Event) error {
			synctest.Wait()
			listedBy[e.Operation] = s.listings.Load()
			return nil
		})
		if _, err := s.Plan(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := [3]int64{listedBy["refs"], listedBy["fetch"], s.listings.Load()}; got != [3]int64{0, 1, 1} {
			t.Errorf("listings by the refs, by the fetch and in all: %v, want 0, 1 and 1", got)
		}
	})
}

// A step's deadline is judged by that date, so it must not pass while Git is read.
func TestAnEarlyListingIsDatedByItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newEarlySite(t), time.Now()
		s.remote.SetHook(func(e gitrepo.Event) error {
			if e.Operation == "fetch" {
				time.Sleep(20 * time.Second)
			}
			return nil
		})
		if err := s.observe(t.Context(), Full); err != nil {
			t.Fatal(err)
		}
		if !s.nodes.polled.Equal(began) {
			t.Errorf("the listing is dated %v after its start", s.nodes.polled.Sub(began))
		}
	})
}

func TestAnEarlyListingDoesNotOutliveItsLookAtGit(t *testing.T) {
	for name, failure := range map[string]error{"the pass fails": errors.New("down"), "a ref moves": gitrepo.ErrMoved} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, fetches := newEarlySite(t), 0
				s.remote.SetHook(func(e gitrepo.Event) error {
					if e.Operation != "fetch" || fetches == 2 {
						return nil
					}
					synctest.Wait()
					if fetches++; fetches == 1 {
						_, err := s.ironic.Seed(sim.NodeFor(s.fleet.Add(sim.MachineSpec{Name: "late"})))
						return errors.Join(failure, err)
					}
					return failure
				})
				snapshot, err := s.Plan(t.Context())
				for errors.Is(err, failure) {
					snapshot, err = s.Plan(t.Context())
				}
				if err != nil {
					t.Fatal(err)
				}
				if len(snapshot.Nodes) != 1 || s.listings.Load() != 2 {
					t.Errorf("%d nodes after %d listings, want 1 after 2", len(snapshot.Nodes), s.listings.Load())
				}
			})
		})
	}
}
