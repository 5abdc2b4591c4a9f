package journal

import (
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/metalsync/metalsync/internal/plan/disks"
)

func fileOf(key string) string { return shardFile(shardOf(key)) }

func TestASavedJournalWritesWhatWasPutAndDropped(t *testing.T) {
	j, tree := New("lab", 1), fstest.MapFS{}
	for _, key := range []string{"a", "b", "c"} {
		j.Put(key, Record{File: key})
	}
	store(t, tree, j, nil)
	pushed := j.Saved(nil)

	j.Put("a", Record{File: "moved"})
	j.Put("c", *j.Records["c"])
	j.Drop("b")
	if j.Advances(pushed) {
		t.Error("a file's name counts as knowledge of the disks")
	}
	written := slices.Sorted(maps.Keys(store(t, tree, j, pushed)))
	if want := slices.Sorted(slices.Values([]string{fileOf("a"), fileOf("b"), siteFile})); !slices.Equal(written, want) {
		t.Errorf("wrote %v, not %v", written, want)
	}
	pushed = j.Saved(pushed)
	read, err := Read(tree)
	if err != nil || read.Incomplete || len(read.Records) != 2 || len(pushed.Records) != 2 || pushed.Records["a"].File != "moved" {
		t.Fatalf("read %+v (%v), and kept %+v", read, err, pushed)
	}

	doubted := Record{Disks: disks.State{}.Apply(disks.Doubted{})}
	if j.Records["c"] = &doubted; j.Audit(pushed) == nil {
		t.Error("the audit misses a record that was changed without Put")
	}
	if j.Put("c", doubted); j.Audit(pushed) != nil || !j.Advances(pushed) {
		t.Error("a record that was put does not count")
	}
}
