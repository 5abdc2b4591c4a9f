package review

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/scenario"
)

func TestWhatIsACommand(t *testing.T) {
	for body, want := range map[string][][]string{
		"/metalsync retry a_b_ *c*":                         {{"retry", "a_b_", "*c*"}},
		"Looks good.\r\n/metalsync grant\r\nThanks":         {{"grant"}},
		"> stuck?\n\n/metalsync help":                       {{"help"}},
		"/metalsync pause\n/metalsync resume":               {{"pause"}, {"resume"}},
		"> /metalsync grant":                                nil,
		"> she wrote\n/metalsync grant":                     nil,
		">>>\n\n/metalsync grant\n\n>>>":                    nil,
		"```\n/metalsync grant\n```":                        nil,
		"~~~\n\n/metalsync grant":                           nil,
		"    /metalsync grant":                              nil,
		"`/metalsync grant`":                                nil,
		"`say\n/metalsync grant\n`":                         nil,
		"- /metalsync grant":                                nil,
		"<blockquote>\n\n/metalsync grant\n\n</blockquote>": nil,
		"<!--\n/metalsync grant\n-->":                       nil,
		"Do not say /metalsync grant":                       nil,
		"/metalsyncs grant":                                 nil,
	} {
		if got := commandsIn(body); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %q, want %q", body, got, want)
		}
	}
}

func (s *site) takeCommands(more ...func(*Options)) {
	s.configure(func(o *Options) {
		o.Commands, o.SetPause = true, s.engine.SetPause
		for _, adjust := range more {
			adjust(o)
		}
	})
	s.settle()
	s.settle()
}

func withCommands(t *testing.T, test func(*testing.T, *site)) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.takeCommands()
		test(t, s)
	})
}

// openBranch opens a pull request from the branch topic, and has it previewed.
func (s *site) openBranch(change files) int {
	head := s.commit("refs/heads/topic", s.world.Ref(scenario.MainRef), change)
	number := s.forge.Open(forgetest.Pull{HeadBranch: "topic", HeadCommit: head})
	s.round()
	return number
}

// mergedPull is a place to comment on.
func (s *site) mergedPull() int {
	number := s.open(files{"NOTES.md": fmt.Sprint(len(s.forge.Pulls()))})
	s.merge(number)
	s.settle()
	return number
}

// catchUp shows the forge a commit on the branch topic.
func (s *site) catchUp(number int) {
	s.forge.Push(number, s.world.Ref("refs/heads/topic"))
	s.round()
}

func (s *site) say(number int, author, body string) forgetest.Comment {
	s.world.Sleep(time.Second)
	s.forge.AddComment(number, author, body)
	all := s.forge.Comments(number)
	return all[len(all)-1]
}

func (s *site) repliesTo(c forgetest.Comment) (replies []string) {
	for _, reply := range s.forge.Comments(c.Pull) {
		if strings.HasPrefix(reply.Body, fmt.Sprintf("<!-- metalsync/%s reply %d -->", s.name, c.ID)) {
			replies = append(replies, reply.Body)
		}
	}
	return replies
}

func (s *site) expectReply(c forgetest.Comment, parts ...string) {
	s.world.T.Helper()
	replies := s.repliesTo(c)
	if len(replies) != 1 {
		s.world.T.Fatalf("%q has the replies %q", c.Body, replies)
	}
	expectText(s.world.T, replies[0], parts...)
}

func (s *site) command(number int, body string, reply ...string) {
	s.world.T.Helper()
	c := s.say(number, forgetest.Colleague, body)
	s.pumped()
	s.expectReply(c, reply...)
}

func (s *site) message(ref string) string {
	s.world.Must(s.world.Person.Fetch(s.world.T.Context(), s.world.Ref(ref)))
	for entry, err := range s.world.Person.Log(s.world.Ref(ref)) {
		s.world.Must(err)
		return entry.Message
	}
	return ""
}

func (s *site) reported(name string) *drift.HostReport { return s.reviewer.view.Report.Host(name) }

func TestAGrantByCommentReimages(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		n := s.openBranch(s.reimage())
		s.expectComment(n, "`/metalsync grant`")
		s.expectQuiet()
		s.command(n, "/metalsync grant b", "asks for no grant for `b`")
		s.command(n, "/metalsync grant a now", "only the names of hosts")
		s.command(n, "/metalsync grant", "Committed", "`a`")
		expectText(t, s.message("refs/heads/topic"), "Grant the loss on a\n", "\nRequested-by: colleague\n")
		s.catchUp(n)
		s.expectStatus(n, "success", "")
		s.merge(n)
		s.settle()
		if host := s.reported("a"); host.Verdict != drift.InSync || !strings.HasSuffix(host.Node.Image, "v2.qcow2") {
			t.Fatalf("the host is %+v", host)
		}
		s.command(n, "/metalsync grant", "Nothing was done", "merged already")
		s.expectQuiet()
	})
}

func TestAGrantCoversOnlyThePlanThatWasSeen(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.takeCommands()
	n := s.openBranch(s.reimage())
	pushTopic := func(change files) { s.commit("refs/heads/topic", s.world.Ref("refs/heads/topic"), change) }

	// The forge does not show the push yet.
	pushTopic(files{"NOTES.md": "More."})
	s.command(n, "/metalsync grant", "Nothing was done", "other commits", "`a`")
	s.catchUp(n)

	// The new plan replaces the old in the second of the comment, and before the comment is read.
	early := s.say(n, forgetest.Colleague, "/metalsync grant")
	pushTopic(files{"hosts/fleet.yaml": s.declare("a", "v2.qcow2") + s.declare("b", "v2.qcow2")})
	s.forge.Push(n, s.world.Ref("refs/heads/topic"))
	open, err := s.reviewer.o.Forge.OpenPullRequests(t.Context(), "main")
	s.world.Must(err)
	s.world.Must(s.reviewer.reviewOpen(t.Context(), open))
	s.restart()
	s.settle()
	s.expectReply(early, "Nothing was done", "plan has changed", "`b`")
	expectText(t, s.message("refs/heads/topic"), "!Requested-by")
	s.command(n, "/metalsync grant b", "Committed", "`b`", "!`a`")
}

func TestAGrantIsRefusedWhenTheBaseChangesTheLoss(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.takeCommands()
	n := s.openBranch(s.reimage())
	c := s.say(n, forgetest.Colleague, "/metalsync grant")
	s.commitToMain(files{"hosts/fleet.yaml": "# Rack 1\n" + strings.Replace(s.declare("a", "v1.qcow2"), "spec:\n", "spec:\n  reimage: full\n", 1) + s.declare("b", "v1.qcow2")})
	s.settle()
	s.expectReply(c, "Nothing was done", "The loss is no longer")
}

func TestAForkGetsTheTextToPaste(t *testing.T) {
	s := newSite(t, forgetest.GitHub)
	s.takeCommands(func(o *Options) { o.Forks = true })
	// A fork's branch may have the name of one of ours.
	n := s.openAs(forgetest.Pull{Fork: true, HeadBranch: "main"}, s.reimage())
	s.round()
	pushes := len(s.pushes)
	s.command(n, "/metalsync hold b new DIMM", "cannot push to a fork", "hosts/fleet.yaml", "spec:\n  hold:\n    reason: \"new DIMM\"\n")
	grant := s.say(n, forgetest.Colleague, "/metalsync grant")
	s.round()
	s.expectReply(grant, "cannot push to a fork", "kind: Grant")
	if len(s.pushes) > pushes {
		t.Fatalf("pushed %q", s.pushes[pushes:])
	}
	_, block, _ := strings.Cut(s.repliesTo(grant)[0], "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	s.push(n, files{"hosts/grant.yaml": block})
	s.round()
	s.expectStatus(n, "success", "")
}

func TestEditsKeepTheFileAndTextStaysText(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		const topic = "refs/heads/topic"
		n := s.openBranch(files{"NOTES.md": "Nothing."})
		before := s.file(topic, "hosts/fleet.yaml")
		s.command(n, "/metalsync hold a b @all fixes #1 `x` \"y\": /merge", "Committed", "`a`", "`b`", "!@all", "!#1")
		const hold = "  hold:\n    reason: \"@all fixes #1 `x` \\\"y\\\": /merge\"\n    owner: colleague\n"
		if got := s.file(topic, "hosts/fleet.yaml"); strings.Count(got, hold) != 2 || strings.ReplaceAll(got, hold, "") != before {
			t.Fatalf("the file is\n%s", got)
		}
		expectText(t, s.message(topic), "Hold a", "!@all", "!#1")
		s.command(n, "/metalsync hold a", "says that already")
		s.command(n, "/metalsync unhold b, a", "Committed")
		if got := s.file(topic, "hosts/fleet.yaml"); got != before || len(s.forge.QuickActions()) > 0 {
			t.Fatalf("after %q the file is\n%s", s.forge.QuickActions(), got)
		}
		s.command(n, "/metalsync reboot a", "Committed")
		s.command(n, "/metalsync abandon b", "Committed")
		expectText(t, s.file(topic, "hosts/fleet.yaml"), "  reboot: comment-", "  reason: \"requested by colleague\"\n  state: abandoned\n")
		s.command(n, "/metalsync retry", "Name at least one host")
		s.command(n, "/metalsync retry nobody", "No host `nobody`")
		s.command(n, "/metalsync promote", "No rollout")
		s.command(n, "/metalsync wipe a", "no command `wipe`", "/metalsync retry")
		s.command(n, "/metalsync pause\n/metalsync help", "one command in each")
	})
}

func TestARescueIsCommittedOnlyForAHostWithALogin(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.takeCommands()
	n := s.openBranch(files{"hosts/fleet.yaml": s.declare("a", "v1.qcow2") + "  rescue: {credentialsName: rescue}\n" + s.declare("b", "v1.qcow2")})
	s.command(n, "/metalsync rescue b", "Nothing was done", "rescue.credentialsName")
	s.command(n, "/metalsync rescue a it does not boot", "Committed", "rescue ramdisk on `a`")
	expectText(t, s.file("refs/heads/topic", "hosts/fleet.yaml"), "  state: rescue\n")
	s.command(n, "/metalsync rescue a", "Git says that already")
}

func TestAMistypedHostIsNoReason(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(files{"hosts/more.yaml": s.declare("node-07", "v1.qcow2")})
	s.takeCommands()
	n := s.openBranch(files{"NOTES.md": "Nothing."})
	s.command(n, "/metalsync reboot a node-7", "Did you mean `node-07`")
	s.command(n, "/metalsync reboot a -- node-07 hangs", "one reboot of `a`.", "`node-07 hangs`")
}

func TestAnEditWithNoEffectIsRefused(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.takeCommands()
	n := s.openBranch(files{
		"hosts/profile.yaml": "apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: p}\nspec: {hold: {reason: all}}\n",
		"hosts/fleet.yaml":   s.declare("a", "v1.qcow2") + "  profile: p\n" + s.declare("b", "v1.qcow2"),
	})
	s.command(n, "/metalsync unhold a", "Nothing was done", "no effect on `a`")
}

func TestACommandFromAMergedPullRequestOpensOneOnceThroughCrashes(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		n := s.mergedPull()
		c := s.say(n, forgetest.Colleague, "/metalsync retry a")
		// The first write opens the pull request, and the second is the reply.
		for range 2 {
			s.forge.LoseNextReply()
			if s.reviewer.round(t.Context()) == nil {
				t.Fatal("no reply was lost")
			}
			s.restart()
			s.reconcile(time.Second)
		}
		s.settle()
		s.expectReply(c, "Merge [pull request 2]")
		opened := s.forge.Pulls()[1:]
		if len(opened) != 1 || opened[0].Title != "Retry a" {
			t.Fatalf("it opened %+v", opened)
		}
		s.expectStatus(2, "success", "")
		s.merge(2)
		s.settle()
		expectText(t, s.file(scenario.MainRef, "hosts/fleet.yaml"), fmt.Sprintf("  retry: comment-%d\n", c.ID))
		if s.world.Ref("refs/heads/"+opened[0].HeadBranch) != "" {
			t.Fatal("the branch outlives its pull request")
		}
		// Only the journal now knows that it was answered.
		all := s.forge.Comments(n)
		s.forge.DeleteComment(all[len(all)-1].ID)
		s.expectQuiet()
		if replies := s.repliesTo(c); len(replies) > 0 {
			t.Fatalf("it was answered again: %q", replies)
		}
	})
}

func TestCommentsThatMustNotFire(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		const reboot = "/metalsync reboot a"
		n := s.openBranch(files{"NOTES.md": "Nothing."})
		head := s.world.Ref("refs/heads/topic")
		silent := []forgetest.Comment{s.say(n, forgetest.Colleague, reboot)}
		s.world.Sleep(time.Second)
		s.takeCommands()

		edited, quicklyEdited := s.say(n, forgetest.Colleague, "Hello"), s.say(n, forgetest.Colleague, "Hello")
		s.forge.EditComment(edited.ID, reboot)
		s.reviewer.Hear(forge.Event{Kind: forge.CommentEvent, Comment: forge.Delivered{Pull: n, ID: quicklyEdited.ID, Body: "Hello", New: true}})
		s.forge.EditComment(quicklyEdited.ID, reboot)
		s.forge.SetAccess(forgetest.User, forgetest.Write)
		silent = append(silent, edited, quicklyEdited, s.say(n, forgetest.User, reboot))

		s.forge.SetAccess("leaver", forgetest.Write)
		leaver := s.say(n, "leaver", reboot)
		s.forge.SetAccess("leaver", forgetest.Read)
		s.round()
		s.expectReply(leaver, "Only people with write access")

		silent = append(silent, s.say(n, forgetest.Colleague, reboot))
		s.world.Sleep(answerLife)
		late := s.say(n, forgetest.Colleague, reboot)
		s.world.Sleep(commandLife + time.Second)
		s.round()
		s.expectReply(late, "more than an hour old")
		for i, c := range silent {
			if replies := s.repliesTo(c); len(replies) > 0 {
				t.Errorf("comment %d was answered: %q", i, replies)
			}
		}
		if s.world.Ref("refs/heads/topic") != head {
			t.Fatal("something was committed")
		}
	})
}

func TestStrangersGetFewReplies(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.takeCommands()
	n := s.mergedPull()
	for range 3 * refusalsPerHour {
		s.say(n, "stranger", "/metalsync pause")
	}
	s.command(n, "/metalsync help", "/metalsync unhold")
	if replies := len(s.forge.Comments(n)) - 3*refusalsPerHour - 2; replies != refusalsPerHour {
		t.Fatalf("%d refusals", replies)
	}
}

func TestAPauseOutlastsTheAgent(t *testing.T) {
	s := newSite(t, forgetest.GitLab)
	s.takeCommands()
	first, second := s.mergedPull(), s.mergedPull()
	s.command(first, "/metalsync pause power work", "The site is paused")
	s.restart()
	s.commitToMain(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
	s.settle()
	expectText(t, strings.Join(s.reviewer.view.Report.Notices, " "), "paused by colleague (power work)")
	if s.reported("c").Node != nil {
		t.Fatal("a step was taken during the pause")
	}
	s.command(first, "/metalsync resume c", "Nothing was done")
	// The pull request with the lower number is read first.
	overtaken := s.say(second, forgetest.Colleague, "/metalsync pause")
	s.command(first, "/metalsync resume", "Steps start again")
	s.expectReply(overtaken, "A later comment")
	s.settle()
	if host := s.reported("c"); host.Verdict != drift.InSync {
		t.Fatalf("after the pause the host is %+v", host)
	}
}

func TestAQuietForgeCostsOneRequestWithCommands(t *testing.T) {
	withCommands(t, func(t *testing.T, s *site) {
		merged := s.mergedPull()
		s.command(s.openBranch(s.reimage()), "/metalsync help")
		s.settle()
		s.settle()
		s.world.Sleep(time.Hour)
		s.round()
		for range 10 {
			s.world.Sleep(30 * time.Second)
			requests, git := s.forge.Requests(), s.gitRequests
			s.round()
			if s.forge.Requests() != requests+1 || s.gitRequests != git {
				t.Fatalf("%d forge requests, and %d Git requests", s.forge.Requests()-requests, s.gitRequests-git)
			}
		}
		s.command(merged, "/metalsync", "/metalsync grant")
	})
}
