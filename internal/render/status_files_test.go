package render

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

func TestStatusChangesBringTheFilesUpToDate(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*drift.Report)
		most int
	}{
		"another commit":   {func(r *drift.Report) { r.Commit = "another" }, 0},
		"a line":           {func(r *drift.Report) { r.Hosts[3].Line++ }, 0},
		"a stuck host":     {func(r *drift.Report) { stuck(&r.Hosts[3]) }, 5},
		"a notice":         {func(r *drift.Report) { r.Notices = []string{"Paused"} }, 2},
		"another rack":     {func(r *drift.Report) { r.Hosts[3].Labels = map[string]string{"rack": "new"} }, 7},
		"a rack that left": {func(r *drift.Report) { r.Hosts = r.Hosts[10:] }, 15},
	} {
		before, after := fleet(40, 10), fleet(40, 10)
		c.edit(after)
		files, shown := StatusChanges(nil, nil, before)
		changed, digests := StatusChanges(before, shown, after)
		maps.Copy(files, changed)
		maps.DeleteFunc(files, func(_ string, content []byte) bool { return content == nil })
		want, wantDigests := StatusChanges(nil, nil, after)
		if !cmp.Equal(files, want) || !maps.Equal(digests, wantDigests) || len(changed) > c.most {
			t.Errorf("%s changes %d files, and leaves %s", name, len(changed), cmp.Diff(want, files))
		}
	}
}
