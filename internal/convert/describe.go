package convert

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

// describe fills in a node's BMC and settings, leaving out what the address implies. It returns
// the names of the properties that cannot be declared.
func describe(node *drift.Node, spec *inventory.Spec) (skipped []string) {
	address := nodespec.NodeAddress(node)
	address.Scheme = schemeOf(node, address)
	spec.BMC.Address = addressText(address, strings.ToUpper(nodespec.Text(node.DriverInfo["ipmi_priv_level"])))
	if verify, isFlag := parseFlag(nodespec.Text(node.DriverInfo["redfish_verify_ca"])); isFlag && address.Redfish() {
		spec.BMC.DisableCertificateVerification = !verify
	}
	if node.AutomatedClean != nil && !*node.AutomatedClean {
		spec.AutomatedCleaningMode = inventory.CleanDisabled
	}
	spec.DisablePowerOff = node.DisablePowerOff
	spec.Ironic = inventory.NodeSettings{
		ResourceClass: node.ResourceClass, Traits: node.Traits, ConductorGroup: node.ConductorGroup, Shard: node.Shard,
		Interfaces: unusualInterfaces(node, address, spec), Owner: node.Owner,
	}
	if !node.AutomaticLessee {
		spec.Ironic.Lessee = node.Lessee
	}
	if !impliesDriver(node, address) {
		spec.Ironic.Driver = node.Driver
	}
	return describeProperties(node, spec)
}

// prefixOf returns the start of the driver_info keys that nodespec.NodeAddress reads.
func prefixOf(driver string, has func(key string) bool) string {
	for _, prefix := range []string{"redfish", "ipmi", "drac", "ilo", "irmc", "ibmc"} {
		if has(prefix+"_address") && (prefix != "redfish" || driver != "ipmi") {
			return prefix
		}
	}
	return ""
}

func nodePrefix(node *drift.Node) string {
	return prefixOf(node.Driver, func(key string) bool { return nodespec.Text(node.DriverInfo[key]) != "" })
}

func pointsAtBMC(node *drift.Node) bool { return nodePrefix(node) != "" }

// variants lists the schemes that speak one protocol, the plainest first.
var variants = map[string][]string{
	"redfish": {"redfish", "redfish-virtualmedia", "redfish-uefihttp", "idrac-redfish", "idrac-virtualmedia"},
	"ilo4":    {"ilo4", "ilo4-virtualmedia", "ilo5"},
}

// schemeOf picks the scheme that implies most: the driver first, then the boot interface.
func schemeOf(node *drift.Node, address inventory.Address) string {
	best, bestScore := address.Scheme, 0
	for _, scheme := range variants[address.Scheme] {
		address.Scheme = scheme
		score := 0
		if impliesDriver(node, address) {
			score += 2
		}
		if impliesBoot(node, address) {
			score++
		}
		if score > bestScore {
			best, bestScore = scheme, score
		}
	}
	return best
}

func impliesDriver(node *drift.Node, address inventory.Address) bool {
	return nodespec.Input{Host: &inventory.Host{Address: address}}.Driver() == node.Driver
}

func impliesBoot(node *drift.Node, address inventory.Address) bool {
	declared := nodespec.Input{Host: &inventory.Host{Address: address}, Node: node}.Declared()
	return slices.ContainsFunc(declared, func(f nodespec.Field) bool { return f.Path == "/boot_interface" })
}

func addressText(a inventory.Address, privilege string) string {
	if a.Host == "" {
		return ""
	}
	if a.Redfish() {
		transport, authority, _ := strings.Cut(a.Origin, "://")
		if transport == "http" {
			return a.Scheme + "+http://" + authority + a.System
		}
		return a.Scheme + "://" + authority + a.System
	}
	authority := strings.Replace(net.JoinHostPort(a.Host, strconv.Itoa(a.Port)), "%", "%25", 1)
	if a.Scheme != "ipmi" {
		return a.Scheme + "://" + strings.TrimSuffix(authority, ":443")
	}
	text := "ipmi://" + strings.TrimSuffix(authority, ":623")
	if slices.Contains([]string{"OPERATOR", "USER", "CALLBACK"}, privilege) {
		text += "?privilegelevel=" + privilege
	}
	return text
}

// usualInterfaces are those that a new node would get anyway.
var usualInterfaces = []string{"noop", "redfish", "idrac-redfish", "ipmitool", "agent", "inspector"}

func unusualInterfaces(node *drift.Node, address inventory.Address, spec *inventory.Spec) map[string]string {
	deploy := "direct"
	if nodespec.Live(spec) {
		deploy = "ramdisk"
	}
	interfaces := maps.Clone(node.Interfaces)
	maps.DeleteFunc(interfaces, func(kind, name string) bool {
		switch kind {
		case "boot":
			return impliesBoot(node, address)
		case "deploy":
			return name == deploy
		case "power", "management":
			// A Redfish address implies Redfish here, whatever else the hardware type offers.
			if address.Redfish() && name == "ipmitool" {
				return false
			}
		}
		return strings.HasPrefix(name, "no-") || slices.Contains(usualInterfaces, name)
	})
	return interfaces
}

var (
	// plainKey is what Ironic accepts in the path of a patch.
	plainKey   = regexp.MustCompile(`^[\w-]+$`)
	plainValue = regexp.MustCompile(`^[\w ,:.-]*$`)
	secretLike = regexp.MustCompile(`(?i)passw|secret|token|private_?key|://[^/]*@|\*{6}`)
)

func describeProperties(node *drift.Node, spec *inventory.Spec) (skipped []string) {
	properties := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(node.Properties)) {
		value := node.Properties[key]
		text, isText := value.(string)
		switch {
		case value == nil, key == "vendor": // Ironic finds the vendor for itself
		case key == "cpu_arch" && isText:
			spec.Architecture = text
		case key == "capabilities" && text == "boot_mode:uefi":
		case key == "capabilities" && text == "boot_mode:bios":
			spec.BootMode = inventory.Legacy
		case !plainKey.MatchString(key), secretLike.MatchString(key + " " + nodespec.Text(value)), !survivesYAML(value):
			skipped = append(skipped, key)
		default:
			properties[key] = value
		}
	}
	spec.Ironic.Properties = properties
	if len(properties) == 0 && len(spec.Ironic.Interfaces) == 0 {
		spec.Ironic.Interfaces, spec.Ironic.Properties = nil, nil // so that an empty section is left out
	}
	return skipped
}

// survivesYAML is false of a value that would come back changed, as 1.0 comes back as 1.
func survivesYAML(value any) bool {
	if text, isText := value.(string); isText && plainValue.MatchString(text) {
		return true
	}
	text, err := yaml.Marshal(map[string]any{"value": value})
	if err != nil {
		return false
	}
	roots, problem := yamldoc.Parse(text)
	var back map[string]any
	return problem == nil && len(yamldoc.Decode(roots[0], &back)) == 0 && nodespec.Equal(back["value"], value)
}

// parseFlag reads a boolean as Ironic and spreadsheets write it.
func parseFlag(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1", "wahr", "vrai":
		return true, true
	case "false", "f", "no", "n", "off", "0", "falsch", "faux":
		return false, true
	}
	return false, false
}
