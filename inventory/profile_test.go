package inventory

import (
	"fmt"
	"testing"
)

func TestProfilesMergeDeeplyAndTheHostWins(t *testing.T) {
	inv := load(t, files{
		"p.yaml": profileDoc("base", "bmc: {credentialsName: c, disableCertificateVerification: true}", "online: true",
			"bios: {A: base, B: base}", "ironic: {traits: [CUSTOM_A], properties: {x: {a: 1, b: 1}}}") +
			profileDoc("worker", "profile: base", diskImage, "bios: {B: worker, C: worker}", "userData: {name: u}"),
		"h.yaml": hostDoc("a", "profile: worker", "bmc: {address: 192.0.2.1, disableCertificateVerification: false}", "online: false",
			"image: {url: 'http://mirror/a.img'}", "bios: {C: a}", "userData:",
			"ironic: {traits: [CUSTOM_B], properties: {x: {b: 2}}, interfaces: {bios: fake}}") +
			hostDoc("b", "profile: worker", bmcAt(2)) +
			hostDoc("spare", "profile: worker", bmcAt(3), "image: {}", "bios: {}", "userData: {}"),
	})
	wantProblems(t, inv)
	wantEqual(t, inv.Hosts[0].Spec, Spec{
		Profile: "worker", BMC: BMC{Address: "192.0.2.1", CredentialsName: "c"}, Online: new(false),
		Image: &Image{URL: "http://mirror/a.img", Checksum: digest}, UserData: &SecretRef{Name: "u"},
		BIOS: map[string]string{"A": "base", "B": "worker", "C": "a"},
		Ironic: NodeSettings{
			Traits: []string{"CUSTOM_B"}, Interfaces: map[string]string{"bios": "fake"},
			Properties: map[string]any{"x": map[string]any{"a": 1, "b": 2}},
		},
		State: Active, InspectionMode: InspectAgent, AutomatedCleaningMode: CleanMetadata, Reimage: ReimageRoot,
	})
	b, spare := inv.Hosts[1].Spec, inv.Hosts[2].Spec
	wantEqual(t, []any{b.Image.URL, b.BIOS["C"], *b.Online}, []any{"http://example.com/a.img", "worker", true})
	wantEqual(t, []any{spare.State, spare.Image == nil, spare.UserData == nil, len(spare.BIOS)}, []any{Available, true, true, 0})
}

func TestBrokenProfileBlocksOnlyItsHosts(t *testing.T) {
	hosts := hostDoc("a", "profile: worker", bmcAt(1)) + hostDoc("b", "profile: worker", bmcAt(2)) + hostDoc("c", bmcAt(3))
	var deep string
	for i := range maxProfileDepth {
		deep += profileDoc(fmt.Sprint("p", i), fmt.Sprint("profile: p", i+1))
	}
	for name, c := range map[string]struct {
		profiles string
		problems []string
	}{
		"misspelt":  {profileDoc("wroker"), []string{`h.yaml:6: error*did you mean "wroker"`, "h.yaml:13: error"}},
		"unparsed":  {profileDoc("worker", "a: ["), []string{"h.yaml:6: error*may be in p.yaml", "h.yaml:13", "p.yaml:6: error"}},
		"bad field": {profileDoc("worker", "onlin: true"), []string{`p.yaml:6: error: Profile "worker"`}},
		"bad value": {profileDoc("worker", "image:", "  url: nowhere"), []string{"p.yaml:7: error*image.url"}},
		"parent":    {profileDoc("worker", "profile: gone"), []string{`p.yaml:6: error*no Profile "gone"`}},
		"twice":     {profileDoc("worker") + profileDoc("worker"), []string{"p.yaml:4: error*duplicate", "p.yaml:10: error*duplicate"}},
		"cycle": {profileDoc("worker", "profile: x") + profileDoc("x", "profile: worker"),
			[]string{`p.yaml:6: error*"x" -> "worker" -> "x"`, `p.yaml:12: error*cycle`}},
		"deep": {profileDoc("worker", "profile: p0") + deep + profileDoc("p32"), []string{"nested more than 32", "nested more than 32"}},
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, files{"h.yaml": hosts, "p.yaml": c.profiles})
			wantHosts(t, inv, "a! b! c")
			wantProblems(t, inv, c.problems...)
		})
	}
}

func TestAKeyWithNoValueSetsNothing(t *testing.T) {
	inv := load(t, files{
		"p.yaml": profileDoc("p", "bios: {A: base, B: base}", "ironic: {properties: {x: 1}}"),
		"h.yaml": hostDoc("a", "profile: p", bmcAt(1), "bios: {A: , B: '', C: null}", "ironic: {properties: {x: ~}}") +
			metal3Doc("b", bmcAt(2)) + doc(metal3Version, kindSettings, "b", "settings: {A: , B: b}"),
	})
	wantProblems(t, inv)
	wantEqual(t, inv.Hosts[0].Spec.BIOS, map[string]string{"A": "base", "B": ""})
	wantEqual(t, inv.Hosts[0].Spec.Ironic.Properties, map[string]any{"x": 1})
	wantEqual(t, inv.Hosts[1].Spec.BIOS, map[string]string{"B": "b"})
}
