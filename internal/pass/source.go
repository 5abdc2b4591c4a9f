package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// source is the inventory that is acted on.
type source struct {
	declared
	loader inventory.Loader
	// refs is the latest answer of the remote, and head its inventory commit.
	refs map[string]string
	head string
	// decided is the last commit that every host has been decided on.
	decided string
	// refused says why head is not acted on.
	refused string
}

// declared is an inventory, sorted for the planner. It does not change.
type declared struct {
	commit    string
	files     fs.FS
	inventory *inventory.Inventory
	// hosts are this site's, and others belong to another shard.
	hosts, others []*inventory.Host
	offers        plan.Offers
	// earlier holds the versions of hosts in the commits that were skipped, by name.
	earlier  map[string][]plan.Version
	unparsed map[string]bool
}

func (o *Options) declare(commit string, files fs.FS, inv *inventory.Inventory) declared {
	d := declared{commit: commit, files: files, inventory: inv, offers: plan.OffersOf(inv.Grants), unparsed: map[string]bool{}}
	for i := range inv.Hosts {
		if host := &inv.Hosts[i]; o.Selects == nil || o.Selects(host) {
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

// fleet returns what the planner matches. Its inputs are still to be filled in.
func (d *declared) fleet(nodes []*drift.Node, j *journal.Journal) plan.Fleet {
	return plan.Fleet{Hosts: d.hosts, Inputs: make([]plan.Inputs, len(d.hosts)), Others: d.others, Nodes: nodes, Records: j.Records}
}

// readGit takes in whatever has moved on the remote, and reports whether anything had.
func (e *Engine) readGit(ctx context.Context) (moved bool, err error) {
	// A ref may move between the listing and the fetch.
	for range 3 {
		var once bool
		once, err = e.readRefs(ctx)
		moved = moved || once
		if !errors.Is(err, gitrepo.ErrMoved) {
			break
		}
	}
	if err != nil {
		return moved, fmt.Errorf("read Git: %w", err)
	}
	return moved, nil
}

func (e *Engine) readRefs(ctx context.Context) (bool, error) {
	refs, err := e.o.Repo.Refs(ctx)
	if err != nil {
		return false, err
	}
	e.source.refs = refs
	journalMoved, err := e.readJournal(ctx, refs[branchRef(e.o.StatusBranch)])
	if err != nil {
		return false, err
	}
	inventoryMoved, err := e.readInventory(ctx, refs)
	return journalMoved || inventoryMoved, err
}

func branchRef(branch string) string { return "refs/heads/" + branch }

func (e *Engine) readInventory(ctx context.Context, refs map[string]string) (bool, error) {
	src := &e.source
	if local := e.o.Local; local != nil {
		if src.inventory != nil {
			return false, nil
		}
		inv, err := inventory.Load(local.Files, local.Path)
		if err == nil {
			e.adopt(e.o.declare("", local.Files, inv))
		}
		return true, err
	}
	head := refs[branchRef(e.o.Branch)]
	if head == "" {
		return e.readEmptyRemote(refs)
	}
	if head == src.head && src.inventory != nil {
		return false, nil
	}
	if err := e.o.Repo.FetchTip(ctx, head); err != nil {
		return false, err
	}
	e.stale = true
	if e.o.Verify != nil {
		if err := e.o.Verify(head); err != nil {
			return true, e.refuse(head, err)
		}
	}
	tree, err := e.o.Repo.Tree(head)
	if err != nil {
		return false, err
	}
	inv, err := LoadInventory(&src.loader, tree, e.o.Path)
	if err != nil {
		return false, err
	}
	d := e.o.declare(head, tree, inv)
	if d.earlier, err = e.readSkipped(ctx, &d); err != nil {
		return false, err
	}
	src.head, src.refused = head, ""
	e.adopt(d)
	e.nodes.wantAll = e.nodes.wantAll || len(e.unlistedHosts(e.nodes.list())) > 0
	e.o.Log.Info("read the inventory", "commit", head, "hosts", len(inv.Hosts))
	return true, nil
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
func (e *Engine) readEmptyRemote(refs map[string]string) (bool, error) {
	var others []string
	for ref := range refs {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok && strings.TrimSuffix(branch, MarkSuffix) != e.o.StatusBranch && path.Dir(branch) != "metalsync" {
			others = append(others, branch)
		}
	}
	slices.Sort(others)
	if len(others) > 0 {
		return false, fmt.Errorf("there is no branch %s (the repository has %s)", e.o.Branch, strings.Join(others[:min(len(others), 5)], ", "))
	}
	if e.source.inventory != nil && e.source.head == "" {
		return false, nil
	}
	e.source.head, e.source.refused = "", ""
	e.adopt(e.o.declare("", nil, &inventory.Inventory{Problems: []inventory.Problem{{
		File: cmp.Or(e.o.Path, "."), Line: 1, Severity: inventory.Warning, Message: "the branch " + e.o.Branch + " has no commit yet",
	}}}))
	return true, nil
}

// refuse stops all steps until a trusted commit comes. Watching goes on against the last one.
func (e *Engine) refuse(commit string, why error) error {
	if e.source.inventory == nil {
		return fmt.Errorf("commit %.12s is not acted on: %w", commit, why)
	}
	e.source.head = commit
	e.source.refused = fmt.Sprintf("Commit %.12s is not acted on, and no step starts until a signed one follows it: %v.", commit, why)
	e.o.Log.Error("the commit is not acted on", "commit", commit, "error", why)
	return nil
}

func (e *Engine) adopt(d declared) {
	e.source.declared, e.stale = d, true
	e.redeclareSights()
}
