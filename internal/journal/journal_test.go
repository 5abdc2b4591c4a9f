package journal

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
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
		j.Records[fmt.Sprint("host-", i)] = &Record{Node: Node{UUID: fmt.Sprint(i)}, Clock: Clock{State: "active", Since: time.Unix(int64(i), 0).UTC()}}
	}
	j.Logins["10.0.0.1:443 bmc"] = Logins{For: "ab12", Failures: 1}
	store(t, tree, j, nil)
	if files := store(t, tree, j.Clone(), j); len(files) > 0 {
		t.Fatalf("an equal journal wrote %d files", len(files))
	}
	next := j.Clone()
	next.Records["host-7"] = &Record{Disks: disks.State{}.Apply(disks.OwesWipe(true)), Pending: &Pending{Action: drift.Deploy, Effect: Effect{Erases: true}}}
	if files := store(t, tree, next, j); len(files) != 2 || files[siteFile] == nil || len(files[fileOf("host-7")]) > 4096 {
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
	if diff := cmp.Diff(last, read, cmpopts.IgnoreUnexported(Journal{}), cmp.AllowUnexported(disks.State{})); diff != "" {
		t.Error(diff)
	}
}

func TestANewerOrDamagedJournalIsNeverEmpty(t *testing.T) {
	const site = `{"version": 1, "site": "lab", "epoch": 1}`
	for want, files := range map[string]map[string]string{
		"upgrade it":          {siteFile: `{"version": 3, "epoch": "of another type"}`},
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

func TestAJournalKnowsWhenAPartIsMissingOrOld(t *testing.T) {
	j, tree := New("lab", 1), fstest.MapFS{}
	j.Records["a"], j.Records["b"] = &Record{Node: Node{UUID: "1"}}, &Record{Node: Node{UUID: "2"}}
	old := store(t, tree, j, nil)[fileOf("a")]
	next := j.Clone()
	next.Records["a"] = &Record{Node: Node{UUID: "3"}}
	store(t, tree, next, j)
	for name, damage := range map[string]func(fstest.MapFS){
		"":        func(fstest.MapFS) {},
		"missing": func(tree fstest.MapFS) { delete(tree, fileOf("a")) },
		"all":     func(tree fstest.MapFS) { delete(tree, fileOf("a")); delete(tree, fileOf("b")) },
		"old":     func(tree fstest.MapFS) { tree[fileOf("a")] = &fstest.MapFile{Data: old} },
	} {
		damaged := maps.Clone(tree)
		damage(damaged)
		if read, err := Read(damaged); err != nil || read.Incomplete != (name != "") {
			t.Errorf("%q: %+v, %v", name, read, err)
		}
	}
}

func TestAnIdentityIsTheSameHoweverFirmwareWritesIt(t *testing.T) {
	const mac, other = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
	known := Record{Identity: Identity{"CN7016", "4c4c4544-0042-3510-8052-b4c04f4e3132"}, MACs: []string{mac}}
	for _, c := range []struct {
		seen Identity
		macs []string
		want Likeness
	}{
		{Identity{"..cn7016.", "44454C4C-4200-1035-8052-B4C04F4E3132"}, nil, Alike},
		{Identity{"00CN7016", "4c4c4544004235108052b4c04f4e3132"}, nil, Alike},
		{Identity{"7XK2M13", known.Identity.UUID}, []string{mac}, Alike},
		{Identity{"7XK2M13", known.Identity.UUID}, nil, OtherBoard},
		{Identity{"7XK2M13", "another"}, []string{mac}, OtherBoard},
		{known.Identity, []string{other}, OtherNICs},
		{Identity{}, []string{other, mac}, Alike},
		{Identity{}, nil, Unsure},
	} {
		if got := known.Likeness(c.seen, c.macs); got != c.want {
			t.Errorf("%v with %v: %d, want %d", c.seen, c.macs, got, c.want)
		}
	}
}

func TestANewerOrForeignTagIsRefused(t *testing.T) {
	for want, value := range map[string]any{"format 2": map[string]any{"version": 2}, "not a tag": "mine"} {
		if _, err := ReadTag(&drift.Node{Extra: map[string]any{tagKey: value}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
