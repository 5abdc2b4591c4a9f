package render

import (
	"crypto/sha256"
	"maps"
	"reflect"
	"runtime"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/parallel"
)

// Digests has one for each file that a report gave, by path.
type Digests map[string][sha256.Size]byte

// statusFile is rendered only if it may have changed.
type statusFile struct {
	// hosts are all that it depends on, or nil if that is the whole report.
	hosts  hostList
	render func() []byte
}

// StatusFiles gives the report's files on the status branch, by path: README.md, report.json,
// map.svg, ended.md, and everything under hosts/. Any other file under hosts/ is out of date.
// They do not depend on r.Commit.
func StatusFiles(r *drift.Report) map[string][]byte {
	files, _ := StatusChanges(nil, nil, r)
	return files
}

// StatusChanges gives those of the files that differ from an earlier report's, with nil for one that
// has gone. The earlier report and its digests may both be nil.
func StatusChanges(before *drift.Report, shown Digests, after *drift.Report) (map[string][]byte, Digests) {
	var earlier hostList
	var old map[string]statusFile
	if before != nil {
		same := *before
		if same.Commit = after.Commit; reflect.DeepEqual(&same, after) {
			return nil, shown
		}
		earlier = hostsOf(before)
		old = statusFilesOf(before, earlier)
	}
	hosts, unchanged := storedHosts(after, earlier)
	same := func(is, was *drift.HostReport) bool { return unchanged[is] == was }
	files := statusFilesOf(after, hosts)
	paths := slices.Collect(maps.Keys(files))
	contents, sums := make([][]byte, len(paths)), make([][sha256.Size]byte, len(paths))
	parallel.Each(len(paths), runtime.GOMAXPROCS(0), func(i int) {
		if file := files[paths[i]]; file.hosts != nil && slices.EqualFunc(file.hosts, old[paths[i]].hosts, same) {
			sums[i] = shown[paths[i]]
		} else {
			contents[i] = file.render()
			sums[i] = sha256.Sum256(contents[i])
		}
	})
	changed, digests := map[string][]byte{}, make(Digests, len(paths))
	for i, path := range paths {
		if digests[path] = sums[i]; sums[i] != shown[path] {
			changed[path] = contents[i]
		}
	}
	for path := range shown {
		if _, kept := files[path]; !kept {
			changed[path] = nil
		}
	}
	return changed, digests
}

// storedHosts also gives the earlier entry of each host that is stored as it was.
func storedHosts(r *drift.Report, earlier hostList) (hosts hostList, unchanged map[*drift.HostReport]*drift.HostReport) {
	hosts, found, was := hostsOf(r), make(hostList, len(r.Hosts)), earlier.byName()
	parallel.Each(len(hosts), runtime.GOMAXPROCS(0), func(i int) {
		h, old := hosts[i], was[hosts[i].Name]
		if hosts[i] = stored(h); old != nil && (reflect.DeepEqual(old, h) || reflect.DeepEqual(stored(old), hosts[i])) {
			found[i] = old
		}
	})
	unchanged = make(map[*drift.HostReport]*drift.HostReport, len(earlier))
	for i, old := range found {
		if old != nil {
			unchanged[hosts[i]] = old
		}
	}
	return hosts, unchanged
}

func statusFilesOf(r *drift.Report, hosts hostList) map[string]statusFile {
	racks := hosts.racks()
	pages := pagesOf(racks)
	files := map[string]statusFile{
		"README.md":       {render: func() []byte { return []byte(readme(r, hosts, pages)) }},
		reportFile:        {render: func() []byte { return reportJSON(r, hosts) }},
		"map.svg":         {render: func() []byte { return fleetMap(hosts, racks) }},
		"ended.md":        {render: func() []byte { return []byte(endedPage(r.Ended)) }},
		"hosts/README.md": {render: func() []byte { return []byte(indexPage(pages)) }},
	}
	for _, p := range pages {
		files["hosts/"+p.file] = statusFile{p.hosts, func() []byte { return []byte(p.markdown()) }}
	}
	shards := map[string]hostList{}
	for _, h := range hosts {
		path := HostFile(h.Name)
		shards[path] = append(shards[path], h)
	}
	for path, shard := range shards {
		files[path] = statusFile{shard, func() []byte { return hostRecords(shard) }}
	}
	return files
}
