// Package parts keeps each machine's list of parts, and the dates on which it changed. The lists are
// in files of their own on the status branch, so that neither the report nor a running agent holds
// them. The package is pure, and nothing is decided from those files.
package parts

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/parallel"
)

const (
	// Dir is the directory of the files on the status branch.
	Dir = "parts"
	// Version is the format of the files that this program writes.
	Version = 1
)

// ErrNewer is the error for a file that a later release has written.
var ErrNewer = errors.New("it has a newer format; upgrade metalsync")

// Host is what is stored under one host's name. It stays when the host is no longer declared.
type Host struct {
	Name string `json:"name"`
	// Since is when the parts were first found as they are.
	Since time.Time            `json:"since"`
	Parts []drift.HardwarePart `json:"-"`
	// Unread gives the error for each kind that the last reading could not list whole.
	Unread map[drift.PartKind]string `json:"unread,omitempty"`
	// Listed are the kinds that have been listed whole, so that another part of them is news.
	Listed []drift.PartKind `json:"listed,omitempty"`
	// SeenOn is set once the parts have been read while the machine was on.
	SeenOn bool `json:"seenOn,omitempty"`
	// Changes are the latest, the oldest first.
	Changes []drift.PartChange `json:"changes,omitempty"`
}

// Show puts the parts and their changes into a host's entry: into its machine, or the last known one.
func (h *Host) Show(entry *drift.HostReport) {
	with := func(m drift.Machine) *drift.Machine {
		m.Parts, m.UnreadParts = h.Parts, h.Unread
		return &m
	}
	entry.PartChanges = h.Changes
	if entry.Machine != nil {
		entry.Machine = with(*entry.Machine)
	}
	if known := entry.LastKnown; known != nil && known.Machine != nil {
		entry.LastKnown = &drift.LastKnown{Until: known.Until, Machine: with(*known.Machine)}
	}
}

// File names the file that holds a host. There are at most 1,024, in 32 directories.
func File(host string) string {
	const fanOut = 32
	digest := sha256.Sum256([]byte(host))
	return fmt.Sprintf("%s/%02d/%02d.json", Dir, digest[0]%fanOut, digest[1]%fanOut)
}

// storedHost writes once what a row of like parts shares, which makes it a quarter of the size.
type storedHost struct {
	Host
	Groups []group `json:"parts"`
}

type group struct {
	likeness
	// Serials is keyed by slot.
	Serials map[string]string `json:"serials"`
}

type likeness struct {
	Kind     drift.PartKind `json:"kind"`
	Model    string         `json:"model,omitempty"`
	Firmware string         `json:"firmware,omitempty"`
	Health   string         `json:"health,omitempty"`
	Size     int64          `json:"size,omitempty"`
}

// Read returns the hosts in one file of a tree of the status branch, by name. An absent file has none.
func Read(tree fs.FS, file string) (map[string]*Host, error) {
	data, err := fs.ReadFile(tree, file)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]*Host{}, nil
	}
	var hosts map[string]*Host
	if err == nil {
		hosts, err = decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s on the status branch: %w", file, err)
	}
	return hosts, nil
}

func decode(data []byte) (map[string]*Host, error) {
	var file struct {
		Version int
		Hosts   []storedHost
	}
	// A field of another type spoils no other, so the version of a later format is still read.
	switch err := json.Unmarshal(data, &file); {
	case file.Version > Version:
		return nil, ErrNewer
	case err != nil:
		return nil, err
	case file.Version < 1:
		return nil, errors.New("it gives no version")
	}
	hosts := make(map[string]*Host, len(file.Hosts))
	for _, stored := range file.Hosts {
		h, count := stored.Host, 0
		for _, g := range stored.Groups {
			count += len(g.Serials)
		}
		h.Parts = slices.Grow(h.Parts, count)
		for _, g := range stored.Groups {
			for slot, serial := range g.Serials {
				h.Parts = append(h.Parts, drift.HardwarePart{Kind: g.Kind, Slot: slot, Model: g.Model, Serial: serial, Firmware: g.Firmware, Health: g.Health, Size: g.Size})
			}
		}
		slices.SortFunc(h.Parts, byPlace)
		hosts[h.Name] = &h
	}
	return hosts, nil
}

// Encode returns a file with one host a line, which keeps Git's deltas small.
func Encode(hosts map[string]*Host) []byte {
	var lines [][]byte
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		stored := storedHost{Host: *hosts[name], Groups: []group{}}
		for _, p := range stored.Parts {
			like := likeness{p.Kind, p.Model, p.Firmware, p.Health, p.Size}
			i := slices.IndexFunc(stored.Groups, func(g group) bool { return g.likeness == like })
			if i < 0 {
				i, stored.Groups = len(stored.Groups), append(stored.Groups, group{like, map[string]string{}})
			}
			stored.Groups[i].Serials[p.Slot] = p.Serial
		}
		// Only a time past the year 9999 can fail, and these are the agent's own.
		line, _ := json.Marshal(stored)
		lines = append(lines, line)
	}
	return fmt.Appendf(nil, "{\"version\":%d,\"hosts\":[\n%s\n]}\n", Version, bytes.Join(lines, []byte(",\n")))
}

// ShowAll is Show for some entries of a report. It reads each file that they need once.
func ShowAll(tree fs.FS, entries []*drift.HostReport) error {
	byFile := map[string][]*drift.HostReport{}
	for _, entry := range entries {
		file := File(entry.Name)
		byFile[file] = append(byFile[file], entry)
	}
	files := slices.Sorted(maps.Keys(byFile))
	errs := make([]error, len(files))
	parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) {
		var hosts map[string]*Host
		hosts, errs[i] = Read(tree, files[i])
		for _, entry := range byFile[files[i]] {
			if h := hosts[entry.Name]; h != nil {
				h.Show(entry)
			}
		}
	})
	return cmp.Or(errs...)
}

// Changes returns every stored change by host, also of hosts that are no longer declared.
func Changes(tree fs.FS) (map[string][]drift.PartChange, error) {
	files, err := fs.Glob(tree, Dir+"/*/*.json")
	if err != nil {
		return nil, err
	}
	changes := map[string][]drift.PartChange{}
	for _, file := range files {
		hosts, err := Read(tree, file)
		if err != nil {
			return nil, err
		}
		for name, h := range hosts {
			if len(h.Changes) > 0 {
				changes[name] = h.Changes
			}
		}
	}
	return changes, nil
}

var kinds = drift.PartKinds()

// byPlace puts DIMM A2 before DIMM A10.
func byPlace(a, b drift.HardwarePart) int {
	if a.Kind != b.Kind {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.Kind, b.Kind))
	}
	return cmp.Or(strings.Compare(stem(a.Slot), stem(b.Slot)), cmp.Compare(len(a.Slot), len(b.Slot)), strings.Compare(a.Slot, b.Slot))
}

// stem is a slot without its number. A cutset would be set up anew for each comparison.
func stem(slot string) string {
	for slot != "" && '0' <= slot[len(slot)-1] && slot[len(slot)-1] <= '9' {
		slot = slot[:len(slot)-1]
	}
	return slot
}
