package inventory

import (
	"strings"
	"testing"
)

func TestWhatIronicWouldRefuseLater(t *testing.T) {
	const sum = ", checksum: " + digest + "}"
	// Each spec starts on line 7, and | ends a line.
	for spec, want := range map[string]string{
		"image: {url: 'swift://a/b'" + sum:                                                        "7: error*cannot fetch a disk image from swift://",
		"image: {url: 'swift://a/b', format: live-iso}":                                           "7: error*cannot fetch an image from swift://",
		"image: {url: 'nfs://a/b'" + sum:                                                          "7: error*from nfs://",
		"image: {url: 'nfs://a/b', format: live-iso}":                                             "",
		"image: {url: 'file:///srv/b'" + sum:                                                      "",
		"image: {url: 'HTTP://a/b'" + sum:                                                         "",
		"image: {url: 4c4c4544-0042-3510-8054-b4c04f4b4e32}":                                      "",
		"image: {url: 'swift://a/b'" + sum + "|externallyProvisioned: true":                       "7: warning*swift://",
		"image: {url: 'swift://a/b'" + sum + "|state: retired":                                    "7: warning*swift://",
		"image: {url: 'http://a/b', checksum: 'file:///SUMS'}":                                    "7: error*only from http://",
		"image: {url: 'oci://a:5000/b/c_d.e:V1.0-rc'}":                                            "",
		"image: {url: 'oci://a/b:1@sha256:" + digest + "'}":                                       "",
		"image: {url: 'oci://a'}":                                                                 "7: error*oci://REGISTRY/NAME",
		"image: {url: 'oci://a/B'}":                                                               "7: error*lower case",
		"image: {url: 'oci://a/b@sha256:abc'}":                                                    "7: error*64 hexadecimal",
		"image: {url: 'oci://a/b:1', format: live-iso}":                                           "7: error*only by its digest",
		"image: {url: 'oci://a/b@sha256:" + digest + "', format: live-iso, ociAuthSecretName: s}": "7: warning*ociAuthSecretName*live ISO",

		"firmwareVersions: [{component: bmc, url: 'swift://a/b'}]": "",
		"firmwareVersions: [{component: bmc, url: 'oci://a/b'}]":   "7: error*cannot fetch firmware from oci://",
		"firmwareVersions: [{component: bmc, url: 'smb://a/b'}]":   "7: error*cannot fetch firmware from smb://",

		"raid: {softwareRAIDVolumes: [{level: 1}, {level: 0}]}":                    "7: error*only one can take all the space",
		"raid: {softwareRAIDVolumes: [{level: 1, sizeGibibytes: 50}, {level: 0}]}": "",

		"deploySteps: [{interface: deploy, step: deploy, priority: 90}]|" + diskImage:                    "7: error*not moved",
		"deploySteps: [{interface: deploy, step: deploy}]|" + diskImage:                                  "",
		"deploySteps: [{interface: bios, step: a}, {interface: bios, step: a}]|" + diskImage:             "7: error*given twice",
		"deploySteps: [{interface: power, step: reboot}, {interface: power, step: reboot}]|" + diskImage: "",
		"deploySteps: [{interface: deploy, step: m}]|customDeploy: {method: m}":                          "7: error*given twice",

		"ironic: {properties: {root_device: {serail: a}}}|" + diskImage:                      `7: error*did you mean "serial"`,
		"ironic: {properties: {root_device: {serail: a}}}|" + liveImage:                      `7: warning*no hint "serail"`,
		"ironic: {properties: {capabilities: 'a:b,boot_mode:UEFI'}}|" + diskImage:            "7: error*boot_mode must be bios or uefi",
		"ironic: {properties: {capabilities: 'boot_mode:UEFI'}}|bootMode: UEFI|" + diskImage: "",
		"ironic: {properties: {example.com/rack: a}}":                                        "7: warning*cannot change",

		"disablePowerOff: true|" + diskImage:                                                                    "",
		"disablePowerOff: true|" + liveImage:                                                                    "7: warning*live ISO",
		"disablePowerOff: true|ironic: {interfaces: {boot: redfish-virtual-media}}":                             "7: warning*use network boot",
		"disablePowerOff: true|ironic: {interfaces: {boot: redfish-virtual-media}}|externallyProvisioned: true": "",

		"rootDeviceHints: {deviceName: /dev/sda}|" + diskImage:                             "7: warning*deviceName*data disk*serialNumber or wwn",
		"rootDeviceHints: {hctl: '0:0:0:0'}|" + diskImage:                                  "7: warning*hctl*data disk",
		"rootDeviceHints: {deviceName: /dev/sda, serialNumber: a}|" + diskImage:            "",
		"rootDeviceHints: {deviceName: /dev/disk/by-path/pci-1}|" + diskImage:              "",
		"rootDeviceHints: {deviceName: /dev/sda}|reimage: full|" + diskImage:               "",
		"rootDeviceHints: {deviceName: /dev/sda}|externallyProvisioned: true|" + diskImage: "",
	} {
		t.Run(spec, func(t *testing.T) {
			inv := load(t, files{"h.yaml": hostDoc("a", strings.Split(bmcAt(1)+"|"+spec, "|")...)})
			if want == "" {
				wantProblems(t, inv)
			} else {
				wantProblems(t, inv, "h.yaml:"+want)
			}
		})
	}
}

func TestAForgottenChecksumIsWarnedOf(t *testing.T) {
	other := strings.Repeat("ab", 32)
	image := func(url, checksum string) string { return "image: {url: '" + url + "', checksum: '" + checksum + "'}" }
	for name, c := range map[string]struct {
		spec []string
		want []string
	}{
		"the same image":    {spec: []string{image("http://a/v1.img", digest)}},
		"another image":     {spec: []string{image("http://a/v2.img", other)}},
		"a mirror":          {spec: []string{image("http://b/os/v1.img?sig=1", digest)}},
		"another algorithm": {spec: []string{image("http://a/v1.img", other[:32])}},
		"a checksum file":   {spec: []string{image("http://a/v1.img", "http://a/SUMS")}},
		"a leaving host":    {spec: []string{image("http://a/v1.img", other), "state: released"}},
		"two digests":       {[]string{image("http://a/v1.img", other)}, []string{`b.yaml:7: warning*image.checksum: "a" at p.yaml:6 gives this URL another digest`}},
		"a new URL alone":   {[]string{"image: {url: 'http://a/v2.img'}"}, []string{`b.yaml:7: warning*image.url: "a" at p.yaml:6 gives this digest to a file of another name`}},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, load(t, files{
				"p.yaml": profileDoc("p", image("http://a/v1.img", digest)),
				"a.yaml": hostDoc("a", bmcAt(1), "profile: p"),
				"b.yaml": hostDoc("b", append(append([]string{bmcAt(2)}, c.spec...), "profile: p")...),
				"c.yaml": hostDoc("c", bmcAt(3), "profile: p"),
			}), c.want...)
		})
	}
}
