package inventory

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

// templateDoc puts the first line of the text on line 7.
func templateDoc(name string, lines ...string) string {
	return doc(APIVersion, "Template", name, "text: |\n    "+strings.Join(lines, "\n    "))
}

func rendered(t *testing.T, host *Host, field string) string {
	t.Helper()
	if host.Rendering(field) == nil {
		return "none"
	}
	text, err := host.Render(host.Rendering(field), nil)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestTemplatesAndVarsComeThroughProfiles(t *testing.T) {
	inv := load(t, files{
		"t.yaml": templateDoc("t", "#cloud-config", `a: [{{ .Name }}, {{ .Vars.zone }}, {{ .Vars.role }}, {{ secret "s" "k" }}]`),
		"p.yaml": profileDoc("templated", diskImage, "userData: {template: t}", "vars: {zone: z, role: worker}") + profileDoc("named", "userData: {name: s, namespace: n}"),
		"h.yaml": hostDoc("a", bmcAt(1), "profile: templated", "vars: {zone: 0123}") +
			hostDoc("b", bmcAt(2), "profile: templated", "userData: {name: own}") +
			hostDoc("c", bmcAt(3), "profile: named", "userData: {template: t}", "vars: {zone: no, role: 1.10}") +
			hostDoc("d", bmcAt(4), "profile: templated", "userData: {}") +
			hostDoc("e", bmcAt(5), "profile: templated", "vars: {}", "state: retired"),
	})
	wantProblems(t, inv)
	for i, want := range []string{`#cloud-config
a: [a, "0123", worker, "[secret s/k]"]
`, "none", `#cloud-config
a: [c, "no", "1.10", "[secret s/k]"]
`, "none", "none"} {
		wantEqual(t, rendered(t, &inv.Hosts[i], "userData"), want)
	}
	wantEqual(t, inv.Hosts[0].Renderings[0].Secrets, []SecretKey{{"s", "k"}})
	wantEqual(t, *inv.Hosts[1].Spec.UserData, SecretRef{Name: "own"})
	wantEqual(t, *inv.Hosts[2].Spec.UserData, SecretRef{Template: "t"})
}

func TestAFaultyTemplateBlocksOnlyItsHosts(t *testing.T) {
	hosts := hostDoc("a", bmcAt(1), "userData: {template: t}", "vars: {zone: z}") + hostDoc("b", bmcAt(2), "userData: {template: t}") + hostDoc("c", bmcAt(3), "rescue: {credentialsName: r}")
	for _, c := range []struct {
		template, hosts string
		problems        []string
	}{
		{templateDoc("t", "#cloud-config", "a: {{ .Vars.zone }}"), "a b! c", []string{`h.yaml:10: error: Host "b": spec.userData: Template "t" at t.yaml:8: .Vars.zone: there is no "zone"`}},
		{templateDoc("t", "#cloud-config", "a: b", "c: {{ end }}"), "a! b! c", []string{`t.yaml:9: error: Template "t": spec.text: unexpected {{end}}`}},
		{templateDoc("t", "#cloud-config", "a: {{ .Name }}", "a: b"), "a! b! c", []string{`t.yaml:9: error: Template "t"*does not parse*twice`}},
		{templateDoc("t", "{{ range 99999999 }}{{ end }}"), "a! b! c", []string{`t.yaml:7: error*steps`}},
		{templateDoc("t", `{{ secret "c" "password" }}`), "a! b! c", []string{`t.yaml:7: error*"c" is a BMC's login`}},
		{templateDoc("t", `{{ secret "r" "password" }}`), "a! b! c", []string{`t.yaml:7: error*"r"*rescue login`}},
		{templateDoc("t", "ENC[AES256_GCM,data:x]"), "a! b! c", []string{`t.yaml:7: error*encrypted`}},
		{doc(APIVersion, "Template", "t", "txt: a"), "a! b! c", []string{`t.yaml:6: error*did you mean "text"`}},
		{doc(APIVersion, "Template", "t", "text: ''"), "a! b! c", []string{`t.yaml:6: error*is required`}},
		{doc("v1", "Template", "t", "text: a"), "a! b! c", []string{`t.yaml:2: error*apiVersion`}},
		{templateDoc("t", "a") + templateDoc("t", "b"), "a! b! c", []string{"t.yaml:4*duplicate", "t.yaml:11*duplicate"}},
		{templateDoc("other", "a"), "a! b! c", []string{`h.yaml:7: error*there is no Template "t"`, `h.yaml:15: error`}},
	} {
		inv := load(t, files{"t.yaml": c.template, "h.yaml": hosts})
		wantProblems(t, inv, c.problems...)
		wantHosts(t, inv, c.hosts)
	}
}

func TestFieldsAroundATemplate(t *testing.T) {
	for spec, want := range map[string]string{
		"userData: {template: t, name: s}":      "h.yaml:7: error*not both",
		"userData: {template: t, namespace: n}": "h.yaml:7: error*cannot go with a template",
		"metaData: {template: t}":               "t.yaml:7: error*as metaData*key: value",
		"vars: {a: [b]}":                        "h.yaml:7: error*expected a single value",
		"vars: {a: '${ZONE}'}":                  "h.yaml:7: error*placeholder",
		"vars: {a: '{{ .Name }}'}":              "h.yaml:7: warning*used as it is",
	} {
		wantProblems(t, load(t, files{"t.yaml": templateDoc("t", "- a"), "h.yaml": hostDoc("a", bmcAt(1), spec)}), want)
	}
}

func TestOtherProgramsTemplatesArePassedOver(t *testing.T) {
	wantProblems(t, load(t, files{"a.yaml": "apiVersion: v1\nkind: Template\nmetadata: {name: a}\nobjects: []\n" + doc("tinkerbell.org/v1alpha1", "Template", "b", "data: x")}))
}

func TestATemplateSeesTheNetwork(t *testing.T) {
	host := hostDoc("a", bmcAt(1), "userData: {template: t}", "vars: {Empty: ''}",
		`network: {ethernets: {eth0: {macAddress: "00-00-5E-00-53-01"}}, vlans: {prod: {link: eth0, id: 100, addresses: [192.0.2.11/24]}}}`)
	with := func(line string) *Inventory {
		return load(t, files{"t.yaml": templateDoc("t", line), "h.yaml": host})
	}
	inv := with("a: [{{ with .Network.VLANs.prod }}{{ .IP }}, {{ .ID }}{{ if .Gateway }}, {{ .Gateway }}{{ end }}{{ end }}, {{ .Network.Ethernets.eth0.MACAddress }}, {{ .Vars.Empty }}]")
	wantProblems(t, inv)
	wantEqual(t, rendered(t, &inv.Hosts[0], "userData"), `a: [192.0.2.11, 100, "00:00:5e:00:53:01", ""]`+"\n")
	wantProblems(t, with("a: {{ .Network.VLANs.prod.Gateway | quote }}"), "t.yaml:7: a field of the network is not set")
	wantProblems(t, with("a: {{ range $v := .Network.VLANs }}{{ $v.MTU }}{{ end }}"), "is not set")
	wantProblems(t, with("a: {{ .Network.VLANs.test.IP }}"), `there is no "test"`)
}

// lateFiles is given up on from the start, if it has an error.
type lateFiles struct {
	fs.FS
	err error
}

func (lateFiles) Hash(name string) (string, bool) { return name, true }
func (f lateFiles) GivenUp() error                { return f.err }

func TestALoadThatIsGivenUpOnLeavesNoHostWithoutItsDrive(t *testing.T) {
	var l Loader
	fsys := files{"t.yaml": templateDoc("t", "a: b"), "h.yaml": hostDoc("a", bmcAt(1), "userData: {template: t}")}.fs()
	late := errors.New("too late")
	if inv, err := l.Load(lateFiles{fsys, late}); inv != nil || !errors.Is(err, late) {
		t.Fatalf("got %v, %v", inv, err)
	}
	inv, err := l.Load(lateFiles{fsys, nil})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, rendered(t, &inv.Hosts[0], "userData"), "a: b\n")
}

func TestWhatATemplateMayDoWithTheNetwork(t *testing.T) {
	const network = `network: {ethernets: {` + nic0 + `, eth1: {macAddress: "00:00:5e:00:53:02", addresses: [192.0.2.11/24]}}}`
	const nic, unset = ".Network.Ethernets.eth1", "error*a field of the network is not set"
	for text, want := range map[string]string{
		"{{ range $name, $_ := .Network.NICs }}{{ $name }}{{ end }}":                        "eth0eth1",
		"{{ printf `%s-%s` .Name " + nic + ".IP | upper }}":                                 "A-192.0.2.11",
		"{{ (index .Network.Ethernets `eth1`).IP }}":                                        "192.0.2.11",
		"{{ upper (or " + nic + ".Gateway `none`) }}":                                       "NONE",
		"{{ .Network.NICWith " + nic + ".MACAddress }}":                                     "eth1",
		strings.Repeat("{{ range $.Network.Links }}", 16) + strings.Repeat("{{ end }}", 16): "error*more than 20000 steps",
		"{{ " + nic + ".Gateway | quote }}":                                                 unset,
		"{{ quote " + nic + ".Gateway }}":                                                   unset,
		"{{ upper (printf `%d` " + nic + ".MTU) }}":                                         unset,
		"{{ (index .Network.Ethernets `eth1`).Gateway }}":                                   unset,
		"{{ int " + nic + ".IP }}":                                                          "error*: int " + nic + ".IP: the value is not a whole number",
		"{{ .Network.vlans }}":                                                              "error*no field vlans; the network's fields have Go's names",
		"{{ " + nic + ".addresses }}":                                                       "error*no field addresses; the network's fields have Go's names",
		"{{ .Name | default `a` }}":                                                         "error*test it with hasKey",
		"{{ .Name | nindent 2 }}":                                                           "error*the rest is indented alike",
	} {
		t.Run(want, func(t *testing.T) {
			inv := load(t, files{"t.yaml": templateDoc("t", "#cloud-config", "a: "+text), "h.yaml": hostDoc("a", bmcAt(1), "userData: {template: t}", network)})
			if strings.HasPrefix(want, "error") {
				wantProblems(t, inv, "*"+want)
				return
			}
			wantProblems(t, inv)
			wantEqual(t, rendered(t, &inv.Hosts[0], "userData"), "#cloud-config\na: "+want+"\n")
		})
	}
}
