package agent

import (
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/metalsync/metalsync/internal/grantfile"
	"github.com/metalsync/metalsync/inventory"
)

// WrittenGrants is what WriteGrants has done.
type WrittenGrants struct {
	// Path is the file that has the new grant, from the top of the clone.
	Path string
	// Cleared counts the stale grants that were removed. Kept says for each file why some stay.
	Cleared int
	Kept    []string
}

// WriteGrants adds grants to the directory that PlanOptions.Dir named, and clears away the spent
// and void ones there. It commits nothing.
func (c *Comparison) WriteGrants(grants []inventory.Grant) (*WrittenGrants, error) {
	if c.local == nil {
		return nil, errors.New("write the grant: the plan was not made from a directory")
	}
	edit, err := grantfile.Add(grantfile.Source{Files: c.local.Files, Dir: c.local.Path, Inventory: c.Inventory}, grants, c.Report)
	if err == nil {
		err = writeFiles(c.top, edit.Files)
	}
	if err != nil {
		return nil, fmt.Errorf("write the grant: %w", err)
	}
	return &WrittenGrants{Path: edit.Path, Cleared: edit.Cleared, Kept: edit.Kept}, nil
}

// writeFiles follows no link out of the directory. A nil file is removed.
func writeFiles(dir string, files map[string][]byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var errs []error
	for name, data := range files {
		if data == nil {
			errs = append(errs, root.Remove(name))
		} else {
			errs = append(errs, root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, data, 0o666))
		}
	}
	return errors.Join(errs...)
}
