package review

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/discovery"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// mergePatience is how long a merge is waited for. One that was pushed away again never arrives.
const mergePatience = time.Hour

// DiscoveryBranch names the branch of the discovery pull request.
func DiscoveryBranch(statusBranch string) string { return statusBranch + "-discovery" }

// Propose hands over the result of a scan, which must not be changed. It does not block.
func (r *Reviewer) Propose(found *discovery.Result) {
	r.discovery.found.Store(found)
	r.Wake()
}

// discoveryKeeper keeps the one pull request that proposes new hosts and moves.
type discoveryKeeper struct {
	keeper

	found atomic.Pointer[discovery.Result]
	kept  discoveryState
}

// discoveryState is what the pull request was last brought up to.
type discoveryState struct {
	found      *discovery.Result
	number     int
	head, base string
}

// mark starts the hidden last line of the description, which says what machines it had.
func (k *discoveryKeeper) mark() string { return "<!-- " + k.o.name() + " discovery " }

func (k *discoveryKeeper) update(ctx context.Context, open []forge.PullRequest) error {
	s, pull := k.view.Snapshot, findOpen(open, DiscoveryBranch(k.o.StatusBranch))
	now := discoveryState{k.found.Load(), pull.Number, pull.HeadCommit, s.Report.Commit}
	// A file that cannot be read may declare what looks new.
	if now.found == nil || now == k.kept || slices.ContainsFunc(s.Inventory.Unparsed, func(f inventory.UnparsedFile) bool { return f.Ours }) {
		return nil
	}
	var err error
	if found := now.found.Pending(s.Inventory); len(found.Addresses()) > 0 {
		err = k.offer(ctx, pull, found)
	} else {
		err = k.withdraw(ctx, pull)
	}
	if err == nil {
		k.kept = now
	}
	return err
}

// machinesDigest leaves out what a machine may show differently from day to day, such as its links.
func machinesDigest(found *discovery.Result) string {
	parts := map[string][]byte{}
	for _, h := range found.Hosts {
		parts[h.Address] = []byte(h.Name)
	}
	for _, move := range found.Moves {
		parts[move.To] = []byte(move.Host)
	}
	return seal(parts)
}

func (k *discoveryKeeper) offer(ctx context.Context, pull forge.PullRequest, found *discovery.Result) (err error) {
	base, mark := k.view.Report.Commit, k.mark()+machinesDigest(found)+" -->"
	if err := k.branches.fetchBase(ctx, base); err != nil {
		return err
	}
	var last forge.PullRequest
	if !pull.Open {
		if last, err = k.o.lastClosed(ctx, k.mark()); err != nil {
			return err
		}
		if awaited, err := k.awaitsMerge(last); err != nil || awaited || strings.Contains(last.Body, mark) {
			return err // a person has merged or dismissed these very machines
		}
	}
	files, shown, err := k.propose(ctx, found)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return k.withdraw(ctx, pull)
	}
	b, err := k.branches.read(ctx, DiscoveryBranch(k.o.StatusBranch))
	if err != nil {
		return err
	}
	// What a person has merged is safe in the inventory branch.
	if shown.Foreign = b.foreign && (!last.Merged || last.HeadCommit != b.tip); !shown.Foreign {
		if err := k.branches.write(ctx, b, base, files, "Declare what was discovered at "+fileName(k.o.Site)); err != nil {
			return err
		}
	}
	return k.post(ctx, pull, shown, mark)
}

// awaitsMerge reports whether the inventory in view still lacks the last pull request.
func (k *discoveryKeeper) awaitsMerge(last forge.PullRequest) (bool, error) {
	if last.MergeCommit == "" || k.o.Now().Sub(last.MergedAt) > mergePatience {
		return false, nil
	}
	reached, err := k.o.Repo.Contains(k.view.Report.Commit, last.MergeCommit)
	return !reached, err
}

func (k *discoveryKeeper) post(ctx context.Context, pull forge.PullRequest, shown render.Discovery, mark string) error {
	title, body := render.DiscoveryPullRequest(k.o.Site, shown, k.o.Forge.BodyLimit()-markRoom)
	return k.describe(ctx, pull, "discovery", DiscoveryBranch(k.o.StatusBranch), title, body+"\n"+mark)
}

// withdraw leaves a pull request open that a person is working on.
func (k *discoveryKeeper) withdraw(ctx context.Context, pull forge.PullRequest) error {
	if !pull.Open {
		return nil
	}
	b, err := k.branches.read(ctx, pull.HeadBranch)
	if err != nil || b.foreign {
		return err
	}
	body := "**No machine is left to declare or to move.** metalsync closed this pull request.\n\n" + k.mark() + "ended -->"
	if err := k.o.closeWith(ctx, pull, body); err != nil {
		return err
	}
	k.o.Log.Info("closed the discovery pull request", "url", pull.URL)
	return k.branches.remove(ctx, b)
}

// propose returns the files that take effect, and what to say of them.
func (k *discoveryKeeper) propose(ctx context.Context, found *discovery.Result) (map[string][]byte, render.Discovery, error) {
	shown := render.Discovery{}
	for _, note := range slices.Concat(found.Conflicts, found.Unread) {
		shown.Problems = append(shown.Problems, render.DiscoveryProblem(note))
	}
	base, err := k.o.Repo.Tree(k.view.Report.Commit)
	if err != nil {
		return nil, shown, err
	}
	inv, err := k.inventories.loadChanged(ctx, k.view.Report.Commit, k.files(base, found))
	if err != nil {
		return nil, shown, err
	}
	// A kustomization may rename a new host, so each is known by its address.
	holders, works := map[string]string{}, discovery.Result{}
	for _, host := range inv.All() {
		if !host.Spec.State.Ends() {
			holders[host.Spec.BMC.Address] = host.Name
		}
	}
	takesEffect := func(effect bool, address, why string) bool {
		if effect {
			return true
		}
		k.o.Log.Warn("discovery proposes nothing for an address", "address", address, "reason", why)
		shown.Problems = append(shown.Problems, render.DiscoveryProblem{Address: address, Message: why})
		return false
	}
	for _, h := range found.Hosts {
		if takesEffect(holders[h.Address] != "", h.Address, "a new file in git.path would not take effect: declare this machine with `metalsync discover`") {
			works.Hosts = append(works.Hosts, h)
			shown.Hosts = append(shown.Hosts, render.DiscoveredHost{
				Name: holders[h.Address], Address: h.Address, Model: h.Model, Serial: h.Serial, ServiceTag: h.ServiceTag, BootMAC: h.BootMAC, Why: h.WhyBootMAC, Remarks: h.Remarks,
			})
		}
	}
	for _, move := range found.Moves {
		if takesEffect(holders[move.To] == move.Host, move.To, "this is the machine of "+move.Host+", whose bmc.address cannot be edited in place") {
			works.Moves, shown.Moves = append(works.Moves, move), append(shown.Moves, render.DiscoveredMove(move))
		}
	}
	return k.files(base, &works), shown, nil
}

func (k *discoveryKeeper) files(base *gitrepo.Tree, found *discovery.Result) map[string][]byte {
	p, declared := proposal{files: map[string][]byte{}}, hostsByName(k.view.Inventory)
	// An edit may add lines, so each file is edited from its end.
	moves := slices.SortedFunc(slices.Values(found.Moves), func(a, b discovery.Move) int { return declared[b.Host].Line - declared[a.Host].Line })
	for _, move := range moves {
		host := declared[move.Host]
		edit := &drift.HostReport{Name: host.Name, File: host.File, Line: host.Line, Edit: &drift.Edit{Set: map[string]string{"bmc.address": move.To}}}
		if err := p.edit(base, edit); err != nil {
			k.o.Log.Debug("no edit is proposed", "host", host.Name, "error", err)
		}
	}
	var added []string
	for _, h := range found.Hosts {
		if name := p.declare(base, k.o.Path, h.Name, "discovered", h.Document()); name != "" {
			added = append(added, name)
		}
	}
	if len(added) > 0 {
		if err := p.list(base, added); err != nil {
			k.o.Log.Warn("the kustomization cannot be given the discovered hosts", "error", err)
		}
	}
	return p.files
}
