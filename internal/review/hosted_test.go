package review

import (
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/scenario"
)

func TestStatusFollowsThePipelineThatGatesTheMerge(t *testing.T) {
	for name, start := range map[string]func(*forgetest.Forge, int){
		"on the head": (*forgetest.Forge).StartPipeline, "on merged results": (*forgetest.Forge).StartMergedResultsPipeline,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, forgetest.GitLab)
			n := s.open(s.reimage())
			expect := func(mergeable bool, when string) {
				t.Helper()
				s.forge.FinishPipelines()
				if s.forge.Mergeable(n) != mergeable {
					t.Fatalf("%s, mergeable is %t", when, !mergeable)
				}
			}
			s.round()
			s.round()
			start(s.forge, n)
			s.round()
			expect(false, "after a poll has seen a later pipeline")

			start(s.forge, n)
			s.round()
			start(s.forge, n)
			s.reviewer.o.Forge.PipelinesChanged()
			s.round()
			expect(false, "after a pipeline that only its webhook shows")

			s.push(n, s.grantIn(n))
			s.round()
			start(s.forge, n)
			s.round()
			expect(true, "with the grant")
			s.expectQuiet()
		})
	}
}

func TestMergeQueueGetsTheStatus(t *testing.T) {
	s := newSite(t, forgetest.GitHub)
	n := s.open(s.reimage())
	s.round()
	granted := s.grantIn(n)
	granted["hosts/fleet.yaml"] = s.reimage()["hosts/fleet.yaml"]
	const queue = "refs/heads/gh-readonly-queue/main/"
	expect := func(commit, state string) {
		t.Helper()
		if all := s.forge.Statuses(commit); len(all) != 1 || all[0].Context != "metalsync/lab" || all[0].State != state {
			t.Fatalf("the entry's statuses are %+v, want one %s", all, state)
		}
	}
	first := s.commit(queue+"pr-1-abc", s.world.Ref(scenario.MainRef), granted)
	s.reviewer.WakeForQueue()
	s.round()
	expect(first, "success")

	// The second entry voids the grant of the first, and is found without a webhook.
	second := s.commit(queue+"pr-2-def", first, files{"hosts/fleet.yaml": s.declare("a", "v3.qcow2") + s.declare("b", "v1.qcow2")})
	other := s.commit(queue+"next/pr-3-abc", first, files{"README.md": "For the branch main/next.\n"})
	s.settle()
	expect(second, "failure")
	if len(s.forge.Statuses(other)) > 0 {
		t.Fatal("the queue of another branch has a status")
	}
	s.expectQuiet()
}

func TestLiveCommentsKeepWithinGitHubsHourlyLimit(t *testing.T) {
	s := newSite(t, forgetest.GitHub)
	var last int
	for i := range 4 {
		last = s.open(files{"hosts/fleet.yaml": fmt.Sprintf("# %d\n", i) + s.declare("a", "v2.qcow2") + s.declare("b", "v1.qcow2")})
	}
	s.round()
	well := s.reviewer.view.Snapshot
	s.world.Hosts["a"].Machine.SwapBoard()
	s.settle()
	snapshots := []*engine.Snapshot{well, s.reviewer.view.Snapshot}

	// The client's clock gains a second with each write, so this hour is a little longer for it.
	before, began := s.forge.Writes(), s.world.Now()
	for s.world.Now().Sub(began)+time.Duration(s.forge.Writes()-before)*time.Second < time.Hour {
		s.world.Sleep(updateInterval)
		s.reviewer.Observe(snapshots[s.reviewer.view.revision%2])
		s.round()
	}
	if writes := s.forge.Writes() - before; writes > 500 || writes < 300 {
		t.Fatalf("%d writes in an hour, want most of 500", writes)
	}
	s.push(last, files{"hosts/fleet.yaml": "kind: Host\nspec: [\n"})
	s.round()
	s.expectStatus(last, "failure", "1 error")
}
