package ironic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

const portFields = "uuid,node_uuid,address,pxe_enabled,physical_network,local_link_connection,portgroup_uuid"

type wireNode struct {
	UUID   string `json:"uuid"`
	Name   string `json:"name"`
	Driver string `json:"driver"`
	wireInterfaces

	ProvisionState   string   `json:"provision_state"`
	PowerState       string   `json:"power_state"`
	TargetPowerState string   `json:"target_power_state"`
	CleanStep        wireStep `json:"clean_step"`
	DeployStep       wireStep `json:"deploy_step"`
	ServiceStep      wireStep `json:"service_step"`
	LastError        string   `json:"last_error"`
	Reservation      string   `json:"reservation"`

	Maintenance       bool   `json:"maintenance"`
	MaintenanceReason string `json:"maintenance_reason"`
	Fault             string `json:"fault"`
	Protected         bool   `json:"protected"`
	AutomatedClean    *bool  `json:"automated_clean"`
	DisablePowerOff   bool   `json:"disable_power_off"`
	Retired           bool   `json:"retired"`
	ParentNode        string `json:"parent_node"`

	Description    string `json:"description"`
	ChassisUUID    string `json:"chassis_uuid"`
	ConsoleEnabled bool   `json:"console_enabled"`

	Internal struct {
		CleanSteps      []wireStep `json:"clean_steps"`
		AgentURL        string     `json:"agent_url"`
		Heartbeat       wireTime   `json:"agent_last_heartbeat"`
		AutomaticLessee bool       `json:"automatic_lessee"`
		wireErasing
	} `json:"driver_internal_info"`

	InstanceUUID   string   `json:"instance_uuid"`
	ResourceClass  string   `json:"resource_class"`
	ConductorGroup string   `json:"conductor_group"`
	Shard          string   `json:"shard"`
	Traits         []string `json:"traits"`
	Owner          string   `json:"owner"`
	Lessee         string   `json:"lessee"`

	DriverInfo       json.RawMessage `json:"driver_info"`
	InstanceInfo     json.RawMessage `json:"instance_info"`
	Properties       json.RawMessage `json:"properties"`
	Extra            json.RawMessage `json:"extra"`
	NetworkData      json.RawMessage `json:"network_data"`
	RAIDConfig       json.RawMessage `json:"raid_config"`
	TargetRAIDConfig json.RawMessage `json:"target_raid_config"`

	UpdatedAt            wireTime `json:"updated_at"`
	ProvisionUpdatedAt   wireTime `json:"provision_updated_at"`
	InspectionFinishedAt wireTime `json:"inspection_finished_at"`
}

type wireInterfaces struct {
	BIOS       string `json:"bios_interface"`
	Boot       string `json:"boot_interface"`
	Console    string `json:"console_interface"`
	Deploy     string `json:"deploy_interface"`
	Firmware   string `json:"firmware_interface"`
	Inspect    string `json:"inspect_interface"`
	Management string `json:"management_interface"`
	Network    string `json:"network_interface"`
	Power      string `json:"power_interface"`
	RAID       string `json:"raid_interface"`
	Rescue     string `json:"rescue_interface"`
	Storage    string `json:"storage_interface"`
	Vendor     string `json:"vendor_interface"`
}

// wireErasing has the fields of drift.EraseSettings.
type wireErasing struct {
	RandomPasses  int  `json:"agent_erase_devices_iterations"`
	Zeros         bool `json:"agent_erase_devices_zeroize"`
	NVMe          bool `json:"agent_enable_nvme_secure_erase"`
	ATA           bool `json:"agent_enable_ata_secure_erase"`
	FallsBack     bool `json:"agent_continue_if_secure_erase_failed"`
	SkipsReadOnly bool `json:"agent_erase_skip_read_only"`
}

type wireStep struct {
	Interface string `json:"interface"`
	Step      string `json:"step"`
}

func (s wireStep) name() string {
	if s.Step == "" {
		return ""
	}
	return s.Interface + "." + s.Step
}

// wireTime reads a time with or without a zone: Ironic keeps UTC.
type wireTime time.Time

func (t *wireTime) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339Nano, string(text))
	if err != nil {
		parsed, err = time.Parse("2006-01-02T15:04:05.999999999", string(text))
	}
	*t = wireTime(parsed.UTC())
	return err
}

type wirePort struct {
	UUID            string          `json:"uuid,omitempty"`
	NodeUUID        string          `json:"node_uuid"`
	Address         string          `json:"address"`
	PXE             bool            `json:"pxe_enabled"`
	PhysicalNetwork string          `json:"physical_network,omitempty"`
	LocalLink       json.RawMessage `json:"local_link_connection,omitempty"`
	Group           string          `json:"portgroup_uuid,omitempty"`
}

// decoder turns one answer into nodes and ports. A fleet repeats itself, so equal strings and
// objects are decoded and stored once.
type decoder struct {
	strings    map[string]string
	objects    map[string]map[string]any
	interfaces map[wireInterfaces]map[string]string
}

func newDecoder() *decoder {
	return &decoder{
		strings:    map[string]string{},
		objects:    map[string]map[string]any{},
		interfaces: map[wireInterfaces]map[string]string{},
	}
}

func (d *decoder) node(w *wireNode) (*drift.Node, error) {
	// Without extra, one of our own nodes would pass for a stranger's.
	if w.UUID == "" || w.ProvisionState == "" || w.Driver == "" || w.Extra == nil {
		return nil, errors.New("a node lacks its uuid, provision_state, driver or extra")
	}
	n := d.plainFields(w)
	err := cmp.Or(
		d.object(&n.DriverInfo, w.DriverInfo),
		d.object(&n.InstanceInfo, w.InstanceInfo),
		d.object(&n.Properties, w.Properties),
		d.object(&n.Extra, w.Extra),
		d.object(&n.NetworkData, w.NetworkData),
		d.object(&n.RAIDConfig, w.RAIDConfig),
		d.object(&n.TargetRAIDConfig, w.TargetRAIDConfig))
	if err != nil {
		return nil, fmt.Errorf("node %s: %w", w.UUID, err)
	}
	n.NetworkData = nodespec.CompactNetworkData(n.NetworkData)
	for _, step := range w.Internal.CleanSteps {
		n.CleanSteps = append(n.CleanSteps, d.text(step.name()))
	}
	// Ironic forgets the ramdisk's address as it powers a machine off, and keeps the heartbeat.
	if w.Internal.AgentURL != "" {
		n.RamdiskHeard = time.Time(w.Internal.Heartbeat)
	}
	dropRedacted(n)
	return n, nil
}

// dropRedacted removes the text that Ironic puts in place of a hidden value, even of a null one.
func dropRedacted(n *drift.Node) {
	hidden := func(text string) bool {
		return strings.HasPrefix(text, "** Redacted") || strings.HasPrefix(text, "** Value Redacted")
	}
	if content, _ := n.DriverInfo["content"].(string); hidden(content) {
		n.DriverInfo, n.Redacted = nil, true
	}
	if hidden(n.LastError) {
		n.LastError, n.Redacted = "", true
	}
	if hidden(n.Reservation) {
		n.Reservation, n.Redacted = "", true
	}
}

// plainFields returns a node with everything but its objects.
func (d *decoder) plainFields(w *wireNode) *drift.Node {
	return &drift.Node{
		UUID:       w.UUID,
		Name:       w.Name,
		Driver:     d.text(w.Driver),
		Interfaces: d.interfacesOf(w.wireInterfaces),

		ProvisionState:   d.text(w.ProvisionState),
		PowerState:       d.text(w.PowerState),
		TargetPowerState: d.text(w.TargetPowerState),
		Step:             cmp.Or(w.CleanStep.name(), w.DeployStep.name(), w.ServiceStep.name()),
		Reservation:      w.Reservation,

		// Ironic gives its error as the reason for maintenance. Only while the two are equal can its
		// maintenance be told from a person's, so they are masked alike.
		LastError:         maskURLs(w.LastError),
		MaintenanceReason: maskURLs(w.MaintenanceReason),
		Maintenance:       w.Maintenance,
		Fault:             w.Fault,
		Protected:         w.Protected,
		AutomatedClean:    w.AutomatedClean,
		DisablePowerOff:   w.DisablePowerOff,
		Retired:           w.Retired,
		Parent:            w.ParentNode,

		Description:    d.text(w.Description),
		Chassis:        d.text(w.ChassisUUID),
		ConsoleEnabled: w.ConsoleEnabled,

		InstanceUUID:   w.InstanceUUID,
		ResourceClass:  d.text(w.ResourceClass),
		ConductorGroup: d.text(w.ConductorGroup),
		Shard:          d.text(w.Shard),
		Traits:         d.sorted(w.Traits),
		Owner:          d.text(w.Owner),
		Lessee:         d.text(w.Lessee),

		AutomaticLessee: w.Internal.AutomaticLessee,
		Erasing:         drift.EraseSettings(w.Internal.wireErasing),

		UpdatedAt:            time.Time(w.UpdatedAt),
		ProvisionUpdatedAt:   time.Time(w.ProvisionUpdatedAt),
		InspectionFinishedAt: time.Time(w.InspectionFinishedAt),
	}
}

func (d *decoder) sorted(texts []string) (sorted []string) {
	for _, text := range texts {
		sorted = append(sorted, d.text(text))
	}
	slices.Sort(sorted)
	return sorted
}

func (d *decoder) port(w *wirePort) (drift.Port, error) {
	if w.UUID == "" || w.NodeUUID == "" || w.Address == "" {
		return drift.Port{}, errors.New("a port lacks its uuid, node_uuid or address")
	}
	port := drift.Port{
		UUID: w.UUID, NodeUUID: d.text(w.NodeUUID), MAC: strings.ToLower(w.Address),
		PXE: w.PXE, PhysicalNetwork: d.text(w.PhysicalNetwork), Group: d.text(w.Group),
	}
	err := d.object(&port.LocalLink, w.LocalLink)
	return port, err
}

func (d *decoder) interfacesOf(w wireInterfaces) map[string]string {
	if known, ok := d.interfaces[w]; ok {
		return known
	}
	byKind := map[string]string{
		"bios": w.BIOS, "boot": w.Boot, "console": w.Console, "deploy": w.Deploy, "firmware": w.Firmware,
		"inspect": w.Inspect, "management": w.Management, "network": w.Network, "power": w.Power,
		"raid": w.RAID, "rescue": w.Rescue, "storage": w.Storage, "vendor": w.Vendor,
	}
	maps.DeleteFunc(byKind, func(_, name string) bool { return name == "" })
	d.interfaces[w] = byKind
	return byKind
}

func (d *decoder) object(into *map[string]any, raw json.RawMessage) error {
	if known, ok := d.objects[string(raw)]; ok || raw == nil {
		*into = known
		return nil
	}
	var object map[string]any
	if decodeJSON(raw, &object) != nil {
		return errors.New("a field that must be an object is not one")
	}
	if len(object) > 0 {
		*into = d.compact(object)
	}
	d.objects[string(raw)] = *into
	return nil
}

func (d *decoder) compact(object map[string]any) map[string]any {
	compact := make(map[string]any, len(object))
	for key, value := range object {
		switch v := value.(type) {
		case string:
			value = d.text(v)
		case map[string]any:
			value = d.compact(v)
		}
		compact[d.text(key)] = value
	}
	return compact
}

func (d *decoder) text(s string) string {
	if known, ok := d.strings[s]; ok {
		return known
	}
	d.strings[s] = s
	return s
}
