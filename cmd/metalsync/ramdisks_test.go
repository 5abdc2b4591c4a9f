package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestEachArchitectureCanHaveItsOwnRamdisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	images := s.fleet.Images()
	intel, ampere := s.machine(sim.MachineSpec{Name: "intel"}), s.machine(sim.MachineSpec{Name: "ampere"})
	const idle = "state: manageable"
	s.declare(intel, idle, "architecture: x86_64")
	s.declare(ampere, idle, "architecture: aarch64", "takeOver: true")
	s.commit()
	node := sim.NodeFor(ampere)
	node.ProvisionState, node.DriverInfo["deploy_iso"] = "manageable", images.URL("own.iso")
	if _, err := s.ironic.Seed(node); err != nil {
		t.Fatal(err)
	}
	const ironic = "{url: %q, driverInfo: {deploy_iso: %q}, ramdisks: {%s}}"
	const shared = "one ramdisk (deploy_iso in ironic.driverInfo) serves both aarch64 and x86_64"
	s.settings["ironic"] = fmt.Sprintf(ironic, s.ironic.URL(), images.DeployISO(), "")
	s.run("check").exits(0).prints("warning  ramdisk", shared)
	s.run("plan").prints(shared, "replaces its node's own deploy_iso "+images.URL("own.iso"))

	own := fmt.Sprintf("aarch64: {deploy_kernel: %q, deploy_ramdisk: %q}", images.URL("kernel"), images.URL("initrd"))
	s.settings["ironic"] = fmt.Sprintf(ironic, s.ironic.URL(), images.DeployISO(), own)
	if out := s.run("check").exits(0).stdout + s.run("apply").exits(0).stdout; strings.Contains(out, "one ramdisk") {
		t.Error(out)
	}
	for name, want := range map[string][2]any{"intel": {images.DeployISO(), nil}, "ampere": {nil, images.URL("kernel")}} {
		if node, _ := s.ironic.Node(name); [2]any{node.DriverInfo["deploy_iso"], node.DriverInfo["deploy_kernel"]} != want {
			t.Errorf("%s has %v", name, node.DriverInfo)
		}
	}
}

func TestCheckTakesANetworkSecretThatHasOnlyNMState(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	s.declare(s.machine(sim.MachineSpec{Name: "a", On: true}), "externallyProvisioned: true", "preprovisioningNetworkDataName: net")
	s.write("secrets/net/nmstate", "interfaces: []")
	s.commit()
	s.run("check").exits(0)
	s.run("apply").exits(0).prints("nmstate is not acted on")
}
