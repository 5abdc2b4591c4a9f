package nodespec

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

var (
	diskImage = &inventory.Image{URL: "http://images.example.com/os.img", Checksum: "http://images.example.com/SUMS"}
	liveISO   = &inventory.Image{URL: "http://images.example.com/os.iso", Format: inventory.LiveISO}
)

// inputFor has an active node that boots as the address's scheme says.
func inputFor(scheme string, microversion int, spec inventory.Spec) Input {
	address := inventory.Address{Scheme: scheme}
	return Input{
		Host: &inventory.Host{Address: address, Spec: spec},
		Node: &drift.Node{Driver: "redfish", ProvisionState: "active", Interfaces: map[string]string{
			"boot": familyOf(address).boot[0], "deploy": "direct", "raid": "no-raid", "bios": "redfish",
		}},
		Capabilities: Capabilities{Microversion: microversion, Drivers: map[string]Driver{"redfish": {Enabled: map[string][]string{
			"deploy": {"direct", "ramdisk", "custom-agent", "bootc", autodetect},
		}}}},
	}
}

func deployBy(name string) inventory.NodeSettings {
	return inventory.NodeSettings{Interfaces: map[string]string{"deploy": name}}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestDeploymentsThatIronicWouldFail(t *testing.T) {
	inRegistry, onShare := &inventory.Image{URL: "oci://r.example.com/os"}, &inventory.Image{URL: "nfs://n/os.iso", Format: inventory.LiveISO}
	step := func(kind, name string) []inventory.DeployStep {
		return []inventory.DeployStep{{Interface: kind, Step: name}}
	}
	for _, c := range []struct {
		microversion int
		spec         inventory.Spec
		want         string
	}{
		{82, inventory.Spec{Image: diskImage}, ""},
		{95, inventory.Spec{Image: inRegistry}, "an oci:// image needs Ironic API 1.96, and this Ironic has 1.95"},
		{96, inventory.Spec{Image: inRegistry}, ""},
		{109, inventory.Spec{Image: onShare}, "nfs:// needs Ironic API 1.110"},
		{111, inventory.Spec{Image: onShare}, ""},
		{115, inventory.Spec{Image: diskImage, DisablePowerOff: true}, ""},
		{115, inventory.Spec{Image: liveISO, DisablePowerOff: true}, "a live ISO cannot go with disablePowerOff"},
		{115, inventory.Spec{Image: liveISO, Ironic: deployBy("direct")}, "direct needs a disk image"},
		{115, inventory.Spec{Image: diskImage, Ironic: deployBy("ramdisk")}, "ramdisk needs a live ISO"},
		{115, inventory.Spec{Image: diskImage, Ironic: deployBy("bootc")}, "bootc needs a container"},
		{115, inventory.Spec{Image: inRegistry, Ironic: deployBy("bootc")}, ""},
		{115, inventory.Spec{CustomDeploy: &inventory.CustomDeploy{Method: "m"}}, ""},
		{115, inventory.Spec{CustomDeploy: &inventory.CustomDeploy{Method: "m"}, Ironic: deployBy(autodetect)}, "autodetect needs an image"},
		{82, inventory.Spec{Image: diskImage, DeploySteps: step("firmware", "update")}, "firmware.update needs Ironic API 1.87"},
		{82, inventory.Spec{Image: diskImage, DeploySteps: step("bios", "factory_reset")}, ""},
		{96, inventory.Spec{Image: diskImage, DeploySteps: step("raid", "apply_configuration")}, "cannot run with the interface no-raid"},
		{96, inventory.Spec{Image: diskImage, DeploySteps: step("raid", "apply_configuration"), RAID: &inventory.RAID{}}, ""},
	} {
		wantError(t, inputFor("redfish", c.microversion, c.spec).CannotDeploy(), c.want)
	}
}

func TestAMachineThatMustStayOnCannotBootThroughItsBMC(t *testing.T) {
	spec := inventory.Spec{Image: diskImage, DisablePowerOff: true}
	wantError(t, inputFor("redfish-virtualmedia", 96, spec).CannotDeploy(), "needs network boot")
	wantError(t, inputFor("redfish-uefihttp", 96, spec).CannotBootRamdisk(), "needs network boot")
	wantError(t, inputFor("redfish-virtualmedia", 112, spec).CannotUndeploy(), "")
	wantError(t, inputFor("redfish-virtualmedia", 113, spec).CannotUndeploy(), "since API 1.113")
	wantError(t, inputFor("redfish", 115, spec).CannotUndeploy(), "")
	spec.DisablePowerOff = false
	wantError(t, inputFor("redfish-virtualmedia", 115, spec).CannotDeploy(), "")
	wantError(t, inputFor("redfish-virtualmedia", 115, spec).CannotUndeploy(), "")
}

func TestOnlyANewerIronicFlashesANIC(t *testing.T) {
	wantError(t, inputFor("redfish", 96, inventory.Spec{}).CannotFlash(inventory.Firmware{Component: "nic:1"}), "needs Ironic API 1.99")
	wantError(t, inputFor("redfish", 96, inventory.Spec{}).CannotFlash(inventory.Firmware{Component: "bmc"}), "")
	wantError(t, inputFor("redfish", 99, inventory.Spec{}).CannotFlash(inventory.Firmware{Component: "nic:1"}), "")
}

func TestTheInterfaceThatIronicDetectedIsNoDrift(t *testing.T) {
	in := inputFor("redfish", 115, inventory.Spec{Image: diskImage, Ironic: deployBy(autodetect)})
	for state, drifts := range map[string]bool{"active": false, "deploy failed": false, "clean wait": false, "available": true, "manageable": true} {
		in.Node.ProvisionState = state
		if differing := Differing(in.Node, in.Declared()); len(differing) > 0 != drifts {
			t.Errorf("in %s, it differs in %v", state, differing)
		}
	}
}

func deployed(t *testing.T, in Input) *drift.Node {
	t.Helper()
	fields, err := in.Deployment(nil)
	wantError(t, err, "")
	return withFields(in.Node, fields)
}

func withFields(node *drift.Node, fields []Field) *drift.Node {
	for _, field := range fields {
		node = new(Apply(*node, []Change{{Path: field.Path, Value: field.Value}}))
	}
	return node
}

func TestAutodetectIsToldOfALiveISO(t *testing.T) {
	in := inputFor("redfish", 115, inventory.Spec{Image: liveISO, Ironic: deployBy(autodetect)})
	in.Node.ProvisionState = "available"
	if node := deployed(t, in); node.InstanceInfo["ironic_ramdisk_deploy"] != true || node.Interfaces["deploy"] != autodetect {
		t.Errorf("%v, by %s", node.InstanceInfo, node.Interfaces["deploy"])
	}
}

func TestIronicIsNotLeftToInferTheTypeOfAnImageOnTheWeb(t *testing.T) {
	for image, want := range map[*inventory.Image]any{diskImage: "whole-disk", liveISO: nil, {URL: "glance://partitions"}: nil} {
		if got := deployed(t, inputFor("redfish", 96, inventory.Spec{Image: image})).InstanceInfo["image_type"]; got != want {
			t.Errorf("%s is of type %v", image.URL, got)
		}
	}
}

func TestTheSentURLIsNotedForOneDeploymentOnly(t *testing.T) {
	in := inputFor("redfish", 115, inventory.Spec{Image: diskImage})
	in.Node.ProvisionState = "manageable"
	if sent := SentImageURL(deployed(t, in)); sent != "" {
		t.Errorf("an adoption notes %q", sent)
	}
	in.Node.ProvisionState = "available"
	node := deployed(t, in)
	if sent := SentImageURL(node); sent != diskImage.URL {
		t.Errorf("a deployment notes %q", sent)
	}
	if sent := SentImageURL(withFields(node, Source(diskImage))); sent != "" {
		t.Errorf("a node at rest keeps %q", sent)
	}
}
