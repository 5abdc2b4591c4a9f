package changelog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
)

// follower goes through the status branch, and gives each step and verdict to the change that its
// host is in. A host is in a change from when the agent sees that, until it is settled or edited again.
type follower struct {
	repo *gitrepo.Repo
	// unseen are the edits that the agent has yet to compare, and place has each commit's among all of them.
	unseen edits
	place  map[string]int
	seen   int

	tree *gitrepo.Tree
	// shown is by host, and filed has each file's hosts, as the last commit had them.
	shown map[string]drift.Standing
	filed map[string][]string
	open  map[string]share
	// incident is the one that the commit in hand has begun, if any.
	incident *drift.Change

	// changes are the edits and incidents in the order that the agent met them, which Git's whole seconds may not show.
	changes []*drift.Change
	// approvals is by the commit that brought a grant.
	approvals map[string]*drift.Approval
	names     map[string]bool
}

// share is a host's in a change.
type share struct {
	change *drift.Change
	*drift.HostChange
}

// reported is as much of a host's record as a history needs.
type reported struct {
	Name string `json:"name"`
	drift.Standing
	Approval *drift.Approval `json:"approval"`
}

func newFollower(repo *gitrepo.Repo, all edits) *follower {
	f := &follower{
		repo: repo, unseen: all, place: map[string]int{}, shown: map[string]drift.Standing{}, filed: map[string][]string{},
		open: map[string]share{}, approvals: map[string]*drift.Approval{}, names: map[string]bool{},
	}
	for i, e := range all {
		for _, commit := range e.commits {
			f.place[commit] = i
		}
	}
	return f
}

func (f *follower) follow(ctx context.Context, tip string, horizon time.Time) error {
	commits, base, err := commitsSince(f.repo, tip, horizon)
	if err == nil && base != "" {
		_, err = f.readReport(base)
	}
	for i := 0; i < len(commits) && err == nil; i++ {
		if err = cmp.Or(ctx.Err(), f.read(commits[i])); err != nil {
			err = fmt.Errorf("commit %.12s: %w", commits[i].Commit, err)
		}
	}
	for _, e := range f.unseen {
		f.changes = append(f.changes, e.Change)
	}
	return err
}

func (f *follower) read(commit gitrepo.Entry) error {
	f.incident = nil
	steps, compared := render.StepsIn(commit.Message)
	f.seeEdits(compared, commit.Time)
	for _, step := range steps {
		s := f.shareOf(step.Host, commit.Time)
		s.Steps = append(s.Steps, step.Step)
	}
	if len(steps) > 0 {
		// It holds the report from before them.
		return nil
	}
	moved, err := f.readReport(commit.Commit)
	for _, name := range moved {
		now, there := f.shown[name]
		trouble := there && !now.Verdict.Settled() && now.Verdict != drift.Working
		if _, open := f.open[name]; !open && !trouble {
			continue
		}
		// An edit's host is drifted or blocked on its way.
		if s := f.shareOf(name, commit.Time); trouble && s.Trouble == nil && (s.change.Kind == drift.ChangeIncident || now.Verdict == drift.Stuck) {
			s.Trouble = &now
		}
	}
	for name, s := range f.open {
		now, there := f.shown[name]
		if !there {
			s.Result = nil
		} else if s.Result == nil || *s.Result != now {
			s.Result = new(now)
		}
		if !there || now.Verdict.Settled() {
			delete(f.open, name)
		}
	}
	return err
}

// seeEdits puts the hosts of each edit, up to the commit that the agent has compared, in that edit.
func (f *follower) seeEdits(compared string, now time.Time) {
	last, known := f.place[compared]
	for ; compared != "" && len(f.unseen) > 0; f.unseen, f.seen = f.unseen[1:], f.seen+1 {
		// A forced push may have taken the commit off the branch.
		e := f.unseen[0]
		if known && f.seen > last || !known && e.Time.After(now) {
			return
		}
		f.changes = append(f.changes, e.Change)
		for _, h := range e.Hosts {
			if asksForWork(h) {
				f.open[h.Name] = share{e.Change, h}
			}
		}
	}
}

// shareOf notes that something has happened to a host. Hosts that are in no change, and to which
// that happens at once, share an incident.
func (f *follower) shareOf(name string, now time.Time) share {
	s, open := f.open[name]
	if !open {
		if f.incident == nil {
			f.incident = &drift.Change{Kind: drift.ChangeIncident, Time: now, Title: "Without a recent edit"}
			f.changes = append(f.changes, f.incident)
		}
		s = share{f.incident, &drift.HostChange{Name: name}}
		f.open[name], f.incident.Hosts = s, append(f.incident.Hosts, s.HostChange)
	}
	if now.After(s.change.Until) {
		s.change.Until = now
	}
	return s
}

// readReport reads the files that differ from the last commit's, and returns the hosts that have
// another verdict or reason, or have left.
func (f *follower) readReport(commit string) (moved []string, err error) {
	tree, err := f.repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	changed := gitrepo.ChangedFiles(f.tree, tree, math.MaxInt)
	f.tree = tree
	for _, file := range changed {
		if !render.IsHostFile(file) {
			continue
		}
		var hosts []reported
		data, err := tree.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &hosts)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		moved = append(moved, f.note(file, hosts)...)
	}
	return moved, nil
}

func (f *follower) note(file string, hosts []reported) (moved []string) {
	var names []string
	for _, h := range hosts {
		if h.Approval != nil {
			f.approvals[h.Approval.Commit] = h.Approval
		}
		// An orphaned node may have the name of a host.
		if h.Verdict == drift.Orphan && slices.ContainsFunc(hosts, func(o reported) bool { return o.Name == h.Name && o.Verdict != drift.Orphan }) {
			continue
		}
		if was := f.shown[h.Name]; was.Verdict != h.Verdict || was.Reason != h.Reason {
			moved = append(moved, h.Name)
		}
		f.shown[h.Name], f.names[h.Name], names = h.Standing, true, append(names, h.Name)
	}
	for _, name := range f.filed[file] {
		if !slices.Contains(names, name) {
			delete(f.shown, name)
			moved = append(moved, name)
		}
	}
	f.filed[file] = names
	return moved
}
