package inventory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestOneProblemInASpec(t *testing.T) {
	const bmc = "bmc: {address: 'redfish://192.0.2.1', credentialsName: c}"
	// Each spec starts on line 6, and | ends a line.
	for spec, want := range map[string]string{
		bmc + "|onlin: true":                                            `7: error*did you mean "online"`,
		bmc + "|state: retierd":                                         `7: error*spec.state*did you mean "retired"`,
		bmc + "|online: maybe":                                          "7: error*true or false",
		bmc + "|online: true|online: false":                             "8: error*twice",
		bmc + "|url: x":                                                 `7: error*under "image"`,
		"bmc: {addrezs: x}":                                             `6: error*did you mean "address"`,
		"online: true":                                                  "2: error*spec.bmc.address: is required",
		"bmc: {address: 192.0.2.1}":                                     "6: warning*credentialsName",
		"bmc:|  address: redfsh://a":                                    `7: error*did you mean "redfish"`,
		"bmc: {address: a, credentialsName: ../etc}":                    "6: error*not a path",
		"bmc: {address: 'libvirt://a', credentialsName: c}":             "2: error*bootMACAddress: is required",
		bmc + "|inspectionMode: disabled":                               "2: warning*no port",
		bmc + "|bootMACAddress: 52:54:00":                               "7: error*12 hexadecimal",
		bmc + "|expect:|  uuid: abc":                                    "8: error*expected a UUID",
		bmc + "|expect: {cpus: -1}":                                     "7: error*negative",
		bmc + "|state: active":                                          "7: error*needs an image",
		bmc + "|state: abandoned":                                       "7: error*needs a reason",
		bmc + "|state: available|externallyProvisioned: true":           "7: error*cannot go with",
		bmc + "|hold: {owner: x}":                                       "7: error*spec.hold: needs a reason",
		bmc + "|hold: {}":                                               "7: error*spec.hold: needs a reason",
		bmc + "|hold: {reason: }":                                       "7: error*spec.hold: needs a reason",
		bmc + "|online: false|disablePowerOff: true":                    "7: error*disablePowerOff",
		bmc + "|reimage: full|automatedCleaningMode: disabled":          "7: warning*cleans every disk",
		bmc + "|architecture: arm64":                                    `7: warning*"aarch64"`,
		ipmiBMC + "|inspectionMode: fast":                               "7: error*Redfish",
		ipmiBMC + "|bootMode: UEFISecureBoot":                           "7: error*IPMI",
		ipmiBMC + "|bios: {a: b}":                                       "7: warning*IPMI",
		bmc + "|image: {format: raw}":                                   "7: error*needs a url",
		bmc + "|image: {url: a.img, checksum: " + digest + "}":          "7: error*expected a URL",
		bmc + "|image: {url: 'htps://a/b', format: live-iso}":           "7: error*did you mean",
		bmc + "|image: {url: 'http://a/b'}":                             "7: error*needs a checksum",
		bmc + "|image: {url: 'http://a/b.iso'}":                         "7: error*format: live-iso",
		bmc + "|image: {url: 'http://a/b', checksum: abc}":              "7: error*hexadecimal digits",
		bmc + "|image: {url: 'oci://a/b', checksum: 'http://a/c'}":      "7: error*takes no checksum",
		bmc + "|image: {url: 'http://a/b'}|externallyProvisioned: true": "7: warning*can be adopted",
		bmc + "|image: {url: 'http://a/b', checksumType: md5, checksum: " + digest + "}":               "7: error*length of sha256",
		bmc + "|image: {url: 'http://a/b', format: live-iso, checksum: " + digest + "}":                "7: warning*image.checksum*live ISO",
		bmc + "|image: {url: 'http://a/b', format: live-iso, ociAuthSecretName: s}":                    "7: warning*ociAuthSecretName",
		bmc + "|" + liveImage + "|userData: {name: u}":                                                 "8: warning*userData*live ISO",
		bmc + "|" + liveImage + "|rootDeviceHints: {wwn: u}":                                           "8: warning*rootDeviceHints*live ISO",
		bmc + "|" + liveImage + "|customDeploy: {method: m}":                                           "8: error*live ISO",
		bmc + "|userData: {namespace: n}":                                                              "7: error*name of a secret",
		bmc + "|rootDeviceHints: {deviceName: sda}":                                                    "7: error*/dev/NAME",
		bmc + "|rootDeviceHints: {deviceName: /dev/disk/by-id/x}":                                      "7: error*wwn",
		bmc + "|deploySteps: [{interface: deploy}]":                                                    "7: error*needs an interface and a step",
		bmc + "|raid: {hardwareRAIDVolumes: [{level: 1}], softwareRAIDVolumes: [{level: 1}]}":          "7: error*not both",
		bmc + "|raid: {hardwareRAIDVolumes: [{level: 10}]}":                                            "7: error*1+0",
		bmc + "|raid: {hardwareRAIDVolumes: [{name: a}]}":                                              "7: error*needs a level",
		bmc + "|raid: {hardwareRAIDVolumes: [{level: 5, numberOfPhysicalDisks: 2}]}":                   "7: error*at least 3",
		bmc + "|raid: {hardwareRAIDVolumes: [{level: 0, physicalDisks: [a]}]}":                         "7: error*needs a controller",
		bmc + "|raid: {softwareRAIDVolumes: [{level: 0}]}":                                             "7: error*must be level 1",
		bmc + "|raid: {softwareRAIDVolumes: [{level: 1}, {level: 0}, {level: 0}]}":                     "7: error*at most two",
		bmc + "|raid: {softwareRAIDVolumes: [{level: 1, rootVolume: true}]}|rootDeviceHints: {wwn: a}": "7: error*rootVolume",
		bmc + "|firmwareVersions: [{component: BIOS, version: 1}]":                                     `7: error*did you mean "bios"`,
		bmc + "|firmwareVersions: [{component: bmc}]":                                                  "7: error*needs a version",
		bmc + "|firmwareVersions: [{component: bmc, version: 1}, {component: bmc, version: 2}]":        "7: error*listed twice",
		bmc + "|ironic: {interfaces: {boot_interface: pxe}}":                                           `7: error*did you mean "boot"`,
		bmc + "|ironic: {traits: [gpu]}":                                                               "7: error*CUSTOM_GPU",
		bmc + "|ironic: {traits: [HW_CPU_X86_AVX, GPU]}":                                               "7: error*starts with CUSTOM_",
		bmc + "|ironic: {shard: " + strings.Repeat("x", 256) + "}":                                     "7: error*at most 255",
		bmc + "|ironic: {conductorGroup: a b}":                                                         "7: error*conductorGroup",
		bmc + "|taints: [{key: a}]":                                                                    "7: warning*spec.taints: not acted on",
	} {
		t.Run(strings.TrimPrefix(spec, bmc), func(t *testing.T) {
			inv := load(t, files{"h.yaml": hostDoc("a", strings.Split(spec, "|")...)})
			wantProblems(t, inv, "h.yaml:"+want)
			isError := strings.Contains(want, ": error")
			wantEqual(t, inv.HasErrors(), isError)
			wantEqual(t, len(inv.Hosts[0].Errors) > 0, isError)
		})
	}
}

func TestDefaults(t *testing.T) {
	for _, c := range []struct {
		doc        string
		state      State
		inspection InspectionMode
	}{
		{hostDoc("a", bmcAt(1)), Available, InspectFast},
		{hostDoc("a", ipmiBMC), Available, InspectAgent},
		{metal3Doc("a", bmcAt(1), "image: {url: ''}"), Available, InspectAgent},
		{hostDoc("a", bmcAt(1), diskImage), Active, InspectFast},
		{hostDoc("a", bmcAt(1), diskImage, "externallyProvisioned: true"), Active, InspectFast},
		{hostDoc("a", bmcAt(1), "image: {url: 'oci://example.com/os@sha256:"+digest+"'}"), Active, InspectFast},
		{hostDoc("a", bmcAt(1), "customDeploy: {method: m}"), Active, InspectFast},
		{hostDoc("a", bmcAt(1), diskImage, "state: Retired"), Retired, InspectFast},
		{hostDoc("a", "state: abandoned", "reason: burnt"), Abandoned, InspectAgent},
		{hostDoc("a", "ironic: {driver: fake-hardware}"), Available, InspectAgent},
	} {
		inv := load(t, files{"h.yaml": c.doc})
		wantProblems(t, inv)
		s := inv.Hosts[0].Spec
		wantEqual(t, Spec{
			State: s.State, InspectionMode: s.InspectionMode, AutomatedCleaningMode: s.AutomatedCleaningMode, Reimage: s.Reimage,
			BootMode: s.BootMode, Online: s.Online, Architecture: s.Architecture, RootDeviceHints: s.RootDeviceHints,
		}, Spec{State: c.state, InspectionMode: c.inspection, AutomatedCleaningMode: CleanMetadata, Reimage: ReimageRoot})
	}
}

func TestValuesAreNormalisedAndTextStaysAsTyped(t *testing.T) {
	inv := load(t, files{"h.yaml": hostDoc("0123", bmcAt(1), "bootMACAddress: 0011223344E5", "retry: 1e5", "online: 'True'",
		"image: {url: 'http://a/b', checksum: 'SHA256:"+strings.ToUpper(digest)+"'}", "bios: {Turbo: on, Ratio: 1.10}",
		"expect: {serial: 0189, uuid: 4C4C4544-0042-3510-8054-B4C04F4B4E32}", "raid: {hardwareRAIDVolumes: []}")})
	wantProblems(t, inv)
	wantHosts(t, inv, "0123")
	s := inv.Hosts[0].Spec
	wantEqual(t, []string{s.BootMACAddress, s.Retry, s.Image.Checksum}, []string{"00:11:22:33:44:e5", "1e5", digest})
	wantEqual(t, s.Expect, Expect{Serial: "0189", UUID: "4c4c4544-0042-3510-8054-b4c04f4b4e32"})
	wantEqual(t, s.BIOS, map[string]string{"Turbo": "on", "Ratio": "1.10"})
	wantEqual(t, s.RAID, &RAID{HardwareRAIDVolumes: []HardwareVolume{}})
	wantEqual(t, s.Online, new(true))
	wantEqual(t, inv.Hosts[0].Address.Origin, "https://192.0.2.1")
}

func TestNamesThatIronicRefuses(t *testing.T) {
	for name, want := range map[string]string{
		"'a b'": "only letters", `"a\nb"`: "only letters", "détail": "only letters", "detail": "reserves", "'..'": "reserves",
		"4c4c4544-0042-3510-8054-b4c04f4b4e32": "UUID", digest[:32]: "UUID", strings.Repeat("x", 256): "255",
	} {
		wantProblems(t, load(t, files{"h.yaml": hostDoc(name, bmcAt(1))}), "h.yaml:4: error*metadata.name*"+want)
	}
}

func TestSharedMachines(t *testing.T) {
	at := func(address string) string { return "bmc: {credentialsName: c, address: '" + address + "'}" }
	for name, c := range map[string]struct {
		a, b  []string
		hosts string
	}{
		"MAC":             {[]string{bmcAt(1), "bootMACAddress: aa-bb-cc-00-00-01"}, []string{bmcAt(2), "bootMACAddress: AABB.CC00.0001"}, "a! b! c"},
		"UUID":            {[]string{bmcAt(1), "expect: {uuid: " + digest[:32] + "}"}, []string{bmcAt(2), "expect: {uuid: " + digest[:32] + "}"}, "a! b! c"},
		"system":          {[]string{bmcAt(1)}, []string{at("idrac-virtualmedia+https://192.0.2.1:443/redfish/v1/Systems/1/")}, "a! b! c"},
		"unnamed system":  {[]string{bmcAt(1)}, []string{at("redfish://192.0.2.1")}, "a! b! c"},
		"two systems":     {[]string{bmcAt(1)}, []string{at("redfish://192.0.2.1/redfish/v1/Systems/2")}, "a b c"},
		"two ports":       {[]string{at("ipmi://192.0.2.1:6230")}, []string{at("ipmi://192.0.2.1:6231")}, "a b c"},
		"its predecessor": {[]string{bmcAt(1), "bootMACAddress: aabbcc000001", "state: released"}, []string{bmcAt(1), "bootMACAddress: aabbcc000001"}, "a b c"},
	} {
		t.Run(name, func(t *testing.T) {
			wantHosts(t, load(t, files{"a.yaml": hostDoc("a", c.a...), "b.yaml": hostDoc("b", c.b...), "c.yaml": hostDoc("c", bmcAt(9))}), c.hosts)
		})
	}
}

func TestDuplicateNameKeepsOneBrokenHost(t *testing.T) {
	inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1)), "b.yaml": hostDoc("a", bmcAt(2))})
	wantHosts(t, inv, "a!")
	wantProblems(t, inv, "a.yaml:4: error*duplicate name*b.yaml:2", "b.yaml:4: error*duplicate name*a.yaml:2")
}

func TestPasswordsReachNoOutput(t *testing.T) {
	const marker = "hunter2marker"
	secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: c}\n"
	for _, f := range []files{
		{"h.yaml": hostDoc("a", "bmc: {address: 'redfish://root:"+marker+"@192.0.2.1'}")},
		{"h.yaml": hostDoc("a", "bmc: {address: 192.0.2.1, password: "+marker+"}")},
		{"h.yaml": hostDoc("a", bmcAt(1), "image: {url: 'http://u:"+marker+"@a/b', checksum: 'http://u:"+marker+"@a/c'}")},
		{"h.yaml": hostDoc("a", bmcAt(1), "firmwareVersions: [{component: bmc, url: 'http://u:"+marker+"@a/b'}]")},
		{"h.yaml": secret + "data: {password: " + marker + "}"},
		{"h.yaml": secret + "stringData: {password: *" + marker + "}"},
		{"h.yaml": secret + "stringData: {password: !" + marker + " }"},
		{"h.yaml": secret + "stringData: {password: " + marker + "}\n" + hostDoc("a", bmcAt(1))},
		{"kustomization.yaml": "secretGenerator: [{name: s, literals: [" + marker + "]}]"},
		{"kustomization.yaml": "secretGenerator: [{name: s, literals: [a=" + marker + ", a=" + marker + "]}]"},
		{"kustomization.yaml": "secretGenerator: [{name: s, envs: [e]}]", "e": "a=\xff" + marker},
		{"kustomization.yaml": "patches: [{patch: 'password: " + marker + "'}]"},
		{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": "kind: Secret\nstringData: {password: " + marker + "}"},
		{"kustomization.yaml": "resources: ['https://u:" + marker + "@127.0.0.1:1/x']"},
	} {
		inv := load(t, f)
		encoded, _ := json.Marshal(inv)
		if all := fmt.Sprintf("%s %+v %#v", encoded, inv, inv); len(inv.Problems) == 0 || strings.Contains(all, marker) {
			t.Errorf("%v: want a problem without the password, got %s", f, encoded)
		}
	}
}
