package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/parallel"
)

const reportFile = "report.json"

// HostFile names the file of the status branch that holds a host's full record. There are at most
// 1,024, in 32 directories, so that neither a file nor a tree grows large.
func HostFile(name string) string {
	const fanOut = 32
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("hosts/data/%02d/%02d.json", digest[0]%fanOut, digest[1]%fanOut)
}

// IsHostFile reports whether a path is one that HostFile gives.
func IsHostFile(path string) bool { return strings.HasPrefix(path, "hosts/data/") }

// stored is a host without what changes while nothing happens to it: its line, which moves with
// edits to its neighbours, and the passing locks of Ironic's periodic tasks.
func stored(h *drift.HostReport) *drift.HostReport {
	kept := *h
	kept.Line = 0
	kept.Since, kept.RetryAt = h.Since.UTC(), h.RetryAt.UTC()
	if h.Node != nil && h.Node.LockedBy != "" && h.Verdict != drift.Stuck {
		node := *h.Node
		node.LockedBy = ""
		kept.Node = &node
	}
	if h.Findings == nil {
		kept.Findings = []drift.Finding{}
	}
	if h.Steps == nil {
		kept.Steps = []drift.Step{}
	}
	return &kept
}

// outline is a stored host as report.json shows it.
func outline(h *drift.HostReport) drift.HostReport {
	short := *h
	short.File, short.Labels, short.Wanted, short.Contents, short.Grant = "", nil, nil, "", nil
	if n := h.Node; n != nil {
		short.Node = &drift.NodeSummary{
			UUID: n.UUID, ProvisionState: n.ProvisionState, PowerState: n.PowerState, LockedBy: n.LockedBy, Maintenance: n.Maintenance,
		}
	}
	short.Machine = machineOutline(h.Machine)
	if known := h.LastKnown; known != nil {
		short.LastKnown = &drift.LastKnown{Until: known.Until, Machine: machineOutline(known.Machine)}
	}
	return short
}

func machineOutline(m *drift.Machine) *drift.Machine {
	if m == nil {
		return nil
	}
	return &drift.Machine{
		Manufacturer: m.Manufacturer, Model: m.Model, Serial: m.Serial, UUID: m.UUID, ServiceTag: m.ServiceTag,
		PowerState: m.PowerState, Health: m.Health, BIOSVersion: m.BIOSVersion, MACs: m.MACs,
	}
}

// marshal is for the report's types, which fail only on a time past the year 9999.
func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		return []byte("null")
	}
	return data
}

// writeList writes a JSON array with one item a line, which keeps Git's deltas small.
func writeList[T any](b *bytes.Buffer, items []T, form func(T) any) {
	encoder := json.NewEncoder(b)
	b.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteByte('\n')
		if err := encoder.Encode(form(item)); err != nil {
			b.WriteString("null\n") // as in marshal
		}
		b.Truncate(b.Len() - len("\n"))
	}
	b.WriteString("\n]")
}

func writeField[T any](b *bytes.Buffer, key string, items []T) {
	if len(items) > 0 {
		b.WriteString(",\n\"" + key + "\":")
		writeList(b, items, func(item T) any { return item })
	}
}

func reportJSON(r *drift.Report, hosts hostList) []byte {
	const typicalHost = 500
	b := bytes.NewBuffer(make([]byte, 0, typicalHost*len(hosts)))
	b.WriteString(`{"site":` + string(marshal(r.Site)))
	writeField(b, "notices", r.Notices)
	writeField(b, "incidents", inUTC(r.Incidents, func(i *drift.Incident) *time.Time { return &i.Since }))
	writeField(b, "problems", r.Problems)
	writeField(b, "staleGrants", r.StaleGrants)
	writeField(b, "ended", inUTC(r.Ended, func(e *drift.Ending) *time.Time { return &e.At }))
	writeField(b, "rollouts", r.Rollouts)
	writeField(b, "pools", r.Pools)
	b.WriteString(",\n\"hosts\":")
	var short drift.HostReport
	writeList(b, hosts, func(h *drift.HostReport) any {
		short = outline(h)
		return &short
	})
	b.WriteString("}\n")
	return b.Bytes()
}

// inUTC keeps two agents in different time zones from rewriting each other's files.
func inUTC[T any](items []T, field func(*T) *time.Time) []T {
	items = slices.Clone(items)
	for i := range items {
		t := field(&items[i])
		*t = t.UTC()
	}
	return items
}

func hostRecords(hosts hostList) []byte {
	var b bytes.Buffer
	writeList(&b, hosts, func(h *drift.HostReport) any { return h })
	return append(b.Bytes(), '\n')
}

func readJSON(tree fs.FS, path string, into any) error {
	data, err := fs.ReadFile(tree, path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s on the status branch: %w", path, err)
	}
	return nil
}

// HostOf reads one host from a tree that StatusFiles filled. It gives nil if the host is absent.
func HostOf(tree fs.FS, name string) (*drift.HostReport, error) {
	var shard drift.Report
	if err := readJSON(tree, HostFile(name), &shard.Hosts); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return hostsOf(&shard).byName()[name], nil
}

// ReadStatus reads a report, on every core, from a tree that StatusFiles filled. The error is
// fs.ErrNotExist only if the tree has no report. Commit and the hosts' Line are not stored, nor is a lock holder
// unless the host is stuck.
func ReadStatus(tree fs.FS) (*drift.Report, error) {
	return readStatus(tree, func(*drift.HostReport) {})
}

// ReadStatusBefore reads only what StatusMessage needs of the report that another is to follow. So the
// fleet is not in memory twice.
func ReadStatusBefore(tree fs.FS, after *drift.Report) (*drift.Report, error) {
	now := hostsOf(after).byName()
	return readStatus(tree, func(h *drift.HostReport) {
		if is := now[h.Name]; is != nil && sameStored(h, is) {
			*h = *is
		} else {
			*h = drift.HostReport{Name: h.Name, Verdict: h.Verdict, Reason: h.Reason}
		}
	})
}

// readStatus lets each host be trimmed as soon as it is read.
func readStatus(tree fs.FS, trim func(*drift.HostReport)) (*drift.Report, error) {
	var file struct {
		drift.Report
		Hosts []struct{ Name string } `json:"hosts"`
	}
	// The pattern is sound, and a directory that cannot be listed leaves hosts missing, which is noticed.
	names, _ := fs.Glob(tree, "hosts/data/*/*.json")
	// The report is the largest file, so it is begun first, and read beside the others.
	names = slices.Insert(names, 0, reportFile)
	shards, errs := make([][]drift.HostReport, len(names)), make([]error, len(names))
	parallel.Each(len(names), runtime.GOMAXPROCS(0), func(i int) {
		if i == 0 {
			errs[i] = readJSON(tree, names[i], &file)
		} else {
			errs[i] = readJSON(tree, names[i], &shards[i])
		}
		for n := range shards[i] {
			trim(&shards[i][n])
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	r, hosts := &file.Report, make(hostList, 0, len(file.Hosts))
	for _, shard := range shards {
		hosts = append(hosts, hostsOf(&drift.Report{Hosts: shard})...)
	}
	// Entries are too large to be sorted in place.
	slices.SortStableFunc(hosts, func(a, b *drift.HostReport) int { return strings.Compare(a.Name, b.Name) })
	r.Hosts = make([]drift.HostReport, len(hosts))
	for i, h := range hosts {
		r.Hosts[i] = *h
	}
	if len(r.Hosts) != len(file.Hosts) {
		return nil, fmt.Errorf("the status branch lists %s in %s, but holds %d in hosts/data", count(len(file.Hosts), "host"), reportFile, len(r.Hosts))
	}
	return r, nil
}
