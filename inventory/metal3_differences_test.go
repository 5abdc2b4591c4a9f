package inventory

import (
	"strings"
	"testing"
)

const bySerial = "rootDeviceHints: {serialNumber: S}"

func plainSecret(name, data string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData: " + data + "\n"
}

func TestEachDifferenceFromMetal3IsAWarningOnTheHostsThatItTouches(t *testing.T) {
	const claimed = `a, namespace: n, annotations: {metalsync.io/take-over: "true"`
	const disk = diskImage + "|" + bySerial
	companion := func(kind, spec string) string { return doc(metal3Version, kind, "a, namespace: n", spec) }
	settings, updates := companion(kindSettings, "settings: {A: b}"), companion(kindComponents, "updates: [{component: bios, url: 'http://a/b'}]")
	for name, c := range map[string]struct{ metadata, spec, beside, want string }{
		"no hints":               {spec: diskImage, want: "rootDeviceHints*/dev/sda"},
		"no hints, custom":       {spec: "customDeploy: {method: m}", want: "rootDeviceHints*/dev/sda"},
		"hints":                  {spec: disk},
		"the empty profile":      {spec: diskImage + "|hardwareProfile: empty"},
		"a root volume":          {spec: diskImage + "|raid: {softwareRAIDVolumes: [{level: '1', rootVolume: true}]}"},
		"a live ISO":             {metadata: claimed + "}", spec: liveImage},
		"cleaning":               {metadata: claimed + "}", spec: disk, want: "automatedCleaningMode*keeps the data disks"},
		"cleaning, chosen":       {metadata: claimed + ", metalsync.io/reimage: root}", spec: disk},
		"no cleaning":            {metadata: claimed + "}", spec: disk + "|automatedCleaningMode: disabled"},
		"both lists":             {spec: "raid: {hardwareRAIDVolumes: [], softwareRAIDVolumes: []}", want: "hardwareRAIDVolumes*Metal3 ignores"},
		"Kubernetes' empty list": {spec: "raid: {hardwareRAIDVolumes: null, softwareRAIDVolumes: []}"},
		"detached":               {metadata: claimed + ", " + detachedAnnotation + ": ''}", want: "hold*takes nothing over"},
		"settings":               {metadata: claimed + "}", beside: settings},
		"settings on reboot":     {beside: settings + companion(kindUpdatePolicy, "firmwareSettings: onReboot"), want: "bios*metalsync.io/reboot"},
		"firmware":               {metadata: claimed + "}", beside: updates, want: "firmwareVersions*counts as flashed"},
		"another namespace":      {spec: disk + "|userData: {name: u, namespace: other}", want: "userData.namespace*own namespace"},
		"its own namespace":      {spec: disk + "|userData: {name: u, namespace: n}"},
		"no namespace":           {metadata: "a", spec: disk + "|userData: {name: u}", beside: plainSecret("u", "{userData: metal3-namespace}"), want: "userData*no namespace"},
		"nmstate":                {spec: "preprovisioningNetworkDataName: s", beside: plainSecret("s", "{nmstate: x}"), want: `preprovisioningNetworkDataName*"nmstate" is not acted on`},
		"a mistyped key":         {spec: disk + "|networkData: {name: s}", beside: plainSecret("s", "{networkdata: x}"), want: `networkData*"networkdata" is not acted on`},
		"YAML 1.1's booleans":    {spec: disk + "|preprovisioningNetworkDataName: s", beside: plainSecret("s", "{networkData: 'links: [{accept-ra: no}]'}"), want: "preprovisioningNetworkDataName*stays text"},
		"YAML 1.1's numbers":     {spec: disk + "|metaData: {name: s}", beside: plainSecret("s", "{value: 'rack: 017'}"), want: "metaData*stays text"},
		"the same in both":       {spec: disk + "|metaData: {name: s}", beside: plainSecret("s", `{value: '{note: there is no 017, mtu: 9000, rack: "017"}'}`)},
	} {
		t.Run(name, func(t *testing.T) {
			if c.metadata == "" {
				c.metadata = "a, namespace: n"
			}
			inv := load(t, files{"h.yaml": metal3Doc(c.metadata, strings.Split(bmcAt(1)+"|"+c.spec, "|")...) + c.beside})
			if c.want == "" {
				wantProblems(t, inv)
			} else {
				wantProblems(t, inv, "warning*"+c.want)
			}
		})
	}
}

func TestWhatABareMetalHostMeansBeyondItsSpec(t *testing.T) {
	const uid = "0b5e0000-0000-4000-8000-000000000001"
	inv := load(t, files{"h.yaml": metal3Doc("a, uid: "+uid, bmcAt(1)) +
		doc(metal3Version, kindSettings, "a", "settings: {A: b}") +
		doc(metal3Version, kindComponents, "a", "updates: [{component: bios, url: 'http://a/b'}]") +
		doc(metal3Version, kindUpdatePolicy, "a", "firmwareUpdates: onReboot") +
		metal3Doc("b, annotations: {metalsync.io/state: available, metalsync.io/deploy-interface: bootc}",
			"bmc: {address: 'libvirt://192.0.2.2', credentialsName: c}", "bootMACAddress: 00:00:5e:00:53:01", "bios: {A: b}") +
		hostDoc("c", bmcAt(3)),
	})
	wantHosts(t, inv, "a b c")
	wantEqual(t, inv.Hosts[0].Metal3, &Metal3{UID: uid, Spare: true, DefaultRoot: "/dev/sda", BIOS: OnPreparing, Firmware: OnReboot})
	wantEqual(t, inv.Hosts[1].Metal3, &Metal3{DefaultRoot: "/dev/vda"})
	wantEqual(t, inv.Hosts[1].Spec.Ironic.Interfaces, map[string]string{"deploy": "bootc"})
	wantEqual(t, inv.Hosts[2].Metal3, nil)

	inv = load(t, files{"h.yaml": metal3Doc("a", bmcAt(1)) + doc(metal3Version, kindUpdatePolicy, "a", "firmwareSettings: onRebot")})
	wantProblems(t, inv, `h.yaml:12: error*did you mean "onReboot"`)
}

func TestEveryAddressThatMetal3TakesIsRead(t *testing.T) {
	ipmi := Address{Scheme: "ipmi", Host: "192.0.2.1", Port: 623}
	redfish := Address{Scheme: "redfish", Origin: "https://bmc", Host: "bmc", Port: 443, System: "/redfish/v1/Systems/1"}
	for text, want := range map[string]struct {
		Address
		warning string
	}{
		"ipmi:192.0.2.1":                               {Address: ipmi},
		"ipmi:[2001:db8::1]:6230":                      {Address: Address{Scheme: "ipmi", Host: "2001:db8::1", Port: 6230}},
		"ipmi:6230":                                    {Address: Address{Scheme: "ipmi", Host: "ipmi", Port: 6230}},
		"ipmi://192.0.2.1/":                            {Address: ipmi},
		"ipmi://192.0.2.1/x/y":                         {ipmi, "the path of an IPMI address"},
		"192.0.2.1?a=b":                                {ipmi, "a query"},
		"ipmi://a?privilegelevel=USER":                 {Address: Address{Scheme: "ipmi", Host: "a", Port: 623, Privilege: "USER"}},
		"ipmi://a/?a=b&privilegelevel=USER":            {Address{Scheme: "ipmi", Host: "a", Port: 623, Privilege: "USER"}, "a query"},
		"redfish:bmc/redfish/v1/Systems/1":             {Address: redfish},
		"redfish://bmc/redfish/v1/Systems/1?x=hunter2": {redfish, "a query"},
	} {
		inv := load(t, files{"h.yaml": metal3Doc("a", "bmc: {address: '"+text+"', credentialsName: c}")})
		wantEqual(t, inv.Hosts[0].Address, want.Address)
		if want.warning == "" {
			wantProblems(t, inv)
		} else {
			wantProblems(t, inv, "6: warning*"+want.warning+" is not acted on")
		}
		if strings.Contains(inv.Hosts[0].Spec.BMC.Address, "hunter2") {
			t.Errorf("%s is kept whole", text)
		}
	}
}
