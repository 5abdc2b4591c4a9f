package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// The limits of Ironic's API and database.
const (
	longestName          = 255 // also of a trait, a conductor group, a shard and a project
	longestResourceClass = 80
	maxTraits            = 50
)

var (
	nodeName = regexp.MustCompile(`^[\w.~-]+$`)
	// reservedNames are paths of Ironic's API under /v1/nodes.
	reservedNames = []string{"detail", "maintenance", "management", "states", "validate", "vendor_passthru"}
)

func (c *checker) name() {
	var message string
	switch _, isUUID := parseUUID(c.Name); {
	case len(c.Name) > longestName:
		message = fmt.Sprintf("Ironic takes names of at most %d characters", longestName)
	case !nodeName.MatchString(c.Name):
		message = "Ironic takes only letters, digits and - . _ ~ in a name"
	case isUUID:
		message = "Ironic refuses a name that looks like a UUID"
	case slices.Contains(reservedNames, c.Name), c.Name == ".", c.Name == "..":
		message = "Ironic reserves this name"
	default:
		return
	}
	own := c.own()
	c.Errors = append(c.Errors, c.res.report(own.problem(Error, cmp.Or(own.nameLine, own.line), "metadata.name: "+message)))
}

var (
	interfaceKinds = []string{"bios", "boot", "console", "deploy", "firmware", "inspect", "management",
		"network", "power", "raid", "rescue", "storage", "vendor"}
	// traitName knows only the namespaces of the standard traits, since each release adds names.
	traitName      = regexp.MustCompile(`^(CUSTOM|COMPUTE|HW|MISC|OWNER|STORAGE)_[A-Z0-9_]+$`)
	conductorGroup = regexp.MustCompile(`^[\w.-]*$`)
)

func (c *checker) nodeSettings() {
	n := &c.Spec.Ironic
	for _, kind := range slices.Sorted(maps.Keys(n.Interfaces)) {
		if !slices.Contains(interfaceKinds, kind) {
			advice := yamldoc.Suggest(strings.TrimSuffix(kind, "_interface"), interfaceKinds)
			c.fail("ironic.interfaces", "unknown kind of interface "+quote(kind)+advice)
		}
	}
	c.properties()
	if len(n.Traits) > maxTraits {
		c.fail("ironic.traits", fmt.Sprintf("Ironic takes at most %d", maxTraits))
	} else if slices.ContainsFunc(n.Traits, badTrait) {
		c.fail("ironic.traits", "a trait is a standard one or starts with CUSTOM_, and has only capitals, digits and _, such as CUSTOM_GPU")
	}
	// Ironic stores the group in lower case, so anything else would be drift for ever.
	n.ConductorGroup = strings.ToLower(n.ConductorGroup)
	if !conductorGroup.MatchString(n.ConductorGroup) {
		c.fail("ironic.conductorGroup", "Ironic takes only letters, digits and - . _")
	}
	c.notLonger("ironic.conductorGroup", n.ConductorGroup, longestName)
	c.notLonger("ironic.resourceClass", n.ResourceClass, longestResourceClass)
	c.notLonger("ironic.shard", n.Shard, longestName)
	c.notLonger("ironic.owner", n.Owner, longestName)
	c.notLonger("ironic.lessee", n.Lessee, longestName)
}

var (
	// patchable is what Ironic takes as one segment of a patch's path.
	patchable   = regexp.MustCompile(`^[\w-]+$`)
	ironicHints = []string{"by_path", "hctl", "model", "name", "rotational", "serial", "size", "vendor",
		"wwn", "wwn_vendor_extension", "wwn_with_extension"}
	capabilityValues = map[string][]string{"boot_mode": {"bios", "uefi"}, "disk_label": {"gpt", "msdos"}}
)

// properties checks those that Ironic stores unread, and refuses later.
func (c *checker) properties() {
	const field = "ironic.properties"
	s := &c.Spec
	if len(s.Ironic.Properties) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.Ironic.Properties)) {
		if !patchable.MatchString(key) {
			c.warn(field, "Ironic cannot change "+quote(key)+" on a node that exists; use only letters, digits and - _")
		}
	}
	hints, _ := s.Ironic.Properties["root_device"].(map[string]any)
	// Ironic reads these only for a disk, and only where the deployment has no hints of its own.
	read := c.deploys() && s.RootDeviceHints == nil && (s.Image == nil || s.Image.Format != LiveISO)
	for _, key := range slices.Sorted(maps.Keys(hints)) {
		if !slices.Contains(ironicHints, key) {
			c.report(errorIf(read), field+".root_device", "Ironic has no hint "+quote(key)+yamldoc.Suggest(key, ironicHints))
		}
	}
	capabilities, _ := s.Ironic.Properties["capabilities"].(string)
	for entry := range strings.SplitSeq(capabilities, ",") {
		key, value, _ := strings.Cut(entry, ":")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		replaced := key == "boot_mode" && s.BootMode != ""
		if values := capabilityValues[key]; values != nil && value != "" && !replaced && !slices.Contains(values, value) {
			c.undeployable(field+".capabilities", key+" must be "+strings.Join(values, " or "))
		}
	}
}

func badTrait(trait string) bool { return len(trait) > longestName || !traitName.MatchString(trait) }

func (c *checker) notLonger(field, text string, longest int) {
	if utf8.RuneCountInString(text) > longest {
		c.fail(field, fmt.Sprintf("Ironic takes at most %d characters", longest))
	}
}
