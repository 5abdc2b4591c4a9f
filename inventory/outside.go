package inventory

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
)

// dependsOnAppliers reports whether Flux or Argo CD can have a bearing on what was read.
func (d *declarations) dependsOnAppliers() bool {
	return slices.ContainsFunc(d.hosts, (*layer).isMetal3Host) ||
		slices.ContainsFunc(d.secrets, func(s declaredSecret) bool { return s.forms != 0 })
}

// top returns the top of the repository that holds the inventory, if there is one.
func (t *tree) top() (string, bool) {
	if _, isCommit := t.fsys.(hasher); isCommit {
		return ".", true
	}
	for _, name := range t.given {
		for dir := range above(path.Join(name, ".git")) {
			if _, err := fs.Lstat(t.fsys, path.Join(dir, ".git")); err == nil {
				return dir, true
			}
		}
	}
	return "", false
}

// outside returns a job for each file of the repository that lies outside the inventory. Flux's and
// Argo CD's own documents are usually kept apart from what they apply.
func (t *tree) outside() (jobs []job) {
	top, found := t.top()
	if !found {
		return nil
	}
	_ = fs.WalkDir(t.fsys, top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fs.SkipDir // what cannot be listed here is no fault of the inventory
		case t.seen[name], name != top && entry.Name()[0] == '.':
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular() && hasDocuments(entry.Name()) && !slices.Contains(kustomizationNames, entry.Name()):
			jobs = append(jobs, job{key: cacheKey{"outside\x00" + name, t.hash(name)}, run: func() *declarations { return t.appliersIn(name) }})
		}
		return nil
	})
	return jobs
}

func (t *tree) appliersIn(name string) *declarations {
	data, err := t.read(name)
	if err != nil || !bytes.Contains(data, []byte("toolkit.fluxcd.io/")) && !bytes.Contains(data, []byte("argoproj.io/")) {
		return &declarations{readFailed: err != nil}
	}
	return &declarations{appliers: slices.DeleteFunc(parseFile(name, data).appliers, func(a *applier) bool { return a.helm })}
}
