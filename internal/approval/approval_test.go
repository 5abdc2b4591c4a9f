package approval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/inventory"
)

const approved = forgetest.Approved

// site is a repository and its forge. The grant in question has the token "wipe".
type site struct {
	t      *testing.T
	remote *gitrepo.MemoryRemote
	person *gitrepo.Repo
	*forgetest.Forge
	main    string
	commits int
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// commit pushes one whose grant has this token, or none.
func (s *site) commit(parent, token, message string) string {
	return s.join(parent, "", token, message)
}

// join is commit with a second parent.
func (s *site) join(parent, merged, token, message string) string {
	s.commits++
	files := map[string][]byte{"README.md": fmt.Append(nil, s.commits), "hosts/grant.yaml": []byte("# token: wipe\n")}
	if token != "" {
		files["hosts/grant.yaml"], _ = inventory.GroupedGrantDocument("g", []inventory.Grant{{Host: "a", Token: token}})
	}
	commit, err := s.person.Commit(gitrepo.Commit{Parent: parent, Merged: merged, Files: files, Message: message})
	s.must(err)
	s.must(s.person.Push(s.t.Context(), fmt.Sprint("refs/heads/c", s.commits), "", commit))
	return commit
}

func (s *site) push(token string) { s.main = s.commit(s.main, token, "Push") }

func (s *site) open(author, token, message string) int {
	return s.openFrom("topic", author, token, message)
}

func (s *site) openFrom(branch, author, token, message string) int {
	n := s.Open(forgetest.Pull{Author: author, HeadBranch: branch, HeadCommit: s.commit(s.main, token, message)})
	s.SetMergeBase(n, s.main)
	return n
}

func (s *site) amend(n int, token string) { s.Push(n, s.commit(s.Pull(n).HeadCommit, token, "More")) }

func (s *site) squash(n int) {
	s.push("wipe")
	s.Merge(n, s.main)
}

// merged is a pull request of alice's, squashed after some reviews.
func (s *site) merged(first string, review func(n int)) {
	n := s.open("alice", first, "Grant")
	review(n)
	s.squash(n)
}

func (s *site) find() (string, error) {
	client, err := forge.New(forge.Options{Kind: s.Kind, URL: s.URL, Repo: forgetest.Repo, Token: func() (string, error) { return forgetest.Token, nil }})
	s.must(err)
	found, err := Finder{s.remote.Open(), client, "main", "hosts"}.Find(s.t.Context(), s.main, []inventory.Grant{{Token: "wipe", File: "hosts/grant.yaml"}})
	o := found["wipe"]
	if o.PullRequest == 0 {
		return "direct", err
	}
	return fmt.Sprintf("%d %s/%s %v", o.PullRequest, o.Author, o.Commenter, o.Approvers), err
}

var cases = map[string]struct {
	story func(*site)
	// want has Gitea's result after a bar, where it differs.
	want string
}{
	"a direct push": {func(s *site) { s.push("wipe") }, "direct"},
	"two approve, and others push later": {func(s *site) {
		s.merged("wipe", func(n int) {
			for _, login := range []string{"carol", "bob", "bob"} {
				s.Review(n, login, approved)
			}
			s.Review(n, "bob", forgetest.Commented)
		})
		s.push("wipe")
	}, "1 alice/ [bob carol]"},
	"a rebase whose first commit has the grant": {func(s *site) {
		s.merged("wipe", func(n int) {
			s.amend(n, "wipe")
			s.Review(n, "bob", approved)
			s.push("wipe")
		})
	}, "1 alice/ [bob]"},
	"a fast-forward of a comment's commit": {func(s *site) {
		n := s.open("alice", "wipe", "Grant\n\nRequested-by: bob\nMetalsync-Command: 1 lab")
		s.amend(n, "wipe")
		s.Review(n, "bob", approved)
		s.main = s.Pull(n).HeadCommit
		s.Merge(n, s.main)
	}, "1 alice/bob [bob]"},
	"an approved pull request after a direct push": {func(s *site) {
		s.push("wipe")
		s.merged("wipe", func(n int) { s.Review(n, "bob", approved) })
	}, "direct"},
	"withdrawn, and pushed again": {func(s *site) {
		s.merged("wipe", func(n int) { s.Review(n, "bob", approved) })
		s.push("")
		s.push("wipe")
	}, "direct"},
	"pushed, withdrawn and approved": {func(s *site) {
		s.push("wipe")
		s.push("")
		s.merged("wipe", func(n int) { s.Review(n, "bob", approved) })
	}, "1 alice/ [bob]"},
	"a merge that has more than its pull request": {func(s *site) { s.merged("", func(n int) { s.Review(n, "bob", approved) }) }, "direct"},
	"the grant changes after the approval": {func(s *site) {
		s.merged("other", func(n int) {
			s.Review(n, "bob", approved)
			s.amend(n, "wipe")
		})
	}, "1 alice/ []"},
	"something else changes after the approval": {func(s *site) {
		s.merged("wipe", func(n int) {
			s.Review(n, "bob", approved)
			s.amend(n, "wipe")
		})
	}, "1 alice/ [bob]|1 alice/ []"},
	"approvals that do not stand": {func(s *site) {
		s.merged("wipe", func(n int) {
			for _, login := range []string{"alice", forgetest.User, "reader", "stranger", "bob", "carol"} {
				s.Review(n, login, approved)
			}
			s.Dismiss(n, "bob")
			s.Review(n, "carol", forgetest.ChangesRequested)
		})
	}, "1 alice/ []"},
	"whoever had the agent open it approves": {func(s *site) {
		n := s.openFrom("metalsync/lab-command-7", forgetest.User, "wipe", "Abandon\n\nRequested-by: bob")
		s.Review(n, "bob", approved)
		s.Review(n, "carol", approved)
		s.squash(n)
	}, "1 metalsync/bob [carol]"},
	"a person adds a grant to the drift pull request, and approves it": {func(s *site) {
		n := s.openFrom("metalsync/lab-drift", forgetest.User, "", "Report the drift")
		s.amend(n, "wipe")
		s.Review(n, "bob", approved)
		s.squash(n)
	}, "1 metalsync/ []"},
	"a forced push hides who had the agent open it": {func(s *site) {
		n := s.openFrom("metalsync/lab-command-7", forgetest.User, "wipe", "Abandon")
		s.Review(n, "bob", approved)
		s.squash(n)
	}, "1 metalsync/ []"},
	"a person shares the agent's account": {func(s *site) {
		n := s.open(forgetest.User, "wipe", "Grant")
		s.Review(n, "bob", approved)
		s.squash(n)
	}, "1 metalsync/ [bob]"},
	"a merge commit, on a branch that has moved": {func(s *site) {
		n := s.open("alice", "wipe", "Grant\n\nRequested-by: carol")
		s.Review(n, "bob", approved)
		s.push("")
		s.main = s.join(s.main, s.Pull(n).HeadCommit, "wipe", "Merge")
		s.Merge(n, s.main)
		s.push("wipe")
	}, "1 alice/carol [bob]"},
	"a direct push is merged into another branch, which is fast-forwarded": {func(s *site) {
		n := s.open("alice", "", "Correct a word")
		s.push("wipe")
		s.Push(n, s.join(s.Pull(n).HeadCommit, s.main, "wipe", "Update the branch"))
		s.SetMergeBase(n, s.main)
		s.Review(n, "bob", approved)
		s.main = s.Pull(n).HeadCommit
		s.Merge(n, s.main)
	}, "direct"},
	"approved while the base had the grant, which the branch then takes over": {func(s *site) {
		s.push("wipe")
		n := s.open("alice", "wipe", "Correct a word")
		s.Review(n, "bob", approved)
		s.push("")
		s.Push(n, s.commit(s.main, "wipe", "Correct a word"))
		s.SetMergeBase(n, s.main)
		s.squash(n)
	}, "1 alice/ []"},
}

func TestWhoApprovedAGrant(t *testing.T) {
	const older = "older "
	for _, version := range append([]string{older + forgetest.GitLab}, forgetest.Kinds...) {
		kind, undated := strings.CutPrefix(version, older)
		for name, c := range cases {
			t.Run(version+" "+name, func(t *testing.T) {
				s := &site{t: t, remote: gitrepo.NewMemoryRemote(), Forge: forgetest.Start(t, kind)}
				s.person = s.remote.Open()
				s.Configure(func(settings *forgetest.Settings) { settings.PageSize, settings.UndatedApprovals = 2, undated })
				for _, login := range []string{"alice", "bob", "carol", forgetest.User} {
					s.SetAccess(login, forgetest.Write)
				}
				s.SetAccess("reader", forgetest.Read)
				s.push("")
				c.story(s)
				want, onGitea, differs := strings.Cut(c.want, "|")
				if differs && kind == forgetest.Gitea {
					want = onGitea
				}
				if got, err := s.find(); got != want || err != nil {
					t.Errorf("got %q (%v), want %q", got, err, want)
				}
			})
		}
	}
}
