package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/inventory"
)

// limits bound what reading one pull request may cost.
type limits struct {
	// files counts those that it changes, and bytes the size of the changed ones that are read.
	files int
	bytes int64
	time  time.Duration
	// kustomize is never run for a stranger: a few lines of patches cost minutes and much memory.
	kustomize bool
}

var (
	ownLimits  = limits{files: 250_000, bytes: 128 << 20, time: 2 * time.Minute, kustomize: true}
	forkLimits = limits{files: 2000, bytes: 2 << 20, time: 20 * time.Second}
)

// maxLoading is reached only by reads that were given up on, and that have not ended yet.
const maxLoading = 2

// refusal says why a change is not previewed. It holds no outside text, and trying again is no use.
type refusal string

func (r refusal) Error() string { return string(r) }

// inventories reads the inventory of any commit or merge, within limits.
type inventories struct {
	o      *Options
	loader inventory.Loader
	// loading counts those that are being read, those given up on included.
	loading atomic.Int32
}

// load reads the inventory of a tree in which these files have changed.
func (in *inventories) load(ctx context.Context, tree *gitrepo.Tree, changed []string, l limits) (*inventory.Inventory, error) {
	if len(changed) > l.files {
		return nil, refusal(fmt.Sprintf("it changes more than %d files", l.files))
	}
	if in.loading.Load() >= maxLoading {
		return nil, errors.New("earlier pull requests are still being read; restart the agent if this lasts")
	}
	files := &meteredTree{Tree: tree, limits: l, uncharged: map[string]bool{}}
	for _, name := range changed {
		files.uncharged[name] = true
	}
	// These are charged now, because the loader does not open what it has seen before.
	for _, name := range in.files(changed) {
		if err := files.admit(name); err != nil {
			return nil, err
		}
	}
	return in.loadInTime(ctx, files)
}

// loadChanged reads the inventory that a commit would have with some files of ours.
func (in *inventories) loadChanged(ctx context.Context, parent string, files map[string][]byte) (*inventory.Inventory, error) {
	commit, err := in.o.Repo.Commit(gitrepo.Commit{Parent: parent, Files: files, Message: "Try the proposal"})
	if err != nil {
		return nil, err
	}
	tree, err := in.o.Repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	return in.load(ctx, tree, nil, ownLimits)
}

// loadInTime leaves a load behind when it is late. That opens no more files, and kustomize has a
// deadline of its own.
func (in *inventories) loadInTime(ctx context.Context, files *meteredTree) (*inventory.Inventory, error) {
	type result struct {
		inv *inventory.Inventory
		err error
	}
	done := make(chan result, 1)
	in.loading.Add(1)
	go func() {
		inv, err := engine.LoadInventory(&in.loader, files, in.o.Path)
		in.loading.Add(-1)
		done <- result{inv, err}
	}()
	select {
	case loaded := <-done:
		if loaded.err != nil {
			in.o.Log.Warn("the inventory of a pull request cannot be read", "error", loaded.err)
			return nil, files.stop(refusal("its inventory directory cannot be listed"))
		}
		return loaded.inv, files.stop(nil)
	case <-time.After(files.limits.time):
		return nil, files.stop(refusal(fmt.Sprintf("it takes more than %.0f seconds to read", files.limits.time.Seconds())))
	case <-ctx.Done():
		return nil, files.stop(ctx.Err())
	}
}

// meteredTree opens no more files once a limit is passed, which ends a load early.
type meteredTree struct {
	*gitrepo.Tree
	limits limits

	mu        sync.Mutex
	uncharged map[string]bool
	spent     int64
	stopped   error
}

func (t *meteredTree) Open(name string) (fs.File, error) {
	if err := t.admit(name); err != nil {
		return nil, err
	}
	return t.Tree.Open(name)
}

// Lstat is how the loader comes to each path. A kustomization that is a link is opened under another
// name, so only this sees it.
func (t *meteredTree) Lstat(name string) (fs.FileInfo, error) {
	info, err := t.Tree.Lstat(name)
	if err != nil {
		return nil, err
	}
	return info, t.admit(name)
}

func (t *meteredTree) admit(name string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.uncharged[name] {
		delete(t.uncharged, name)
		if info, err := t.Tree.Lstat(name); err == nil {
			t.spent += info.Size()
		}
	}
	switch {
	case t.stopped != nil:
	case t.spent > t.limits.bytes:
		t.stopped = refusal(fmt.Sprintf("the files that it changes hold more than %d MiB", t.limits.bytes>>20))
	case !t.limits.kustomize && isKustomization(name):
		t.stopped = refusal("kustomize is not run for a fork; push the change to a branch of this repository")
	}
	return t.stopped
}

// GivenUp ends the rendering of templates, which opens no files.
func (t *meteredTree) GivenUp() error { return t.stop(nil) }

// stop returns the first reason that there was.
func (t *meteredTree) stop(why error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped == nil {
		t.stopped = why
	}
	return t.stopped
}

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomization(name string) bool { return slices.Contains(kustomizationNames, path.Base(name)) }

// files keeps those that the loader would read without being led there by a link or a
// kustomization.
func (in *inventories) files(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !isVisibleIn(in.o.Path, name) || !isKustomization(name) && !holdsDocuments(name)
	})
}

// isVisibleIn reports whether name is dir itself, or lies below it with no hidden element between.
func isVisibleIn(dir, name string) bool {
	if name == dir {
		return true
	}
	below, inside := strings.CutPrefix(name, dir+"/")
	return (inside || dir == ".") && !strings.Contains("/"+below, "/.")
}

func holdsDocuments(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
