package convert

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/match"
	"github.com/metalsync/metalsync/inventory"
)

type object = map[string]any

func fleet() []*drift.Node {
	var nodes []*drift.Node
	add := func(name string, change func(*drift.Node)) {
		i := len(nodes)
		n := &drift.Node{
			UUID: fmt.Sprintf("00000000-0000-4000-8000-%012d", i), Name: name, Driver: "redfish", ProvisionState: "active", PowerState: "power on",
			Interfaces:    map[string]string{"boot": "redfish-virtual-media", "deploy": "direct", "network": "flat", "raid": "no-raid"},
			ResourceClass: "large", Traits: []string{"CUSTOM_GPU"}, ConductorGroup: "row-a", AutomatedClean: new(false),
			DriverInfo: object{"redfish_address": fmt.Sprint("https://bmc-", i), "redfish_system_id": "/redfish/v1/Systems/1",
				"redfish_username": "root", "redfish_password": "hunter2", "redfish_verify_ca": "False"},
			Properties: object{"cpus": json.Number("64"), "memory_mb": "1048576", "cpu_arch": "x86_64", "slot": fmt.Sprint("0", i)},
			InstanceInfo: object{"image_source": "http://images/os.qcow2", "image_checksum": strings.Repeat("a", 32),
				"root_device": object{"name": "/dev/sda", "size": ">= 100"}},
			Ports: []drift.Port{{MAC: fmt.Sprintf("52:54:00:00:00:%02d", i)}, {MAC: fmt.Sprintf("52:54:00:00:01:%02d", i), PXE: true}},
		}
		change(n)
		nodes = append(nodes, n)
	}
	add("ns~plain", func(*drift.Node) {})
	add("NS~plain", func(n *drift.Node) { n.PowerState, n.AutomatedClean = "power off", new(true) })
	add("kustomization", func(n *drift.Node) { n.ProvisionState = "available" })
	add(".git", func(n *drift.Node) { n.ProvisionState, n.Interfaces["boot"] = "manageable", "fake" })
	add("", func(n *drift.Node) { n.ProvisionState, n.PowerState, n.Ports = "enroll", "", nil })
	add("failed", func(n *drift.Node) { n.ProvisionState = "deploy failed" })
	add("masked", func(n *drift.Node) { n.InstanceInfo["image_source"] = "http://images/os?token=******" })
	add("signed", func(n *drift.Node) { n.InstanceInfo["image_source"] = "http://u:hunter2@images/os" })
	add("invalid", func(n *drift.Node) { n.InstanceInfo["image_checksum"] = "xyz" })
	add("exact-size", func(n *drift.Node) { n.InstanceInfo["root_device"] = object{"size": json.Number("100")} })
	add("live", func(n *drift.Node) {
		n.Interfaces["deploy"], n.InstanceInfo = "ramdisk", object{"boot_iso": "http://images/live.iso"}
	})
	add("dell", func(n *drift.Node) { n.Driver, n.Interfaces["boot"] = "idrac", "idrac-redfish-virtual-media" })
	add("ipmi", func(n *drift.Node) {
		n.Driver, n.Interfaces["boot"] = "ipmi", "pxe"
		n.DriverInfo = object{"ipmi_address": "fd00::1", "ipmi_port": json.Number("6230"), "ipmi_username": "ADMIN", "ipmi_priv_level": "OPERATOR"}
	})
	add("ilo", func(n *drift.Node) {
		n.Driver, n.Interfaces["boot"], n.DriverInfo = "ilo5", "ilo-virtual-media", object{"ilo_address": "ilo", "ilo_username": "root"}
	})
	add("0123", func(n *drift.Node) {
		n.Driver, n.Interfaces, n.DriverInfo = "fake-hardware", map[string]string{"boot": "fake"}, nil
		n.Properties = object{"a.b": "x", "ratio": json.Number("1.0"), "token": "hunter2", "on": "no", "disks": []any{object{"big": true}}, "empty": object{}}
	})
	return nodes
}

// checkMirrors fails unless the host renders as the node already is.
func checkMirrors(t *testing.T, h *inventory.Host, node *drift.Node) {
	t.Helper()
	in := nodespec.Input{Host: h, Node: node}
	fields := append(in.Declared(), in.Owned()...)
	if h.Spec.Image != nil {
		fields = append(fields, nodespec.Source(h.Spec.Image)...)
	}
	if differing := nodespec.Differing(node, fields); len(differing) > 0 || len(h.Errors) > 0 {
		t.Errorf("%s differs in %v, errors %v", h.Name, differing, h.Errors)
	}
	if !slices.ContainsFunc(fields, func(f nodespec.Field) bool { return f.Path == "/boot_interface" }) {
		t.Errorf("%s would get another boot interface", h.Name)
	}
	s := &h.Spec
	if h.Address.Key() != nodespec.NodeAddress(node).Key() || drift.WantedPower(s) != node.Power() || s.TakeOver ||
		!slices.Equal(s.Ironic.Traits, node.Traits) || s.Ironic.ResourceClass != node.ResourceClass ||
		(s.AutomatedCleaningMode == inventory.CleanDisabled) == *node.AutomatedClean ||
		(string(s.State) != node.ProvisionState) != (s.Hold != nil) || len(node.Ports) > 0 && s.BootMACAddress != node.Ports[1].MAC {
		t.Errorf("%s does not mirror its node: %+v", h.Name, s)
	}
}

func TestImportMirrorsTheNodes(t *testing.T) {
	nodes := fleet()
	imported, err := Import(nodes)
	must(t, err)
	dir := t.TempDir()
	must(t, imported.Write(dir))
	loaded, err := inventory.Load(os.DirFS(dir))
	must(t, err)
	if len(loaded.Hosts) != len(nodes) || !reflect.DeepEqual(nodes, fleet()) {
		t.Fatalf("%d hosts of %d, or a node was changed: %v", len(loaded.Hosts), len(nodes), loaded.Problems)
	}
	var withoutImage []string
	for _, node := range nodes {
		document, err := HostDocument(node)
		must(t, err)
		alone := hostsOf(t, File{Path: "host.yaml", Data: document})[0]
		checkMirrors(t, &alone, node)
		h := loaded.Hosts[slices.IndexFunc(loaded.Hosts, func(h inventory.Host) bool { return h.Name == alone.Name })]
		if h.Spec.Profile = ""; !reflect.DeepEqual(h.Spec, alone.Spec) {
			t.Errorf("the profile changed %s:\n%+v\n%+v", h.Name, h.Spec, alone.Spec)
		}
		if h.Spec.ExternallyProvisioned && h.Spec.Image == nil {
			withoutImage = append(withoutImage, h.Name)
		}
		if h.Name == "exact-size" && h.Spec.RootDeviceHints != nil || h.Name == "ns~plain" && h.Spec.RootDeviceHints.MinSizeGigabytes != 100 {
			t.Errorf("%s has the hints %+v", h.Name, h.Spec.RootDeviceHints)
		}
	}
	if want := []string{"masked", "signed", "invalid"}; !slices.Equal(withoutImage, want) {
		t.Errorf("no image on %v, want %v", withoutImage, want)
	}
	if want := []Credential{{"bmc-root", "root", 13}, {"bmc-admin", "ADMIN", 1}}; !slices.Equal(imported.Credentials, want) {
		t.Errorf("credentials %v", imported.Credentials)
	}
	if all := fmt.Sprintf("%s %s", imported.Files, imported.Warnings); strings.Contains(all, "hunter2") || len(imported.Warnings) != 11 {
		t.Errorf("got %s", strings.Join(imported.Warnings, "\n"))
	}
}

func TestFirstPlanAfterImport(t *testing.T) {
	nodes := fleet()
	imported, err := Import(nodes)
	must(t, err)
	for _, takeOver := range []bool{false, true} {
		site := facts.Site{Policy: facts.Policy{Site: "lab", AtOnce: 10, Attempts: 3}, Now: time.Unix(1e9, 0)}
		site.Capabilities = nodespec.Capabilities{Microversion: 82, Drivers: map[string]nodespec.Driver{}}
		all := match.Fleet{Nodes: nodes}
		for _, node := range nodes {
			site.Capabilities.Drivers[node.Driver] = nodespec.Driver{}
		}
		for _, h := range hostsOf(t, imported.Files...) {
			h.Spec.TakeOver = takeOver
			inputs := facts.Inputs{Secrets: facts.Secrets{Version: "v"}}
			if h.Address.Redfish() {
				inputs.Machine = &drift.Machine{Serial: h.Name, System: h.Address.System, PowerState: "On"}
				if drift.WantedPower(&h.Spec) == "off" {
					inputs.Machine.PowerState = "Off"
				}
			}
			all.Hosts, all.Inputs = append(all.Hosts, &h), append(all.Inputs, inputs)
		}
		out := plan.Round(plan.Input{Matched: match.Pair(site, all), Unlimited: true})
		forecasts := out.Report(nil)
		for i, s := range out.Hosts {
			if s.Host == nil || s.Node == nil {
				t.Fatalf("%s has no host or no node", s.Key)
			}
			decision := out.Decisions[i]
			steps, want := forecasts.Host(s.Host.Name).Steps, 0
			if takeOver && s.Host.Spec.Hold == nil {
				want = 1 // the tag and the protection
			}
			if len(steps) != want || s.Host.Spec.Hold == nil && !takeOver && decision.Message != "" {
				t.Errorf("%s with takeOver %t: %+v, %s %s", s.Key, takeOver, steps, decision.Reason, decision.Message)
			}
		}
	}
}

func TestAConvertedImageIsLeftOut(t *testing.T) {
	imported, err := Import([]*drift.Node{{
		UUID: "0a1b2c3d-0000-4000-8000-000000000001", Name: "a", Driver: "fake-hardware", ProvisionState: "active",
		InstanceInfo: map[string]any{
			"image_source": "http://images.example.com/os.qcow2", "image_disk_format": "raw", "image_checksum": nil,
			"image_os_hash_algo": "sha256", "image_os_hash_value": strings.Repeat("ab", 32),
		},
	}})
	if err != nil || strings.Contains(string(imported.Files[0].Data), "abab") || !strings.Contains(strings.Join(imported.Warnings, " "), "converted") {
		t.Fatalf("%v, %+v", err, imported)
	}
}

func TestImportIsTidy(t *testing.T) {
	imported, err := Import(fleet()[:2])
	must(t, err)
	want := `apiVersion: metalsync/v1
kind: Host
metadata:
  name: NS~plain
spec:
  bmc:
    address: redfish-virtualmedia://bmc-1/redfish/v1/Systems/1
  bootMACAddress: "52:54:00:00:01:01"
  externallyProvisioned: true
  ironic:
    properties:
      slot: "01"
  online: false
  profile: large
`
	var paths []string
	for _, file := range imported.Files {
		paths = append(paths, file.Path)
	}
	if got := string(imported.Files[1].Data); got != want || fmt.Sprint(paths) != "[profiles.yaml ns-plain.yaml ns-plain-2.yaml]" {
		t.Errorf("got %v\n%s", paths, got)
	}
}

func TestNoHostTakesAFileNameThatMeansSomethingElse(t *testing.T) {
	nodes := fleet()[:2]
	nodes[0].Name, nodes[1].Name = "kustomization", "profiles"
	imported, err := Import(nodes)
	must(t, err)
	if files := imported.Files; files[1].Path != "host-kustomization.yaml" || files[2].Path != "profiles-2.yaml" {
		t.Errorf("got %s and %s", files[1].Path, files[2].Path)
	}
}

func BenchmarkImport(b *testing.B) {
	nodes := make([]*drift.Node, 10_000)
	for i := range nodes {
		nodes[i] = fleet()[0]
		nodes[i].Name, nodes[i].DriverInfo["redfish_address"], nodes[i].Ports = fmt.Sprint("h", i), fmt.Sprint("bmc-", i), nil
	}
	for b.Loop() {
		if imported, err := Import(nodes); err != nil || len(imported.Warnings) > 0 || len(imported.Files) != len(nodes)+1 {
			b.Fatal(err)
		}
	}
}
