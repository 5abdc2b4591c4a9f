package convert

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/macaddr"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// flatLimit is the most hosts that share a directory. Git rewrites a whole directory for each change in it.
const flatLimit = 1000

// Imported is the inventory of an Ironic's nodes.
type Imported struct {
	// Files are profiles.yaml, where hosts have settings in common, and one file a host beside it.
	Files []File
	// Warnings each name a host.
	Warnings []string
	// Undeclared each name something that stays on the nodes of some hosts.
	Undeclared []string
	// Credentials are the secrets that the user must supply: Ironic never shows a password.
	Credentials []Credential
}

// Credential is a secret that imported hosts name. Hosts with one user name share it.
type Credential struct {
	Name, Username string
	// Hosts is how many use it.
	Hosts int
}

// Import is that of an Importer that knows only the nodes.
func Import(nodes []*drift.Node) (*Imported, error) { return Importer{}.Import(nodes) }

// Importer holds what the site knows of its Ironic.
type Importer struct {
	// Tenants says that it has tenants, even if no node shows one.
	Tenants bool
	// Attached has, by node UUID, what the nodes do not show of their ports, port groups and volumes.
	Attached map[string][]Attached
}

// Attached is a "port", a "port group" or another thing of a node's, with the names of its fields that are set.
type Attached struct {
	Kind   string
	Fields []string
}

// Import declares nodes as they are, so that a plan has no steps. It changes no node.
func (site Importer) Import(nodes []*drift.Node) (*Imported, error) {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b *drift.Node) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.UUID, b.UUID))
	})
	im := newImporter(site.Tenants || slices.ContainsFunc(nodes, showsTenants))
	for _, node := range nodes {
		for _, port := range node.Ports {
			im.switchPorts[switchPortOf(port)]++
		}
	}
	hosts := make([]*host, len(nodes))
	for i, node := range nodes {
		hosts[i] = im.host(node)
		im.leaveAttached(hosts[i], node, site.Attached[node.UUID])
	}
	specs, profiles, err := factor(hosts)
	if err != nil {
		return nil, err
	}
	out := &Imported{}
	if len(profiles) > 0 {
		out.Files = append(out.Files, File{Path: "profiles.yaml", Data: profiles})
	}
	fileNames := names{"profiles": 1} // taken
	for i, h := range hosts {
		text, err := marshal("Host", h.name, nil, specs[i])
		if err != nil {
			return nil, err
		}
		name := fileNames.unique(safeName(h.name)) + ".yaml"
		if len(hosts) > flatLimit {
			name = fmt.Sprintf("%02x/%s", byte(crc32.ChecksumIEEE([]byte(h.name))), name)
		}
		out.Files = append(out.Files, File{Path: name, Data: text})
	}
	loaded, err := load(out.Files...)
	if err != nil {
		return nil, err
	}
	for _, p := range loaded.Problems {
		if p.Severity == inventory.Error {
			im.warnings = append(im.warnings, toCorrect(p))
		}
	}
	out.Warnings, out.Undeclared, out.Credentials = im.warnings, im.undeclaredLines(), im.credentials
	return out, nil
}

// HostDocument declares one node as it is, without a profile.
func HostDocument(node *drift.Node) ([]byte, error) {
	return newImporter(showsTenants(node)).host(node).marshal()
}

type importer struct {
	tenants     bool
	warnings    []string
	credentials []Credential
	// byUsername indexes credentials.
	byUsername  map[string]int
	secretNames names
	validImages map[inventory.Image]bool
	// undeclared lists the hosts by what stays on their nodes.
	undeclared map[string][]string
	// switchPorts counts the ports that name each. The inventory lets only one host do so.
	switchPorts map[string]int
}

func newImporter(tenants bool) *importer {
	return &importer{
		tenants: tenants, byUsername: map[string]int{}, validImages: map[inventory.Image]bool{},
		undeclared: map[string][]string{}, switchPorts: map[string]int{},
	}
}

func (im *importer) warn(h *host, format string, args ...any) {
	im.warnings = append(im.warnings, "Host "+quote(h.name)+": "+fmt.Sprintf(format, args...))
}

func (im *importer) host(node *drift.Node) *host {
	h := &host{name: cmp.Or(node.Name, "node-"+node.UUID)}
	if node.Name == "" {
		im.warn(h, "the node has no name; taking it over will give it this one")
	}
	pooled := im.tenants && pools(node)
	if !pooled {
		im.goal(h, node)
	}
	for _, key := range describe(node, &h.spec) {
		im.warn(h, "%s stays on the node, but is not declared", keyName("properties.", key))
	}
	if h.spec.BMC.Address != "" {
		h.spec.BMC.CredentialsName = im.credential(nodespec.Text(node.DriverInfo[nodePrefix(node)+"_username"]))
	} else {
		im.warn(h, "the node has no BMC address that can be read")
	}
	h.spec.BootMACAddress = bootMAC(node.Ports)
	if power := node.Power(); power == "on" || power == "off" && !node.DisablePowerOff {
		h.spec.Online = new(power == "on")
	}
	if pooled {
		h.spec = asPooled(h.spec, node)
	}
	im.description(h, node)
	im.cabling(h, node)
	im.leaveFields(h, node)
	return h
}

// emptyStates are those in which Ironic has deployed nothing, other than manageable and available.
var emptyStates = []string{
	"enroll", "verifying", "inspecting", "inspect wait", "inspect failed",
	"cleaning", "clean wait", "clean failed", "clean hold",
}

func (im *importer) goal(h *host, node *drift.Node) {
	spec := &h.spec
	state := inventory.State(node.ProvisionState)
	switch {
	case state == inventory.Available:
		spec.State = state
	case state == inventory.Manageable, slices.Contains(emptyStates, node.ProvisionState):
		spec.State = inventory.Manageable
	default:
		spec.ExternallyProvisioned = true
		im.contents(h, node)
	}
	if !spec.ExternallyProvisioned && node.InspectionFinishedAt.IsZero() {
		spec.InspectionMode = inventory.InspectDisabled
	}
	if state != spec.State && state != inventory.Active {
		spec.Hold = &inventory.Hold{Reason: "imported in the state " + node.ProvisionState}
		im.warn(h, "the state %s is no goal, so the host is on hold; choose its state, and remove the hold", quote(node.ProvisionState))
	}
}

func (im *importer) contents(h *host, node *drift.Node) {
	image := nodespec.NodeImage(node)
	if image == nil {
		return
	}
	if nodespec.Converted(node) {
		im.warn(h, "the image is left out: Ironic converted it, and knows only the checksum of its own copy")
		return
	}
	if mayHoldSecret(image) || !im.valid(*image) {
		im.warn(h, "the image is left out: it is masked, may hold a secret, or is not a valid URL and checksum")
		return
	}
	h.spec.Image = image
	if device, _ := node.InstanceInfo["root_device"].(map[string]any); len(device) > 0 && image.Format != inventory.LiveISO {
		h.spec.RootDeviceHints = hintsOf(device)
		if h.spec.RootDeviceHints == nil {
			im.warn(h, "the root device hints are left out: a Host cannot express them")
		}
	}
}

// valid asks the inventory, whose rules these are.
func (im *importer) valid(image inventory.Image) bool {
	valid, known := im.validImages[image]
	if !known {
		valid = tryOut(inventory.Spec{Image: &image, ExternallyProvisioned: true}) != nil
		im.validImages[image] = valid
	}
	return valid
}

func (im *importer) credential(username string) string {
	i, known := im.byUsername[username]
	if !known {
		i = len(im.credentials)
		im.byUsername[username] = i
		im.credentials = append(im.credentials, Credential{Name: im.secretNames.unique(safeName("bmc-" + username)), Username: username})
	}
	im.credentials[i].Hosts++
	return im.credentials[i].Name
}

// bootMAC names only a port that already boots: any other would be changed.
func bootMAC(ports []drift.Port) string {
	for _, port := range ports {
		if mac, err := macaddr.Parse(port.MAC); err == nil && port.PXE {
			return mac
		}
	}
	return ""
}
