package convert

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

var interfaceKinds = strings.Fields("bios boot console deploy firmware inspect management network power raid rescue storage vendor")

// node reads one entry of a Bifrost inventory, an instackenv or a "baremetal create" file. All
// describe an Ironic node, so they become a host by the rules of Import.
func (r *reader) node(entry *yaml.Node, name string) {
	if entry.Kind != yaml.MappingNode {
		r.fail(entry.Line, "expected the fields of a node")
		return
	}
	f := r.fields(entry, "")
	h := &host{name: cmp.Or(f.text("name"), name), line: f.line}
	driverLine := f.lineOf("driver", "pm_type")
	node := readNodeSettings(f)
	if node.Driver != "" && !plainKey.MatchString(node.Driver) {
		r.fail(driverLine, "driver: expected the name of a hardware type, such as ipmi or redfish")
	}
	h.spec.Description = f.text("description")
	addressLine := f.lineOf("driver_info", "pm_addr", "ipmi_ip")
	if isTripleO(entry) {
		h.login = tripleOBMC(f, node)
	} else {
		h.login = r.driverInfo(f, node)
	}
	readProperties(f, node)
	r.readPorts(f, h)
	r.readInstance(f, h, node)
	f.close()

	if pointsAtBMC(node) && nodespec.NodeAddress(node).Host == "" {
		r.fail(addressLine, "the BMC's address, port or system is not valid")
	}
	for _, key := range describe(node, &h.spec) {
		r.drop(h.line, keyName("properties.", key))
	}
	r.keepImplied(h, node)
	r.add(h)
}

// keepImplied keeps or names what Import can leave unsaid, because there it stays on the node.
func (r *reader) keepImplied(h *host, node *drift.Node) {
	switch capabilities := strings.Split(nodespec.Text(node.Properties["capabilities"]), ","); {
	case slices.Contains(capabilities, "boot_mode:bios"):
		h.spec.BootMode = inventory.Legacy
	case slices.Equal(capabilities, []string{"boot_mode:uefi"}):
		h.spec.BootMode = inventory.UEFI
	}
	if node.Properties["vendor"] != nil {
		r.drop(h.line, keyName("properties.", "vendor"))
	}
	for kind, name := range node.Interfaces {
		byAddress := kind == "boot" || (kind == "power" || kind == "management") && name != "noop" && name != "agent"
		if h.spec.Ironic.Interfaces[kind] == "" && !byAddress && kind != "deploy" {
			r.drop(h.line, keyName("", kind+"_interface"))
		}
	}
}

func readNodeSettings(f *fields) *drift.Node {
	node := &drift.Node{
		Driver:         hardwareType(f.text("driver", "pm_type")),
		ResourceClass:  f.text("resource_class"),
		ConductorGroup: f.text("conductor_group"),
		Shard:          f.text("shard"),
		Interfaces:     map[string]string{},
		DriverInfo:     map[string]any{},
		Properties:     map[string]any{},
	}
	for _, kind := range interfaceKinds {
		if name := f.text(kind + "_interface"); name != "" {
			node.Interfaces[kind] = name
		}
	}
	f.decode(&node.Traits, "traits")
	f.decode(&node.AutomatedClean, "automated_clean")
	f.decode(&node.DisablePowerOff, "disable_power_off")
	return node
}

// classicPower gives the hardware type for the second word of a classic driver.
var classicPower = map[string]string{"ipmitool": "ipmi", "ipminative": "ipmi", "drac": "idrac", "ilo": "ilo", "irmc": "irmc"}

// hardwareType also knows the classic drivers, such as pxe_ipmitool, which Ironic has retired.
func hardwareType(driver string) string {
	driver = strings.ToLower(driver)
	boot, power, classic := strings.Cut(driver, "_")
	if !classic || !slices.Contains([]string{"pxe", "agent", "iscsi"}, boot) {
		return driver
	}
	power, _, _ = strings.Cut(power, "_")
	return cmp.Or(classicPower[power], driver)
}

// driverInfo reads the keys of the protocol that the node's host will use. The rest are warned of.
func (r *reader) driverInfo(f *fields, node *drift.Node) login {
	info := f.child("driver_info")
	defer info.close()
	if info.unread["power"] != nil { // as Bifrost once nested them
		info = info.child("power")
		defer info.close()
	}
	prefix := prefixOf(node.Driver, func(key string) bool { return !yamldoc.IsNull(info.unread[key]) })
	if prefix == "" {
		return login{}
	}
	keys := map[string][]string{"redfish": {"_address", "_system_id"}, "ipmi": {"_address", "_port", "_priv_level"}}[prefix]
	if keys == nil {
		keys = []string{"_address", "_port"}
	}
	for _, key := range keys {
		if value := info.text(prefix + key); value != "" {
			if key == "_port" {
				value = wholeNumber.ReplaceAllString(value, "$1")
			}
			node.DriverInfo[prefix+key] = value
		}
	}
	readVerifyCA(info, node)
	return login{info.text(prefix + "_username"), info.password(prefix + "_password")}
}

// readVerifyCA leaves the path of a CA unread: only the conductor has that file.
func readVerifyCA(f *fields, node *drift.Node) {
	const key = "redfish_verify_ca"
	if _, isFlag := parseFlag(yamldoc.Scalar(f.unread[key])); isFlag {
		node.DriverInfo[key] = f.text(key)
	}
}

// driverPrefixes start the driver_info keys of each hardware type.
var driverPrefixes = map[string]string{"ipmi": "ipmi", "redfish": "redfish", "idrac": "drac", "ilo": "ilo", "ilo5": "ilo", "irmc": "irmc"}

// tripleOBMC puts the BMC into the node, and returns its login.
func tripleOBMC(f *fields, node *drift.Node) login {
	node.Driver = cmp.Or(node.Driver, "ipmi")
	prefix := driverPrefixes[node.Driver]
	if prefix == "" {
		// Such as pxe_ssh, whose password is a hypervisor's private key.
		f.r.warnOnce(f.line, "the pm_type "+quote(node.Driver)+" is no known kind of BMC, so the host has no address")
		return login{}
	}
	address := f.text("pm_addr", "ipmi_ip")
	if prefix == "drac" && f.unread["pm_system_id"] != nil {
		prefix = "redfish"
	}
	node.DriverInfo[prefix+"_address"] = address
	if prefix == "redfish" {
		node.DriverInfo["redfish_system_id"] = f.text("pm_system_id")
		readVerifyCA(f, node)
	} else {
		node.DriverInfo[prefix+"_port"] = wholeNumber.ReplaceAllString(f.text("pm_port"), "$1")
	}
	return login{f.text("pm_user", "ipmi_user"), f.password("pm_password", "ipmi_pass")}
}

// propertyNames gives Ironic's name for each of Bifrost's and TripleO's.
var propertyNames = []struct{ theirs, ironic string }{
	{"cpu", "cpus"}, {"cpus", "cpus"}, {"memory", "memory_mb"}, {"ram", "memory_mb"}, {"disk", "local_gb"}, {"disk_size", "local_gb"},
	{"arch", "cpu_arch"}, {"capabilities", "capabilities"}, {"root_device", "root_device"},
}

func readProperties(f *fields, node *drift.Node) {
	f.decode(&node.Properties, "properties")
	for _, name := range propertyNames {
		if node.Properties[name.ironic] != nil {
			continue
		}
		value := node.Properties[name.theirs]
		delete(node.Properties, name.theirs)
		if value == nil {
			f.decode(&value, name.theirs)
		}
		if value != nil {
			node.Properties[name.ironic] = value
		}
	}
}

func (r *reader) readPorts(f *fields, h *host) {
	ports := slices.Concat(f.list("mac", "mac_address"), f.list("nics"), f.list("ports"))
	for _, group := range f.list("portgroups") {
		g := r.fields(group, "portgroups.")
		ports = append(ports, g.list("ports")...)
		g.close()
	}
	// A port that cannot boot is the boot MAC only if there is no other.
	slices.SortStableFunc(ports, func(a, b *yaml.Node) int { return cmp.Compare(bootRank(a), bootRank(b)) })
	for _, port := range ports {
		if port.Kind == yaml.ScalarNode {
			r.addMAC(h, port.Line, yamldoc.Scalar(port))
			continue
		}
		p := r.fields(port, "ports.")
		r.addMAC(h, p.lineOf("mac", "address"), p.text("mac", "address"))
		p.take("pxe_enabled")
		p.close()
	}
}

func bootRank(port *yaml.Node) int {
	if enabled, isFlag := parseFlag(yamldoc.Scalar(port, "pxe_enabled")); isFlag && !enabled {
		return 1
	}
	return 0
}

func (r *reader) readInstance(f *fields, h *host, node *drift.Node) {
	info := f.child("instance_info")
	node.InstanceInfo = map[string]any{}
	for _, key := range strings.Fields("boot_iso image_source image_disk_format image_checksum image_os_hash_algo image_os_hash_value") {
		node.InstanceInfo[key] = info.text(key)
	}
	info.close()
	image := nodespec.NodeImage(node)
	r.setImage(h, info.line, image)
	kept := *cmp.Or(image, &inventory.Image{})
	for key, value := range node.InstanceInfo {
		if !slices.Contains([]any{"", kept.URL, kept.Format, kept.Checksum, kept.ChecksumType}, value) {
			r.drop(info.line, keyName("instance_info.", key))
		}
	}
	if yamldoc.Scalar(f.unread["provision_state"]) == string(inventory.Active) {
		f.take("provision_state")
		h.spec.ExternallyProvisioned = true
	}
}
