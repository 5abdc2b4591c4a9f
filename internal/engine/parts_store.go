package engine

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/parts"
)

// unstoredParts holds, by host, the readings that the status branch lacks. They go with the next commit,
// whatever that is for, so that the journal never says more than the lists.
type unstoredParts map[string][]*parts.Reading

func (u *unstoredParts) add(host string, reading *parts.Reading) {
	if *u == nil {
		*u = unstoredParts{}
	}
	(*u)[host] = append((*u)[host], reading)
}

// applyTo brings a host's list up to its readings, and reports whether that changed it.
func (u unstoredParts) applyTo(hosts map[string]*parts.Host, name string) (differs bool) {
	for _, reading := range u[name] {
		if hosts[name] == nil {
			hosts[name] = &parts.Host{Name: name}
		}
		differs = hosts[name].Take(reading) || differs
	}
	return differs
}

// noFiles stands for a status branch that does not exist yet.
type noFiles struct{}

func (noFiles) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

func (s *journalStore) tree() (fs.FS, error) {
	if s.commit == "" {
		return noFiles{}, nil
	}
	return s.o.Repo.Tree(s.commit)
}

// eachPartsFile visits the stored hosts of each file that has some of these. A damaged file counts as
// empty, and fills again as its machines are read. One of a later release is passed over.
func (s *journalStore) eachPartsFile(names []string, visit func(file string, hosts map[string]*parts.Host, names []string)) error {
	if len(names) == 0 {
		return nil
	}
	tree, err := s.tree()
	if err != nil {
		return err
	}
	byFile := map[string][]string{}
	for _, name := range names {
		file := parts.File(name)
		byFile[file] = append(byFile[file], name)
	}
	for file, names := range byFile {
		hosts, err := parts.Read(tree, file)
		if err != nil {
			s.o.Log.Warn("a list of parts cannot be used", "error", err)
			hosts = map[string]*parts.Host{}
		}
		if !errors.Is(err, parts.ErrNewer) {
			visit(file, hosts, names)
		}
	}
	return nil
}

// addParts adds the files that the readings change to those of a commit, and names their hosts.
func (s *journalStore) addParts(files map[string][]byte) (changed []string, _ error) {
	err := s.eachPartsFile(slices.Collect(maps.Keys(s.parts)), func(file string, hosts map[string]*parts.Host, names []string) {
		if names = slices.DeleteFunc(names, func(name string) bool { return !s.parts.applyTo(hosts, name) }); len(names) > 0 {
			files[file], changed = parts.Encode(hosts), append(changed, names...)
		}
	})
	return changed, err
}

// withParts returns the snapshot with the parts in its report: of every host at a small site or if they
// were asked for, and otherwise of those that a plan has just read.
func (e *state) withParts(s *Snapshot) *Snapshot {
	all := e.parts.small() || e.o.AllParts
	if e.o.PartsEvery <= 0 || !all && len(e.journal.parts) == 0 {
		return s
	}
	shown, report := *s, *s.Report
	shown.Report, report.Hosts = &report, slices.Clone(report.Hosts)
	var names []string
	entries := map[string]*drift.HostReport{}
	for i := range report.Hosts {
		if h := &report.Hosts[i]; (h.Machine != nil || h.LastKnown != nil) && (all || e.journal.parts[h.Name] != nil) {
			names, entries[h.Name] = append(names, h.Name), h
		}
	}
	err := e.journal.eachPartsFile(names, func(_ string, hosts map[string]*parts.Host, names []string) {
		for _, name := range names {
			if e.journal.parts.applyTo(hosts, name); hosts[name] != nil {
				hosts[name].Show(entries[name])
			}
		}
	})
	if err != nil {
		e.o.Log.Warn("the lists of parts could not be read", "error", err)
	}
	return &shown
}
