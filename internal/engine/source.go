package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/match"
	"github.com/metalsync/metalsync/inventory"
)

// source is the inventory that is acted on.
type source struct {
	o *Options
	declared
	loader inventory.Loader
	// head is the inventory branch's commit, and refused says why that is not acted on.
	head, refused string
	// forgotten holds, by host, the requests from before the journal's epoch forgottenIn.
	forgotten   map[string][]facts.Requests
	forgottenIn int
	changes     changes
	// settlesBy is soon after a change of the inventory that followed an unrelated commit.
	settlesBy time.Time
}

// declared is an inventory, sorted for the planner. It does not change.
type declared struct {
	commit string
	// since is the first of the commits up to this one that all declare the same.
	since     string
	files     fs.FS
	inventory *inventory.Inventory
	// hosts are this site's, and others belong to another shard.
	hosts, others []*inventory.Host
	offers        facts.Offers
	// earlier holds the versions of hosts in the commits that were skipped, by name.
	earlier  map[string][]facts.Version
	unparsed map[string]bool
}

func (o *Options) declare(commit string, files fs.FS, inv *inventory.Inventory) declared {
	d := declared{commit: commit, since: commit, files: files, inventory: inv, offers: facts.OffersOf(inv.Grants), unparsed: map[string]bool{}}
	d.hosts = make([]*inventory.Host, 0, len(inv.Stable))
	for _, host := range inv.All() {
		if o.Selects == nil || o.Selects(host) {
			d.hosts = append(d.hosts, host)
		} else {
			d.others = append(d.others, host)
		}
	}
	for _, file := range inv.Unparsed {
		d.unparsed[file.Path] = true
	}
	return d
}

// fleet returns what the planner matches. It has no inputs.
func (d *declared) fleet(nodes []*drift.Node, records journal.Records) match.Fleet {
	return match.Fleet{Hosts: d.hosts, Others: d.others, Nodes: nodes, Records: records}
}

func branchRef(branch string) string { return "refs/heads/" + branch }

// read takes in the inventory branch, and reports whether that has changed what earlier decisions rest on.
func (src *source) read(ctx context.Context, refs map[string]string, store *journalStore) (bool, error) {
	if local := src.o.Local; local != nil {
		if src.inventory != nil {
			return false, nil
		}
		inv, err := inventory.Load(local.Files, local.Path)
		if err == nil {
			src.set(src.o.declare("", local.Files, inv))
		}
		return true, err
	}
	head := refs[branchRef(src.o.Branch)]
	if head == "" {
		return src.readEmptyRemote(refs)
	}
	if head == src.head && src.inventory != nil && !src.refusalEnded() {
		return false, nil
	}
	head, err := src.o.Repo.FetchBranch(ctx, branchRef(src.o.Branch), head)
	if err != nil {
		return false, err
	}
	return src.readCommit(ctx, head, store)
}

func (src *source) readCommit(ctx context.Context, head string, store *journalStore) (bool, error) {
	if src.o.Verify != nil {
		if err := src.o.Verify(head); err != nil {
			return true, src.refuse(head, err)
		}
	}
	tree, err := src.o.Repo.Tree(head)
	if err != nil {
		return false, err
	}
	inv, err := LoadInventory(&src.loader, tree, src.o.Path)
	if err != nil {
		return false, err
	}
	d := src.o.declare(head, tree, inv)
	if d.earlier, err = src.readSkipped(ctx, &d, store); err != nil {
		return false, err
	}
	same, err := src.declaresTheSame(ctx, &d, store.latest())
	if err != nil {
		return false, err
	}
	if same {
		d.since = src.since
	} else if src.since != src.commit {
		src.settlesBy = src.o.Now().Add(settleTime)
	}
	src.head, src.refused = head, ""
	src.set(d)
	src.o.Log.Info("read the inventory", "commit", head, "hosts", len(inv.Stable))
	return !same, nil
}

// LoadInventory reads the inventory directory of a commit. Git has no empty directories, so one
// that is missing is a problem to report, and declares nothing.
func LoadInventory(loader *inventory.Loader, tree fs.FS, dir string) (*inventory.Inventory, error) {
	dir = cmp.Or(dir, ".")
	if _, err := fs.Stat(tree, dir); errors.Is(err, fs.ErrNotExist) {
		return &inventory.Inventory{Problems: []inventory.Problem{{
			File: dir, Line: 1, Severity: inventory.Error, Message: "git.path does not exist in this commit, so no host is declared",
		}}}, nil
	}
	return loader.Load(tree, dir)
}

// readEmptyRemote tells a repository that nobody has pushed to from a misspelt branch.
func (src *source) readEmptyRemote(refs map[string]string) (bool, error) {
	var others []string
	for ref := range refs {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok && strings.TrimSuffix(branch, MarkSuffix) != src.o.StatusBranch && path.Dir(branch) != "metalsync" {
			others = append(others, branch)
		}
	}
	slices.Sort(others)
	if len(others) > 0 {
		return false, fmt.Errorf("there is no branch %s (the repository has %s)", src.o.Branch, strings.Join(others[:min(len(others), 5)], ", "))
	}
	if src.inventory != nil && src.head == "" {
		return false, nil
	}
	src.head, src.refused = "", ""
	src.set(src.o.declare("", nil, &inventory.Inventory{Problems: []inventory.Problem{{
		File: cmp.Or(src.o.Path, "."), Line: 1, Severity: inventory.Warning, Message: "the branch " + src.o.Branch + " has no commit yet",
	}}}))
	return true, nil
}

// refusalEnded reports whether a commit that was refused is signed with a key that has been added since.
func (src *source) refusalEnded() bool { return src.refused != "" && src.o.Verify(src.head) == nil }

// refuse stops all steps until a trusted commit comes. Watching goes on against the last one.
func (src *source) refuse(commit string, why error) error {
	if src.inventory == nil {
		return fmt.Errorf("commit %.12s is not acted on: %w", commit, why)
	}
	src.head, src.changes.everything = commit, true
	src.refused = fmt.Sprintf("Commit %.12s is not acted on, and no step starts until a signed one follows it: %v.", commit, why)
	src.o.Log.Error("the commit is not acted on", "commit", commit, "error", why)
	return nil
}

func (src *source) set(d declared) { src.declared, src.changes.everything = d, true }
