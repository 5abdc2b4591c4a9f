package review

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/inventory"
)

const topicRef = "refs/heads/topic"

// leadWith begins a term as a daemon does, with the forge's client of its earlier terms.
func (s *site) leadWith(client *forge.Client) {
	s.configure(func(o *Options) { o.Forge, o.Commands, o.SetPause = client, true, s.engine.SetPause })
	s.reconcile(time.Second)
}

// commitsFor counts those of a branch that a comment has made.
func (s *site) commitsFor(ref string, c forgetest.Comment) (n int) {
	s.world.Must(s.world.Person.Fetch(s.world.T.Context(), s.world.Ref(ref)))
	for entry, err := range s.world.Person.Log(s.world.Ref(ref)) {
		s.world.Must(err)
		n += strings.Count(entry.Message, fmt.Sprintf("%s%d ", commandTrailer, c.ID))
	}
	return n
}

func TestACommandIsCarriedOutOnceAcrossAFailover(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		first := s.reviewer.o.Forge
		n := s.openBranch(s.reimage())
		grant := s.say(n, forgetest.Colleague, "/metalsync grant")
		// The leader is cut off as its push lands.
		s.world.Remote.SetHook(func(e gitrepo.Event) error {
			if e.Operation == "push" && e.Ref == topicRef && e.Done {
				return errors.New("connection lost")
			}
			return nil
		})
		if s.reviewer.round(t.Context()) == nil || s.commitsFor(topicRef, grant) != 1 || len(s.repliesTo(grant)) > 0 {
			t.Fatal("the leader did not stop between its commit and its reply")
		}
		s.world.Remote.SetHook(func(gitrepo.Event) error { return nil })
		s.forge.Push(n, s.world.Ref(topicRef))
		// Nobody leads, so nobody takes this one's webhook.
		pause := s.say(n, forgetest.Colleague, "/metalsync pause")

		s.restart()
		s.reconcile(time.Second)
		s.pumped()
		s.expectReply(grant, "Committed")
		s.expectReply(pause, "The site is paused")
		s.command(n, "/metalsync resume", "Steps start again")

		// The first agent takes over again before the journal says what has been answered.
		s.leadWith(first)
		s.pumped()
		s.expectReply(grant, "Committed")
		s.expectReply(pause, "The site is paused")
		s.reconcile(time.Second)
		if commits := s.commitsFor(topicRef, grant); commits != 1 || s.reviewer.latest.Load().Site.Pause != nil {
			t.Fatalf("%d commits, and the pause is %+v", commits, s.reviewer.latest.Load().Site.Pause)
		}
	})
}

func TestALeaderThatReturnsDoesNotTrustWhatItLastPosted(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		first, original := s.reviewer.o.Forge, s.file(scenario.MainRef, "hosts/fleet.yaml")
		n := s.openBranch(s.reimage())
		s.expectStatus(n, "failure", "grant")

		// Under the other leader the base has a hold, which leaves the change nothing to do.
		s.commitToMain(files{"hosts/fleet.yaml": strings.Replace(original, "spec:\n", "spec:\n  hold: {reason: repair}\n", 1)})
		s.restart()
		s.settle()
		s.expectStatus(n, "success", "")

		s.commitToMain(files{"hosts/fleet.yaml": original})
		s.leadWith(first)
		s.round()
		s.expectStatus(n, "failure", "grant")
		s.expectComment(n, "needs a grant")
	})
}

// shards returns two sites on one repository and forge. The first has the host a, and the second b.
func shards(t *testing.T) (east, west *site) {
	east = emptySite(t, forgetest.Gitea)
	west = &site{world: east.world, forge: east.forge, name: "west"}
	t.Cleanup(func() { west.engine.Close() })
	east.commitToMain(files{"hosts/fleet.yaml": east.declare("a", "v1.qcow2") + east.declare("b", "v1.qcow2")})
	for host, s := range map[string]*site{"a": east, "b": west} {
		s.shard = func(o *engine.Options) {
			o.Policy.Site, o.StatusBranch = s.name, "metalsync/"+s.name
			o.Selects = func(h *inventory.Host) bool { return h.Name == host }
		}
		s.takeCommands(func(o *Options) { o.StatusBranch = "metalsync/" + s.name })
	}
	return east, west
}

func TestEachSiteAnswersForItsOwnHosts(t *testing.T) {
	east, west := shards(t)
	both := func(do func(*site)) { do(east); do(west) }
	n := east.openBranch(files{"hosts/fleet.yaml": east.declare("a", "v2.qcow2") + east.declare("b", "v2.qcow2")})
	west.round()

	// The second site finds the first one's commit on the branch, which the commenter has not seen.
	grant := east.say(n, forgetest.Colleague, "/metalsync grant")
	east.round()
	east.catchUp(n)
	west.round()
	east.expectReply(grant, "Committed", "`a`", "!`b`")
	west.expectReply(grant, "Committed", "`b`", "!`a`")
	both(func(s *site) { s.catchUp(n) })
	if commits := east.commitsFor(topicRef, grant); commits != 2 {
		t.Fatalf("%d commits", commits)
	}
	east.merge(n)
	both((*site).settle)
	for _, host := range []*drift.HostReport{east.reported("a"), west.reported("b")} {
		if host.Verdict != drift.InSync || !strings.HasSuffix(host.Node.Image, "v2.qcow2") {
			t.Fatalf("the host is %+v", host)
		}
	}

	reboot, pause := east.say(n, forgetest.Colleague, "/metalsync reboot b"), east.say(n, forgetest.Colleague, "/metalsync pause")
	both((*site).pumped)
	west.expectReply(reboot, "Merge [pull request 2]", "`b`")
	both(func(s *site) { s.expectReply(pause, "The site is paused") })
	if replies, pulls := east.repliesTo(reboot), east.forge.Pulls(); len(replies) > 0 || len(pulls) != 2 {
		t.Fatalf("the other site replied %q, and the pull requests are %+v", replies, pulls)
	}
}

func TestClearingAnOldGrantDoesNotDrawItsHostIntoTheChange(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	// b waits for a grant that nobody means to give, and has a void one.
	void, err := inventory.GrantDocument("old", []inventory.Grant{{Host: "b", Token: "void"}})
	s.world.Must(err)
	s.commitToMain(files{"hosts/fleet.yaml": s.declare("a", "v1.qcow2") + s.declare("b", "v3.qcow2"), "hosts/old.yaml": string(void)})
	s.takeCommands()
	n := s.openBranch(files{"hosts/fleet.yaml": s.declare("a", "v2.qcow2") + s.declare("b", "v3.qcow2")})
	s.command(n, "/metalsync grant", "Committed", "clears away", "!`b`")
	s.catchUp(n)
	s.expectStatus(n, "success", "1 host")
	s.command(n, "/metalsync grant", "Nothing was done")
	s.merge(n)
	s.settle()
	expectText(t, s.forge.Comments(n)[0].Body, "Merged and rolled out", "!`b`")
}

func TestOnlyOnePullRequestAtATimeClearsAnOldGrant(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	void, err := inventory.GrantDocument("old", []inventory.Grant{{Host: "b", Token: "void"}})
	s.world.Must(err)
	s.commitToMain(files{"hosts/old.yaml": string(void)})
	s.takeCommands()
	reimage := func(image string) int {
		return s.openBranch(files{"hosts/fleet.yaml": s.declare("a", image) + s.declare("b", "v1.qcow2")})
	}
	first := reimage("v2.qcow2")
	s.command(first, "/metalsync grant", "Committed", "clears away")
	s.command(reimage("v3.qcow2"), "/metalsync grant", "Committed", "!clears away")
	s.forge.Close(first)
	s.command(reimage("v4.qcow2"), "/metalsync grant", "Committed", "clears away")
}
