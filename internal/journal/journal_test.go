package journal

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

func store(t *testing.T, tree fstest.MapFS, j, before *Journal) map[string][]byte {
	t.Helper()
	files, err := j.Files(before)
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range files {
		tree[name] = (&fstest.MapFile{Data: data})
		if data == nil {
			delete(tree, name)
		}
	}
	return files
}

func TestOneHostsChangeWritesOneSmallFile(t *testing.T) {
	j, tree := New("lab", 1), fstest.MapFS{}
	for i := range 10_000 {
		j.Records[fmt.Sprint("host-", i)] = Record{Node: fmt.Sprint(i), Clock: Clock{State: "active", Since: time.Unix(int64(i), 0).UTC()}}
	}
	j.Logins["10.0.0.1:443 bmc"] = Logins{For: "ab12", Failures: 1}
	store(t, tree, j, nil)
	if files := store(t, tree, j.Clone(), j); len(files) > 0 {
		t.Fatalf("an equal journal wrote %d files", len(files))
	}
	next := j.Clone()
	next.Records["host-7"] = Record{WipeOwed: true, Pending: &Pending{Action: drift.Deploy, Effect: Effect{Erases: true}}}
	if files := store(t, tree, next, j); len(files) != 1 || len(files[fileOf("host-7")]) > 4096 {
		t.Fatalf("wrote %d files", len(files))
	}
	last := next.Clone()
	delete(last.Records, "host-8")
	clear(last.Logins)
	store(t, tree, last, next)
	read, err := Read(tree)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(last, read); diff != "" {
		t.Error(diff)
	}
}

func TestANewerOrDamagedJournalIsNeverEmpty(t *testing.T) {
	const site = `{"version": 1, "site": "lab", "epoch": 1}`
	for want, files := range map[string]map[string]string{
		"upgrade it":          {siteFile: `{"version": 2, "epoch": "of another type"}`},
		"no version or epoch": {siteFile: `{}`},
		"site.json":           {loginsFile: `{}`},
		"no JSON object":      {siteFile: site, fileOf("a"): "null"},
		"is damaged":          {siteFile: site, fileOf("a"): `{"a": {"node": `},
	} {
		tree := fstest.MapFS{}
		for name, text := range files {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if _, err := Read(tree); err == nil || errors.Is(err, ErrAbsent) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := Read(fstest.MapFS{"README.md": {}}); !errors.Is(err, ErrAbsent) {
		t.Errorf("without a journal: %v", err)
	}
}

func TestANewerOrForeignTagIsRefused(t *testing.T) {
	for want, value := range map[string]any{"format 2": map[string]any{"version": 2}, "not a tag": "mine"} {
		if _, err := ReadTag(&drift.Node{Extra: map[string]any{tagKey: value}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
