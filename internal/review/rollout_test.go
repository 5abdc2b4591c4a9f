package review

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
)

func TestMergedWhileTheAgentIsDown(t *testing.T) {
	onEveryForge(t, func(_ *testing.T, s *site) {
		ancient := s.open(files{"hosts/e.yaml": s.declare("e", "v1.qcow2")})
		seen := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
		s.merge(ancient)
		s.world.Sleep(2 * followIdle)
		s.settle()
		s.settle()

		unseen := s.open(files{"hosts/d.yaml": s.declare("d", "v1.qcow2")})
		s.push(seen, files{"hosts/f.yaml": s.declare("f", "v1.qcow2")})
		s.merge(seen)
		s.merge(unseen)
		s.restart()
		s.settle()
		s.expectComment(seen, "Merged and rolled out", "`c`", "`f`", "!`d`")
		s.expectComment(unseen, "Merged and rolled out", "`d`", "!`c`")
		s.expectSilence(ancient)
		s.expectQuiet()
	})
}

func TestRebaseKeepsTheHostsOfEarlierCommits(t *testing.T) {
	s := newSite(t, forgetest.GitHub)
	first, second := files{"hosts/c.yaml": s.declare("c", "v1.qcow2")}, files{"hosts/d.yaml": s.declare("d", "v1.qcow2")}
	n := s.open(first)
	s.push(n, second)
	s.settle()
	s.settle()
	s.commitToMain(first)
	s.forge.Merge(n, s.commitToMain(second))
	s.restart()
	s.settle()
	s.expectComment(n, "Merged and rolled out", "`c`", "`d`")
}

func TestMergedWithoutAGrant(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimage())
	s.round()
	s.merge(n)
	s.settle()
	s.expectComment(n, "not every host has reached its goal", "no longer updated", "```yaml")
	s.expectQuiet()
}

func TestFollowingEnds(t *testing.T) {
	for name, hinder := range map[string]func(*site) string{
		"observe mode": func(s *site) string {
			s.world.Options.Observe = true
			s.restart()
			return s.declare("c", "v1.qcow2")
		},
		"dead BMC": func(s *site) string {
			return strings.Replace(s.declare("c", "v1.qcow2"), s.world.Hosts["c"].Machine.Origin(), "http://127.255.255.1:1", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, forgetest.Gitea)
			n := s.open(files{"hosts/c.yaml": hinder(s)})
			s.merge(n)
			s.reconcile(time.Minute)
			s.round()
			s.expectComment(n, "rolling out")
			s.reconcile(time.Minute)

			s.world.Sleep(followIdle)
			s.restart()
			s.reconcile(time.Minute)
			s.round()
			s.expectComment(n, "no longer updated", "`c`")
			s.reconcile(time.Minute)
			if following := s.world.Journal().Site.Following; len(following) > 0 {
				t.Fatalf("the journal still follows %v", following)
			}
		})
	}
}

func TestGitOutageDoesNotEndAnOldRollout(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.world.Options.Observe = true
	s.restart()
	n := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
	s.merge(n)
	s.reconcile(time.Minute)
	s.round()
	s.reconcile(time.Minute)

	s.world.Sleep(followIdle)
	s.restart()
	s.reconcile(time.Minute)
	s.world.Remote.SetHook(func(gitrepo.Event) error { return errors.New("Git is down") })
	if err := s.reviewer.round(t.Context()); err == nil {
		t.Fatal("the round did not fail")
	}
	s.world.Remote.SetHook(nil)
	s.round()
	s.expectComment(n, "no longer updated", "`c`")
}

func TestMergeWithoutACommitIsLetGo(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimage())
	s.settle()
	s.forge.Merge(n, "")
	s.settle()
	s.world.Sleep(followIdle)
	s.settle()
	s.expectQuiet()
	if following := s.world.Journal().Site.Following; len(following) > 0 {
		t.Fatalf("the journal still follows %v", following)
	}
}

func TestClosedIsForgotten(t *testing.T) {
	s := newSite(t, forgetest.GitLab)
	n := s.open(s.reimage())
	s.settle()
	s.settle()
	if hosts := s.world.Journal().Site.Following[n].Hosts; len(hosts) != 1 || hosts[0] != "a" {
		t.Fatalf("the journal follows %v", hosts)
	}
	s.forge.Close(n)
	s.settle()
	s.expectQuiet()
	if following := s.world.Journal().Site.Following; len(following) > 0 {
		t.Fatalf("the journal still follows %v", following)
	}
}
