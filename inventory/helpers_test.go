package inventory

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

type files map[string]string

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, content := range f {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			fsys[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			fsys[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return fsys
}

func load(t testing.TB, f files, paths ...string) *Inventory {
	t.Helper()
	inv, err := Load(f.fs(), paths...)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

// doc puts the first line of the spec on line 6.
func doc(version, kind, name string, spec ...string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec:\n  %s\n", version, kind, name, strings.Join(spec, "\n  "))
}

func hostDoc(name string, spec ...string) string { return doc(APIVersion, "Host", name, spec...) }

func profileDoc(name string, spec ...string) string { return doc(APIVersion, "Profile", name, spec...) }

func metal3Doc(name string, spec ...string) string {
	return doc(metal3Version, "BareMetalHost", name, spec...)
}

func bmcAt(n int) string {
	return fmt.Sprintf("bmc: {address: 'redfish://192.0.2.%d/redfish/v1/Systems/1', credentialsName: c}", n)
}

const (
	digest    = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	diskImage = "image: {url: 'http://example.com/a.img', checksum: " + digest + "}"
	liveImage = "image: {url: 'http://example.com/a.iso', format: live-iso}"
	ipmiBMC   = "bmc: {address: 192.0.2.1, credentialsName: c}"
)

// wantProblems takes one pattern for each problem, in order. A * stands for any text.
func wantProblems(t *testing.T, inv *Inventory, patterns ...string) {
	t.Helper()
	matched := len(inv.Problems) == len(patterns)
	for i := 0; matched && i < len(patterns); i++ {
		rest := inv.Problems[i].String()
		for part := range strings.SplitSeq(patterns[i], "*") {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			matched = matched && found
		}
	}
	if !matched {
		var got []string
		for _, p := range inv.Problems {
			got = append(got, p.String())
		}
		t.Errorf("got problems:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(patterns, "\n  "))
	}
}

// wantHosts takes the names in order, with ! after each broken host.
func wantHosts(t *testing.T, inv *Inventory, want string) {
	t.Helper()
	var names []string
	for _, h := range inv.Hosts {
		names = append(names, h.Name+strings.Repeat("!", min(len(h.Errors), 1)))
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("hosts = %q, want %q; problems: %v", got, want, inv.Problems)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
