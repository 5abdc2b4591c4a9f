package inventory

import (
	"errors"
	"reflect"
	"testing"
	"testing/fstest"
)

func TestOnlyAHostThatChangesGetsANewAddress(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: data}\nstringData: {userData: '{{ name }}'}\n"
	const nic = `network: {ethernets: {eth0: {macAddress: "00:00:5e:00:53:01", dhcp4: true}}}`
	var main Loader
	g := &gitLike{MapFS: files{
		"a.yaml": hostDoc("a", "profile: p", bmcAt(1)), "b.yaml": hostDoc("b", bmcAt(2), diskImage, "userData: {name: data}"),
		"c.yaml": hostDoc("c", bmcAt(3)), "p.yaml": profileDoc("p", diskImage),
	}.fs()}
	last := g.load(t, &main, "a.yaml", "b.yaml", "c.yaml", "p.yaml")
	for _, edit := range []struct {
		file, text string
		moved      []string
	}{
		{"c.yaml", hostDoc("c", bmcAt(3), "online: false"), []string{"c"}},
		{"c.yaml", hostDoc("c", bmcAt(3), "online: false") + "# a comment\n", nil},
		{"p.yaml", profileDoc("p", diskImage, "bios: {A: a}"), []string{"a"}},
		{"s.yaml", secret, nil},
		{"d.yaml", hostDoc("d", bmcAt(1)), []string{"a", "d"}},
		{"d.yaml", hostDoc("d", bmcAt(4)), []string{"a", "d"}},
		{"d.yaml", hostDoc("d", bmcAt(2)), []string{"b", "d"}},
		{"d.yaml", hostDoc("d", bmcAt(2), "online: false"), []string{"b", "d"}},
		{"d.yaml", hostDoc("d", bmcAt(4), nic), []string{"b", "d"}},
		{"c.yaml", hostDoc("c", bmcAt(3), nic), []string{"c", "d"}},
		{"c.yaml", hostDoc("c", bmcAt(3)), []string{"c", "d"}},
		{"p.yaml", profileDoc("q"), []string{"a"}},
	} {
		g.MapFS[edit.file] = &fstest.MapFile{Data: []byte(edit.text)}
		fresh, _ := Load(g.MapFS)
		// A branch comes first, and must leave the main loader as it is.
		for _, loader := range []*Loader{{Base: &main}, &main} {
			inv := g.load(t, loader, edit.file)
			wantEqual(t, inv, fresh)
			var moved []string
			for i, host := range inv.Stable {
				wantEqual(t, *host, inv.Hosts[i])
				if i >= len(last.Stable) || host != last.Stable[i] {
					moved = append(moved, host.Name)
				}
			}
			wantEqual(t, moved, edit.moved)
			if loader == &main {
				last = inv
			}
		}
	}
}

func TestOnlyStableGivesTheSameHosts(t *testing.T) {
	twins := fstest.MapFS{}
	for _, name := range []string{"a", "b"} {
		twins[name+".yaml"] = &fstest.MapFile{Data: []byte("apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: " + name + "}\nspec: {bootMACAddress: '52:54:00:00:00:01'}\n")}
	}
	whole, wholeErr := Load(twins)
	lean, leanErr := (&Loader{OnlyStable: true}).Load(twins)
	if err := errors.Join(wholeErr, leanErr); err != nil {
		t.Fatal(err)
	}
	whole.Stable = nil
	if lean.Hosts != nil || len(lean.All()) != 2 || !reflect.DeepEqual(lean.All(), whole.All()) {
		t.Errorf("it gives %+v and %+v, want only %+v", lean.Hosts, lean.All(), whole.Hosts)
	}
}
