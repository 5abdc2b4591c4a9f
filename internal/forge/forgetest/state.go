package forgetest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"unicode/utf8"
)

// The methods here need the lock to be held.

func (f *server) addPull(p Pull) *Pull {
	p.Number, p.Open = len(f.pulls)+1, true
	p.Author, p.BaseBranch = cmp.Or(p.Author, Colleague), cmp.Or(p.BaseBranch, "main")
	p.HeadBranch = cmp.Or(p.HeadBranch, "change-"+strconv.Itoa(p.Number))
	p.HeadCommit, p.Title = cmp.Or(p.HeadCommit, madeUpCommit(p.HeadBranch)), cmp.Or(p.Title, p.HeadBranch)
	p.updated = f.settings.Now()
	f.pulls = append(f.pulls, &p)
	return &p
}

// propose opens the token's own pull request. It returns nil if the branches have an open one.
func (f *server) propose(head, base, title, body string) *Pull {
	if slices.ContainsFunc(f.listed("open", base), func(p *Pull) bool { return p.HeadBranch == head && !p.Fork }) {
		return nil
	}
	p := f.addPull(Pull{HeadBranch: head, BaseBranch: base, Title: title, Body: body, Author: f.settings.User, followsBranch: true})
	f.followBranches()
	return p
}

func (f *server) hasBranch(name string) bool {
	return name != "" && (f.settings.Branch == nil || f.settings.Branch(name) != "")
}

func (f *server) followBranches() {
	for _, p := range f.pulls {
		if p.Open && p.followsBranch && f.settings.Branch != nil {
			p.HeadCommit = cmp.Or(f.settings.Branch(p.HeadBranch), p.HeadCommit)
		}
	}
}

// listed takes GitHub's states, and "" for any base. All states are listed by their last update.
func (f *server) listed(state, base string) []*Pull {
	pulls := filter(f.pulls, func(p *Pull) bool {
		return (state == "all" || p.Open != (state == "closed")) && (base == "" || p.BaseBranch == base)
	})
	if state == "all" {
		slices.SortStableFunc(pulls, func(a, b *Pull) int { return a.updated.Compare(b.updated) })
	}
	return pulls
}

func (f *server) addComment(p *Pull, author, body string) *Comment {
	f.lastComment++
	// Identifiers on the hosted forges have outgrown 32 bits.
	c := &Comment{ID: 1<<32 + f.lastComment, Pull: p.Number, Author: author, Body: body}
	f.comments = append(f.comments, c)
	f.dateComment(p, c)
	return c
}

func (f *server) comment(id string) *Comment {
	for _, c := range f.comments {
		if strconv.FormatInt(c.ID, 10) == id {
			return c
		}
	}
	return nil
}

func (f *server) commentsOn(number int) []*Comment {
	return filter(f.comments, func(c *Comment) bool { return c.Pull == number })
}

func (f *server) addStatus(commit string, s Status) Status {
	s.id, s.commit = len(f.statuses)+1, commit
	f.statuses = append(f.statuses, s)
	return s
}

func (f *server) statusesOf(commit string) []Status {
	return filter(f.statuses, func(s Status) bool { return s.commit == commit })
}

func (f *server) tooLong(body string) bool {
	return f.settings.BodyLimit > 0 && utf8.RuneCountInString(body) > f.settings.BodyLimit
}

func madeUpCommit(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:20])
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func each[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}
