package review

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
)

func withDrift(o *Options) { o.DriftPullRequest = true }

// expectDrift wants this many drift pull requests to have been opened, and returns the last.
func (s *site) expectDrift(count int, open bool) forgetest.Pull {
	s.world.T.Helper()
	pulls := slices.DeleteFunc(s.forge.Pulls(), func(p forgetest.Pull) bool { return p.HeadBranch != "metalsync/lab-drift" })
	if len(pulls) != count || pulls[count-1].Open != open {
		s.world.T.Fatalf("want %d drift pull requests, the last open: %t; got %+v", count, open, pulls)
	}
	if slices.Contains(s.pushes, scenario.MainRef) {
		s.world.T.Fatal("the agent pushed to the inventory branch")
	}
	return pulls[count-1]
}

func TestDriftOpensUpdatesAndCloses(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.configure(withDrift)
		s.expectNoWrites(s.settle)
		a, b := s.world.Hosts["a"].Machine, s.world.Hosts["b"].Machine
		a.SetHealth("Critical")
		s.settle()
		expectText(t, s.expectDrift(1, true).Body, "`a`", "!`b`", "proposes no edit")
		s.expectSilence(1)
		s.expectQuiet()

		b.SetHealth("Critical")
		s.settle()
		expectText(t, s.expectDrift(1, true).Body, "`a`", "`b`")
		expectText(t, s.file(driftRef, ".metalsync/drift-lab.md"), "`a`", "`b`")

		tip := s.world.Ref(driftRef)
		s.commitToMain(files{"README.md": "The base moves.\n"})
		s.withoutIronic(func() { s.expectNoWrites(s.round) })
		s.settle()
		if s.world.Ref(driftRef) != tip {
			t.Fatal("the branch was pushed with nothing new")
		}

		a.SetHealth("OK")
		b.SetHealth("OK")
		s.settle()
		expectText(t, s.expectDrift(1, false).Body, "No host needs a person")
		s.expectQuiet()
		if s.world.Ref(driftRef) != "" {
			t.Fatal("the branch is left over")
		}

		a.SetHealth("Critical")
		b.SetHealth("Critical")
		s.settle()
		s.expectDrift(2, true)
	})
}

func TestDriftStaysOpenWhileItsHostCannotBeRead(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(withDrift)
	s.world.Hosts["a"].Machine.SetHealth("Critical")
	s.settle()
	s.world.Hosts["a"].Machine.SetFaults(sim.Faults{Down: true})
	s.restart()
	s.settle()
	if verdict := s.reviewer.view.Report.Host("a").Verdict; verdict != "unknown" {
		t.Fatalf("the host is %s", verdict)
	}
	s.expectDrift(1, true)
}

func TestDriftProposesNewSerials(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.configure(withDrift)
		original := s.file(scenario.MainRef, "hosts/fleet.yaml")
		for _, host := range s.world.Hosts {
			host.Machine.SwapBoard()
		}
		s.settle()
		pull := s.expectDrift(1, true)
		expectText(t, pull.Body, "Proposed edits")
		a, b, _ := strings.Cut(s.file(driftRef, "hosts/fleet.yaml"), "name: b")
		expectText(t, a, "# Rack 1", "# by the door", s.world.Hosts["a"].Machine.State().Serial)
		expectText(t, b, "# by the door", s.world.Hosts["b"].Machine.State().Serial)
		s.expectComment(pull.Number, "`a`", "!token")

		s.commitToMain(files{"hosts/fleet.yaml": strings.Replace(original, "# Rack 1", "# Rack one\n#", 1)})
		s.settle()
		expectText(t, s.file(driftRef, "hosts/fleet.yaml"), "# Rack one", s.world.Hosts["b"].Machine.State().Serial)

		s.merge(pull.Number)
		s.settle()
		for _, host := range s.reviewer.view.Report.Hosts {
			if host.Edit != nil {
				t.Fatalf("%s is still %s: %s", host.Name, host.Verdict, host.Message)
			}
		}
	})
}

func TestDriftDeclaresOrphans(t *testing.T) {
	s := emptySite(t, forgetest.Gitea)
	s.world.Options.Path = ""
	s.world.SetSecret("bmc-admin", "username", "admin")
	s.world.SetSecret("bmc-admin", "password", "sim-bmc-secret")
	s.commitToMain(files{"a.yaml": s.declare("a", "v1.qcow2"), "b.yaml": s.declare("b", "v1.qcow2")})
	s.configure(withDrift)
	s.settle()
	s.commitToMain(files{"b.yaml": ""})
	s.settle()
	pull := s.expectDrift(1, true)
	expectText(t, pull.Body, "Proposed declarations", "`b`")
	expectText(t, s.file(driftRef, "b.yaml"), "name: b", "!sim-bmc-secret")
	s.expectStatus(pull.Number, "success", "")

	contents := s.world.Hosts["b"].Machine.State().Root
	s.merge(pull.Number)
	s.settle()
	report := s.reviewer.view.Report
	s.world.Expect(report, map[string]string{"a": "in-sync", "b": "in-sync"})
	if len(report.Problems) > 0 || s.world.Hosts["b"].Machine.State().Root != contents {
		t.Fatalf("the problems are %v, and the disk holds %q", report.Problems, s.world.Hosts["b"].Machine.State().Root)
	}
	s.expectDrift(1, false)
}

func TestDriftDeclaresBehindALink(t *testing.T) {
	s := emptySite(t, forgetest.Gitea)
	s.world.SetSecret("bmc-admin", "username", "admin")
	s.world.SetSecret("bmc-admin", "password", "sim-bmc-secret")
	s.commitToMain(files{"hosts": "-> lab", "lab/a.yaml": s.declare("a", "v1.qcow2"), "lab/b.yaml": s.declare("b", "v1.qcow2")})
	s.configure(withDrift)
	s.settle()
	s.commitToMain(files{"lab/b.yaml": ""})
	s.settle()
	expectText(t, s.file(driftRef, "lab/b.yaml"), "name: b")

	// Without its last file the directory is gone, and the link leads nowhere.
	s.commitToMain(files{"lab/a.yaml": ""})
	s.settle()
	expectText(t, s.expectDrift(1, true).Body, "`a`", "`b`", "proposes no edit")
}

func TestDriftProposesNothingThatWouldBeIgnored(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(withDrift)
	s.commitToMain(files{"hosts/kustomization.yaml": "resources: [fleet.yaml]\n", "hosts/fleet.yaml": s.declare("a", "v1.qcow2")})
	s.settle()
	expectText(t, s.expectDrift(1, true).Body, "`b`", "proposes no edit")
}

func TestDriftHoldsNoGrant(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(withDrift)
	s.commitToMain(s.reimage())
	s.settle()
	token := "!" + s.reviewer.view.Report.Host("a").Grant.Token
	expectText(t, s.expectDrift(1, true).Body, "`a`", token)
	expectText(t, s.file(driftRef, ".metalsync/drift-lab.md"), token)
	s.expectSilence(1)
}

func TestDismissedDriftIsNotReopened(t *testing.T) {
	for how, dismiss := range map[string]func(*site){
		"closed":           func(s *site) { s.forge.Close(1) },
		"closed, deleted":  func(s *site) { s.forge.Close(1); s.world.DeleteRef(driftRef) },
		"merged unchanged": func(s *site) { s.merge(1) },
	} {
		t.Run(how, func(t *testing.T) {
			onEveryForge(t, func(t *testing.T, s *site) {
				s.configure(withDrift)
				s.world.Hosts["a"].Machine.SetHealth("Critical")
				s.settle()
				dismiss(s)
				s.commitToMain(files{"README.md": "The base moves.\n"})
				s.settle()
				s.expectQuiet()
				s.expectDrift(1, false)

				s.world.Hosts["b"].Machine.SetHealth("Critical")
				s.settle()
				expectText(t, s.expectDrift(2, true).Body, "`b`")
			})
		})
	}
}

func TestPersonsCommitsOnTheDriftBranchAreKept(t *testing.T) {
	for how, edit := range map[string]func(*site) string{
		"added": func(s *site) string { return s.commit(driftRef, s.world.Ref(driftRef), files{"notes.md": "Mine.\n"}) },
		"amended": func(s *site) string {
			tip, report := s.world.Ref(driftRef), s.file(driftRef, ".metalsync/drift-lab.md")
			entry, _, _, err := s.reviewer.branches.change(tip)
			s.world.Must(err)
			commit, err := s.world.Person.Commit(gitrepo.Commit{Parent: entry.Parent, Message: entry.Message, Files: map[string][]byte{
				".metalsync/drift-lab.md": []byte(report), "notes.md": []byte("Mine.\n"),
			}})
			s.world.Must(err)
			s.world.Must(s.world.Person.Push(s.world.T.Context(), driftRef, tip, commit))
			return commit
		},
	} {
		t.Run(how, func(t *testing.T) {
			s := newSite(t, forgetest.Gitea)
			s.configure(withDrift)
			s.world.Hosts["a"].Machine.SetHealth("Critical")
			s.settle()
			theirs := edit(s)
			s.world.Hosts["b"].Machine.SetHealth("Critical")
			s.settle()
			expectText(t, s.expectDrift(1, true).Body, "`b`", "a person's commits")

			s.world.Hosts["a"].Machine.SetHealth("OK")
			s.world.Hosts["b"].Machine.SetHealth("OK")
			s.settle()
			s.expectDrift(1, false)
			if s.world.Ref(driftRef) != theirs {
				t.Fatal("their commit is gone")
			}
		})
	}
}

func TestLostReplyOpensNoSecondDriftPullRequest(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.configure(withDrift)
		s.world.Hosts["a"].Machine.SetHealth("Critical")
		s.reconcile(time.Minute)
		s.forge.LoseNextReply()
		if err := s.reviewer.round(t.Context()); err == nil {
			t.Fatal("the round did not fail")
		}
		s.settle()
		s.expectDrift(1, true)
	})
}

// Flux 3384: the bot committed the same change again at every interval.
func TestIncident24StuckHostIsWrittenOnce(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.configure(withDrift)
		s.commitToMain(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
		s.world.Hosts["c"].Machine.SetFaults(sim.Faults{NoCallback: true})
		n := s.open(s.reimage())
		s.settle()
		s.settle()
		if verdict := s.reviewer.view.Report.Host("c").Verdict; verdict != "stuck" {
			t.Fatalf("the host is %s", verdict)
		}
		s.expectNoWrites(func() {
			for range 100 {
				s.world.Sleep(5 * time.Minute)
				s.reconcile(time.Second)
				s.round()
			}
		})
		s.comment(n)
		expectText(t, s.expectDrift(1, true).Title, "1 stuck")
	})
}
