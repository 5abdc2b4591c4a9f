// Package grantfile works out the edit of a repository that brings a new grant, and clears away
// those that authorise nothing. It is pure, and changes the meaning of nothing else.
package grantfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/yamledit"
	"github.com/metalsync/metalsync/inventory"
)

// Name differs between changes, so that their grants can lie side by side.
func Name(grants []inventory.Grant) string {
	digest := sha256.New()
	for _, g := range grants {
		fmt.Fprintln(digest, g.Token)
	}
	return fmt.Sprintf("grant-%x", digest.Sum(nil)[:4])
}

// Edit is what to commit.
type Edit struct {
	// Files are by their paths in the repository. Nil removes one.
	Files map[string][]byte
	// Path is the file that has the new grant.
	Path string
	// Cleared counts the stale grants that go, and Kept says for each file why some must stay.
	Cleared int
	Kept    []string
}

// Source is an inventory, with the files and the directory that it was loaded from.
type Source struct {
	Files     fs.FS
	Dir       string
	Inventory *inventory.Inventory
}

// Add returns the edit that brings grants, and clears away the stale ones that a report lists. If the
// report is of another commit, such as a pull request's merge, only those on the same line go.
func Add(src Source, grants []inventory.Grant, report *drift.Report) (Edit, error) {
	if len(grants) == 0 {
		return Edit{}, errors.New("there is no grant to write")
	}
	name := Name(grants)
	document, err := inventory.GroupedGrantDocument(name, grants)
	if err != nil {
		return Edit{}, err
	}
	edit := Edit{Files: map[string][]byte{}, Path: path.Join(src.Dir, "grants", name+".yaml")}
	if beside := besideHosts(src, grants); beside != "" {
		edit.Path = beside
	}
	edit.clear(src, report)
	before, edited := edit.Files[edit.Path]
	if !edited {
		if before, err = fs.ReadFile(src.Files, edit.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Edit{}, err
		}
	}
	if edit.Files[edit.Path], err = yamledit.Append(before, document); err != nil {
		return Edit{}, fmt.Errorf("add the grant to %s: %w", edit.Path, err)
	}
	return edit, nil
}

// besideHosts returns a file to append the grant to where a new one would not be read: under a
// kustomization, which must list its files, or where the inventory is one file.
func besideHosts(src Source, grants []inventory.Grant) string {
	if info, err := fs.Stat(src.Files, path.Clean(src.Dir)); err == nil && !info.IsDir() {
		return src.Dir
	}
	i := slices.IndexFunc(src.Inventory.All(), func(h *inventory.Host) bool { return h.Name == grants[0].Host })
	if i < 0 || !kustomized(src.Files, src.Dir) {
		return ""
	}
	return src.Inventory.HostAt(i).File
}

func kustomized(files fs.FS, dir string) bool {
	return slices.ContainsFunc([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, func(name string) bool {
		_, err := fs.Stat(files, path.Join(dir, name))
		return err == nil
	})
}

func (e *Edit) clear(src Source, report *drift.Report) {
	stale := staleTokens(src.Inventory, report)
	for _, file := range slices.Sorted(maps.Keys(stale)) {
		before, err := fs.ReadFile(src.Files, file)
		var after []byte
		if err == nil {
			after, err = yamledit.RemoveGrants(before, stale[file])
		}
		if err == nil && after == nil && underKustomization(src.Files, file) {
			// To remove a file that is listed would break the kustomization.
			after = []byte("# The grants that were here have been cleared away.\n")
		}
		switch {
		case err != nil:
			e.Kept = append(e.Kept, fmt.Sprintf("%s: %v", file, err))
		case string(after) == string(before):
			e.Kept = append(e.Kept, file+": the grants are not written out in a Grant document there")
		default:
			e.Files[file] = after
			e.Cleared += len(stale[file])
		}
	}
}

// underKustomization errs towards true: it looks at each directory above a file.
func underKustomization(files fs.FS, file string) bool {
	for strings.Contains(file, "/") {
		if file = path.Dir(file); kustomized(files, file) {
			return true
		}
	}
	return kustomized(files, ".")
}

// staleTokens returns them by file. A grant stays while its operation is under way, because it
// shows the agent whether a commit that it skipped has called that off.
func staleTokens(inv *inventory.Inventory, report *drift.Report) map[string]map[string]bool {
	listed := make(map[drift.StaleGrant]bool, len(report.StaleGrants))
	for _, stale := range report.StaleGrants {
		host := report.Host(stale.Host)
		underWay := stale.Status == "spent" && host != nil && host.Grant == nil && (host.Loses != "" || host.Verdict == drift.Working || host.Verdict == drift.Stuck)
		stale.Status = ""
		listed[stale] = !underWay
	}
	tokens := map[string]map[string]bool{}
	for _, g := range inv.Grants {
		if listed[drift.StaleGrant{Host: g.Host, File: g.File, Line: g.Line}] {
			if tokens[g.File] == nil {
				tokens[g.File] = map[string]bool{}
			}
			tokens[g.File][g.Token] = true
		}
	}
	return tokens
}
