package changelog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

var monday = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

// site makes each commit a minute after the last.
type site struct {
	t *testing.T
	Source
	now   time.Time
	hosts map[string]drift.HostReport
	refs  int
}

func newSite(t *testing.T) *site {
	s := &site{t: t, now: monday.Add(-time.Minute), hosts: map[string]drift.HostReport{}}
	s.Source = Source{Repo: gitrepo.NewMemoryRemote().Open(), Branch: "main", Path: "hosts", Selects: func(h *inventory.Host) bool { return h.Name != "far" }}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) commit(parent, message string, files map[string][]byte) string {
	s.now, s.refs = s.now.Add(time.Minute), s.refs+1
	files["counter"] = fmt.Append(nil, s.refs)
	commit, err := s.Repo.Commit(gitrepo.Commit{Parent: parent, Files: files, Message: message, Time: s.now})
	s.must(err)
	s.must(s.Repo.Push(s.t.Context(), fmt.Sprint("refs/heads/c", s.refs), "", commit))
	return commit
}

// declared gives each host this spec, or removes it for "-".
func declared(spec string, names ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range names {
		if files["hosts/"+name+".yaml"] = nil; spec != "-" {
			files["hosts/"+name+".yaml"] = fmt.Appendf(nil, "apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: %s}\n"+
				"spec: {bmc: {address: 'redfish://%[1]s.example', credentialsName: c}, %s}\n", name, spec)
		}
	}
	return files
}

func (s *site) edit(message, spec string, names ...string) {
	s.Inventory = s.commit(s.Inventory, message, declared(spec, names...))
}

func (s *site) step(action drift.Action, names ...string) {
	var steps []render.HostStep
	for _, name := range names {
		steps = append(steps, render.HostStep{Host: name, Step: drift.Step{Action: action, Risk: drift.Disruptive}})
	}
	s.Status = s.commit(s.Status, render.StepsMessage(steps, s.Inventory), map[string][]byte{})
}

func (s *site) report(reason drift.Reason, names ...string) {
	for _, name := range names {
		s.hosts[name] = drift.HostReport{Name: name, Verdict: reason.Verdict(), Reason: string(reason), Approval: s.hosts[name].Approval}
	}
	report := &drift.Report{Commit: s.Inventory}
	for _, h := range s.hosts {
		report.Hosts = append(report.Hosts, h)
	}
	s.Status = s.commit(s.Status, render.StatusMessage(nil, report), render.StatusFiles(report))
}

func (s *site) read(since, until time.Time) []*drift.Change {
	s.t.Helper()
	log, err := s.Read(s.t.Context(), since, until)
	s.must(err)
	s.must(s.AskApprovers(s.t.Context(), log.Changes))
	return log.Changes
}

func (s *site) expect(changes []*drift.Change, want string) {
	s.t.Helper()
	var text strings.Builder
	s.must(render.Changes(&text, changes, render.Style{}))
	got := text.String()
	for _, c := range changes {
		if c.Commit != "" {
			got = strings.ReplaceAll(got, c.Commit[:10], "ID")
		}
	}
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		s.t.Errorf("-want +got:\n%s", diff)
	}
}

func TestOneEntryForEachChange(t *testing.T) {
	s := newSite(t)
	s.edit("Add a rack", "online: true", "a", "b", "c", "far")
	s.report(drift.ReasonInProgress, "a", "b", "c")
	s.step(drift.PowerOn, "a", "b", "c")
	s.report("", "a", "b", "c")
	s.edit("Mend the README", "")
	s.edit("Edit another site's host", "online: false", "far")

	s.now = monday.Add(24*time.Hour - time.Minute)
	s.edit("Switch two off (#12)\n\nReviewed-by: Bob <bob@example.com>", "online: false, bios: {AdminPassword: hunter2}", "a", "b")
	s.step(drift.ShutDown, "a")
	s.report(drift.ReasonPowerFailed, "b")
	s.report("", "a")
	s.edit("Describe c", "online: true, description: spare", "c")
	s.step(drift.PowerOn, "c")
	s.report("", "c")
	s.report(drift.ReasonBMCUnreachable, "a", "c")
	s.report("", "a", "c")
	s.now = monday.Add(48*time.Hour - time.Minute)
	s.step(drift.PowerOff, "b")
	s.report("", "b")
	s.edit("Drop c", "-", "c")
	s.report(drift.ReasonUndeclared, "c")

	const switchedOff = `
2030-01-08 09:00 to 2030-01-09 09:01 UTC: Switch two off
  By        pull request 12, approved by Bob, according to commit ID by metalsync
  Hosts     a
  Changed   bios.AdminPassword
  Changed   online: true -> false
  Steps     shut-down (disruptive)
  Result    in sync
  Hosts     b
  Changed   bios.AdminPassword
  Changed   online: true -> false
  Trouble   stuck: power-failed
  Steps     power-off (disruptive)
  Result    in sync
`
	const added, dropped = `
2030-01-07 09:00 to 09:03 UTC: Add a rack
  By        commit ID by metalsync
  Hosts     a, b, c
  Changed   added
  Steps     power-on (disruptive)
  Result    in sync
`, `
2030-01-09 09:02 to 09:03 UTC: Drop c
  By        commit ID by metalsync
  Hosts     c
  Changed   removed
  Result    orphaned: undeclared
`
	s.expect(s.read(time.Time{}, time.Time{}), added+switchedOff+`
2030-01-08 09:04 UTC: Describe c
  By        commit ID by metalsync
  Hosts     c
  Changed   description: unset -> spare

2030-01-08 09:05 UTC: Without a recent edit
  Hosts     c
  Steps     power-on (disruptive)
  Result    in sync

2030-01-08 09:07 to 09:08 UTC: Without a recent edit
  Hosts     a, c
  Trouble   unknown: bmc-unreachable
  Result    in sync
`+dropped)
	s.expect(s.read(time.Time{}, monday.Add(time.Hour)), added)
	s.expect(s.read(monday.Add(47*time.Hour), time.Time{}), switchedOff+dropped)

	// What is older than the look back is only the start: the orphan is no news.
	s.now = s.now.Add(2 * lookBack)
	since := s.now
	s.report("", "a")
	s.expect(s.read(since, time.Time{}), "Nothing was changed or done.\n")
}

func TestABrokenFileIsNoRemoval(t *testing.T) {
	s := newSite(t)
	s.edit("Add", "online: true", "a")
	s.report("", "a")
	for _, spec := range []string{"online: [", "online: true", "onlin: true", "online: true"} {
		s.edit("Edit", spec, "a")
	}
	var got []string
	for _, c := range s.read(time.Time{}, time.Time{}) {
		got = append(got, c.Hosts[0].Declaration)
	}
	if want := []string{"added", "broken", "corrected", "broken", "corrected"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEditOfATemplateIsAChangeOfItsHosts(t *testing.T) {
	s := newSite(t)
	template := func(text string) {
		document := "apiVersion: metalsync/v1\nkind: Template\nmetadata: {name: t}\nspec: {text: \"#cloud-config\\nfqdn: " + text + "\"}\n"
		s.Inventory = s.commit(s.Inventory, "Edit the template", map[string][]byte{"hosts/template.yaml": []byte(document)})
	}
	template("old")
	s.edit("Add", "userData: {template: t}, image: {url: 'http://a.example/a.img', checksum: "+strings.Repeat("a", 64)+"}", "a")
	s.edit("Add", "online: true", "b")
	s.report("", "a", "b")
	template("new")
	s.expect(s.read(s.now, time.Time{}), `
2030-01-07 09:04 UTC: Edit the template
  By        commit ID by metalsync
  Hosts     a
  Changed   what its templates render
`)
}

func TestAGrantHasItsRecordedApproversAndAPartItsEntry(t *testing.T) {
	s := newSite(t)
	s.edit("Add", "online: true", "a")
	s.report("", "a")
	since := s.now.Add(time.Second)
	grant, err := inventory.GroupedGrantDocument("g", []inventory.Grant{{Host: "a", Token: "wipe", Loses: "every disk"}})
	s.must(err)
	s.Inventory = s.commit(s.Inventory, "Wipe a\n\nReviewed-by: Nobody", map[string][]byte{"hosts/grant.yaml": grant})
	s.step(drift.Clean, "a")
	s.hosts["a"] = drift.HostReport{Approval: &drift.Approval{Commit: s.Inventory, PullRequest: 7, Author: "alice", Approvers: []string{"bob"}}}
	s.report("", "a")
	dimm := func(serial string) drift.HardwarePart {
		return drift.HardwarePart{Kind: drift.KindMemory, Slot: "DIMM A1", Serial: serial}
	}
	replaced := drift.PartChange{At: monday.Add(time.Hour), Event: drift.PartReplaced, Part: dimm("NEW\x1b[2J"), Was: new(dimm("OLD"))}
	stored := parts.Encode(map[string]*parts.Host{"a": {Name: "a", Changes: []drift.PartChange{replaced}}})
	s.Status = s.commit(s.Status, "Parts", map[string][]byte{parts.File("a"): stored})
	s.expect(s.read(since, time.Time{}), `
2030-01-07 09:02 to 09:03 UTC: Wipe a
  By        pull request 7 by alice, approved by bob (commit ID)
  Hosts     a
  Granted   the loss of every disk
  Steps     clean (disruptive)
  Result    in sync

2030-01-07 10:00 UTC: a: memory DIMM A1 (serial OLD) was replaced by serial NEW�[2J
`)
}

func TestTheForgeMakesOneChangeOfARebasedPullRequest(t *testing.T) {
	for _, kind := range []string{forgetest.Gitea, forgetest.GitHub, forgetest.GitLab} {
		s, hosted := newSite(t), forgetest.Start(t, kind)
		s.edit("Add", "online: true", "a", "b")
		s.report("", "a", "b")
		head := s.commit(s.commit(s.Inventory, "First", declared("online: false", "a")), "Second", declared("online: false", "b"))
		number := hosted.Open(forgetest.Pull{Author: "alice", Title: "Switch off", HeadCommit: head})
		hosted.SetMergeBase(number, s.Inventory)
		hosted.Review(number, "bob", forgetest.Approved)
		s.edit("Pushed meanwhile", "online: true", "c")
		s.edit("First", "online: false", "a")
		s.edit("Second", "online: false", "b")
		hosted.Merge(number, s.Inventory)

		var err error
		s.Forge, err = forge.New(forge.Options{Kind: kind, URL: hosted.URL, Repo: forgetest.Repo, Token: func() (string, error) { return forgetest.Token, nil }})
		s.must(err)
		var got []string
		for _, c := range s.read(time.Time{}, time.Time{}) {
			got = append(got, fmt.Sprint(c.Title, ": ", len(c.Hosts), c.PullRequest, " ", c.Author, c.Approvers))
		}
		if want := []string{"Add: 2 0 metalsync[]", "Pushed meanwhile: 1 0 metalsync[]", "Switch off: 2 1 alice[bob]"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}

func TestWhatAMergesMessageSays(t *testing.T) {
	for message, want := range map[string]string{
		"Merge pull request #12 from infra/topic\n\nNew image":                       "New image 12 []",
		"Merge pull request 'New image' (#12) from topic into main":                  "New image 12 []",
		"Merge branch 'topic' into 'main'\n\nNew image\n\nSee merge request a/b!12":  "New image 12 []",
		"New image (#12)\n\n* One\n* Two":                                            "New image 12 []",
		"New image\n\nReviewed-on: https://git.example/a/b/pulls/12\nReviewed-by: B": "New image 12 [B]",
		"New image\n\nApproved-by: Cy D <c@example.com>\nApproved-by: Al <a@b>":      "New image 0 [Al Cy D]",
		"Undo #12, as (#13) asks":                                                    "Undo #12, as (#13) asks 0 []",
		"Revert \"New image (#12)\"":                                                 "Revert \"New image (#12)\" 0 []",
	} {
		if c := originOf(gitrepo.Entry{Message: message}); fmt.Sprint(c.Title, " ", c.PullRequest, " ", c.Approvers) != want {
			t.Errorf("%q gives %+v", message, c)
		}
	}
}
