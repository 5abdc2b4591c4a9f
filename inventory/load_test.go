package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"
)

func TestFilesThatDeclareNoHost(t *testing.T) {
	ours, other := []UnparsedFile{{"x.yaml", true}}, []UnparsedFile{{"x.yaml", false}}
	for name, c := range map[string]struct {
		content, problem string
		unparsed         []UnparsedFile
	}{
		"syntax error":      {hostDoc("x", bmcAt(2)) + hostDoc("y", "a: b: c"), "12: error*not valid YAML", ours},
		"conflict":          {"kind: BareMetalHost\n<<<<<<< HEAD\n", "2: error*conflict", ours},
		"broken UTF-16":     {inUTF16("kind: Host\n") + "\x00", "2: error", ours},
		"template":          {"{{- if .Values.x }}\nkind: Service\n{{- end }}", "warning*template", other},
		"no name":           {hostDoc("''"), "4: error*no metadata.name", ours},
		"misspelt kind":     {doc(APIVersion, "Hots", "x"), `3: error*did you mean "Host"`, ours},
		"Metal3 kind":       {doc(metal3Version, "BaremetalHost", "x"), `3: error*did you mean "BareMetalHost"`, ours},
		"no kind":           {"spec: {bmc: {}}", "1: error*no kind", ours},
		"no separator":      {"kind: ConfigMap\n" + strings.TrimPrefix(hostDoc("x"), "---\n"), "3: error*---", ours},
		"newer version":     {doc("metalsync/v2", "Rack", "x"), "2: error*upgrade", ours},
		"companion kind":    {doc(metal3Version, "DataImage", "x"), "3: warning*DataImage*not acted on", nil},
		"other tool":        {"nodes: []", "1: warning*metalsync convert", nil},
		"other group":       {doc("getambassador.io/v2", "Host", "x"), "", nil},
		"List of a mapping": {"kind: List\nitems: {a: b}", "2: error*expected a list", ours},
		"another's List":    {"apiVersion: example.com/v1\nkind: AllowList\nitems: {a: b}", "", nil},
		"empty":             {"# nothing\n---\n", "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1)), "x.yaml": c.content})
			wantHosts(t, inv, "a")
			wantProblems(t, inv, slices.DeleteFunc([]string{c.problem}, func(s string) bool { return s == "" })...)
			wantEqual(t, inv.Unparsed, c.unparsed)
		})
	}
}

func TestHostWithAWrongVersionIsBrokenNotAbsent(t *testing.T) {
	for _, version := range []string{"metalsync/v2", "metalsync.io/v1", "metalsnyc/v1", "v1", ""} {
		inv := load(t, files{"a.yaml": doc(version, "Host", "a", bmcAt(1))})
		wantHosts(t, inv, "a!")
		wantProblems(t, inv, "a.yaml:2: error*metalsync/v1")
	}
}

func inUTF16(text string) string {
	data := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestWhichFilesAreRead(t *testing.T) {
	tree := files{
		"hosts/a.yaml": hostDoc("a", bmcAt(1)), "hosts/r/b.YML": hostDoc("b", bmcAt(2)), "hosts/c.txt": hostDoc("c", bmcAt(3)),
		"hosts/.git/d.yaml": hostDoc("d", bmcAt(4)), "hosts/._a.yaml": "\x00\x05", "other/e.yaml": hostDoc("e", bmcAt(5)),
	}
	wantHosts(t, load(t, tree), "a b e")
	wantHosts(t, load(t, tree, "hosts/"), "a b")
	wantHosts(t, load(t, tree, "hosts/r", "hosts", "./hosts/a.yaml", "hosts/c.txt"), "a b c")
	if _, err := Load(tree.fs(), "host"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing path gave %v", err)
	}
}

func TestLinksStayInsideTheTree(t *testing.T) {
	inv := load(t, files{
		"hosts/a.yaml": hostDoc("a", bmcAt(1)), "hosts/again.yaml": "-> a.yaml", "hosts/self": "-> .",
		"common/b.yaml": hostDoc("b", bmcAt(2)), "hosts/common": "-> ../common",
		"hosts/absolute.yaml": "-> /x.yaml", "hosts/loop.yaml": "-> loop.yaml", "hosts/up": "-> ../..",
	}, "hosts")
	wantHosts(t, inv, "a b")
	wantProblems(t, inv, "absolute.yaml:1: error*out of the tree", "loop.yaml:1: error*loop", "up:1: warning*out of the tree")
	wantEqual(t, inv.Unparsed, []UnparsedFile{{"hosts/absolute.yaml", true}, {"hosts/loop.yaml", true}})
}

// gitLike hashes its files, notes which are opened, and can fail.
type gitLike struct {
	fstest.MapFS
	opened []string
	broken string
}

func (g *gitLike) Hash(name string) (string, bool) { return string(g.MapFS[name].Data), true }

func (g *gitLike) Open(name string) (fs.File, error) {
	if g.opened = append(g.opened, name); name == g.broken {
		return nil, fs.ErrNotExist
	}
	return g.MapFS.Open(name)
}

func (g *gitLike) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == g.broken {
		return nil, fs.ErrPermission
	}
	return g.MapFS.ReadDir(name)
}

func (g *gitLike) load(t *testing.T, l *Loader, wantOpened ...string) *Inventory {
	t.Helper()
	g.opened = nil
	inv, err := l.Load(g)
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(g.opened)
	wantEqual(t, g.opened, wantOpened)
	return inv
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	var l Loader
	g := &gitLike{MapFS: files{"d/a.yaml": hostDoc("a", bmcAt(1))}.fs(), broken: "d/a.yaml"}
	inv := g.load(t, &l, "d/a.yaml")
	wantProblems(t, inv, "d/a.yaml:1: error*cannot be read")
	wantEqual(t, inv.Unparsed, []UnparsedFile{{"d/a.yaml", true}})

	g.broken = ""
	wantHosts(t, g.load(t, &l, "d/a.yaml"), "a")

	g.broken = "d"
	if _, err := l.Load(g); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("an unreadable directory gave %v", err)
	}
}

func TestLoaderParsesOnlyWhatChanged(t *testing.T) {
	var l Loader
	g := &gitLike{MapFS: files{
		"a.yaml": hostDoc("a", "profile: p", bmcAt(1), "bios: {A: a}"), "b.yaml": hostDoc("b", bmcAt(1)), "p.yaml": profileDoc("p", diskImage),
	}.fs()}
	first := g.load(t, &l, "a.yaml", "b.yaml", "p.yaml")
	wantEqual(t, g.load(t, &l), first)

	old := g.MapFS["p.yaml"]
	g.MapFS["p.yaml"] = &fstest.MapFile{Data: []byte(profileDoc("p", "bios: {B: b}"))}
	delete(g.MapFS, "b.yaml")
	fresh, _ := Load(g.MapFS)
	wantHosts(t, fresh, "a")
	wantEqual(t, g.load(t, &l, "p.yaml"), fresh)

	for range keptLoads {
		g.load(t, &l)
	}
	g.MapFS["p.yaml"] = old
	g.load(t, &l, "p.yaml")
}

func TestProblemIsOneLine(t *testing.T) {
	wantEqual(t, Problem{"a\nb.yaml", 3, Warning, "é \x1b[0m"}.String(), `a\nb.yaml:3: warning: é \x1b[0m`)
}

func TestGrantsAreReadBack(t *testing.T) {
	grants := []Grant{
		{Host: "a", Machine: "Acme \"X\"\n#1: y", Contents: "unknown", Loses: "all disks", Becomes: strings.Repeat("long text ", 30), Token: "12345678901234567890123456"},
		{Host: "gone", Token: "1e234567890123456789012345"},
	}
	data, err := GrantDocument("0123", grants)
	if err != nil {
		t.Fatal(err)
	}
	if want := "    - host: \"gone\"\n      token: \"1e234567890123456789012345\"\n"; !strings.HasSuffix(string(data), want) {
		t.Errorf("got:\n%s", data)
	}
	inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1)) + string(data)})
	grants[0].File, grants[0].Line, grants[1].File, grants[1].Line = "a.yaml", 16, "a.yaml", 22
	wantEqual(t, inv.Grants, grants)
	wantProblems(t, inv, "a.yaml:22: warning*not a declared host")

	if _, err := GrantDocument("g", []Grant{{Host: "a"}}); err == nil {
		t.Error("a grant without a token was written")
	}
	inv = load(t, files{"g.yaml": doc(APIVersion, "Grant", "g", "hosts:", "- {host: a, token: t}", "- {host: b}")})
	wantProblems(t, inv, "g.yaml:8: error*needs a host and a token")
	wantEqual(t, inv.Grants, nil)
}

func TestExampleFleet(t *testing.T) {
	inv, err := Load(os.DirFS("../examples/fleet"))
	if err != nil {
		t.Fatal(err)
	}
	wantProblems(t, inv)
	var got []string
	for _, h := range inv.Hosts {
		got = append(got, fmt.Sprint(h.Name, " ", h.Spec.State, " ", h.Spec.Expect.MemoryGiB))
		if !netip.MustParsePrefix("10.20.0.0/16").Contains(netip.MustParseAddr(h.Address.Host)) {
			t.Errorf("%s is outside the example's BMC network", h.Name)
		}
	}
	wantEqual(t, got, []string{"r1-01 active 256", "r1-02 active 512", "r1-03 available 0", "r2-01 active 0", "r2-02 active 0", "r2-03 active 256"})
}

func FuzzLoad(f *testing.F) {
	f.Add(profileDoc("p", diskImage, "ironic: {properties: {a: {b: 1}}}") + hostDoc("a", "profile: p", bmcAt(1), "hold: {reason: r, until: 2030-01-01}"))
	f.Add(annotated(pausedAnnotation + ": '', metalsync.io/state: retired")["h.yaml"] + doc(metal3Version, kindSettings, "a, namespace: ns", "settings: {a: b}"))
	f.Add(doc(APIVersion, "Grant", "g", "hosts: [{host: a, token: t}]"))
	f.Add(`{"kind": "BareMetalHostList", "items": [{"metadata": {"name": "a"}, "spec": {"raid": {"softwareRAIDVolumes": [{}]}}}]}`)
	f.Add("kind: Secret\nmetadata: &m {name: a}\ndata: {<<: *m}")
	f.Fuzz(func(t *testing.T, content string) {
		for _, tree := range []files{{"a.yaml": "\n" + content}, {"a.yaml": "\n" + content, "kustomization.yaml": "resources: [a.yaml]"}} {
			inv := load(t, tree)
			for _, p := range inv.Problems {
				if p.Line < 1 || tree[p.File] == "" || p.Message == "" {
					t.Errorf("problem without a place or cause: %#v", p)
				}
			}
			for _, h := range inv.Hosts {
				if len(h.Errors) > 0 && !inv.HasErrors() || h.Spec.State == "" {
					t.Errorf("inconsistent host: %+v", h)
				}
			}
		}
	})
}
