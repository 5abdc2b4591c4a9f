package gitrepo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// cache is one pack file for each remote. It is read once and replaced whole, and its checksum
// tells damage, so it needs no lock.
type cache struct {
	file   string
	plain  bool
	loaded sync.Once
	// stale means that the store has objects that the file lacks.
	stale atomic.Bool
	// tried is set once a save has begun, whether or not it worked. Repo.adding guards it.
	tried bool
}

func newCache(dir, address string) *cache {
	sum := sha256.Sum256([]byte(address))
	return &cache{file: filepath.Join(dir, fmt.Sprintf("git-%x.pack", sum[:8]))}
}

// load returns the commits that it found no child of. A file that cannot be read is no cache.
func (c *cache) load(into *store) []id {
	pack, err := os.Open(c.file)
	if err != nil {
		return nil
	}
	defer pack.Close()
	layer := into.sibling()
	layer.plain = c.plain
	if readPack(context.Background(), pack, layer) != nil {
		return nil
	}
	objects := layer.all()
	into.addAll(objects)
	isParent := map[id]bool{}
	for _, o := range objects {
		for _, parent := range o.parents {
			isParent[parent] = true
		}
	}
	var tips []id
	for _, o := range objects {
		if !o.tree.IsZero() && !isParent[o.id] {
			tips = append(tips, o.id)
		}
	}
	return tips
}

func (c *cache) save(s *store) error {
	c.tried = true
	c.removeLeftovers()
	err := os.MkdirAll(filepath.Dir(c.file), 0o700)
	if err == nil {
		err = replaceFile(c.file, 0o600, func(w io.Writer) error {
			// A delta that came before its base would wait in memory when the file is read.
			objects := slices.SortedFunc(slices.Values(s.all()), func(a, b *object) int { return a.chain - b.chain })
			_, err := streamPack(w, objects, c.plain, func(*object) {})
			return err
		})
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) { // else it was deleted just now, as it may be
		return fmt.Errorf("writing the Git cache: %w", err)
	}
	c.stale.Store(false)
	return nil
}

// removeLeftovers clears up after a process that was killed while it saved.
func (c *cache) removeLeftovers() {
	dir, name := filepath.Split(c.file)
	entries, _ := os.ReadDir(filepath.Clean(dir))
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), temporaryPrefix+name) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
