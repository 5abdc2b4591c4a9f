package sim

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// field is one attribute of a node in the API.
type field struct {
	name  string
	since int
	// at returns a pointer into the node, an interfaceKind, or a constant.
	at       func(*Node) any
	writable bool
}

type interfaceKind string

const writable, readOnly = true, false

var nodeFields = append([]field{
	{"uuid", 1, func(n *Node) any { return &n.UUID }, readOnly},
	{"name", 5, func(n *Node) any { return &n.Name }, writable},
	{"driver", 1, func(n *Node) any { return &n.Driver }, writable},
	{"provision_state", 1, func(n *Node) any { return &n.ProvisionState }, readOnly},
	{"target_provision_state", 1, func(n *Node) any { return &n.TargetProvisionState }, readOnly},
	{"power_state", 1, func(n *Node) any { return &n.PowerState }, readOnly},
	{"target_power_state", 1, func(n *Node) any { return &n.TargetPowerState }, readOnly},
	{"last_error", 1, func(n *Node) any { return &n.LastError }, readOnly},
	{"reservation", 1, func(n *Node) any { return &n.Reservation }, readOnly},
	{"maintenance", 1, func(n *Node) any { return &n.Maintenance }, writable},
	{"maintenance_reason", 1, func(n *Node) any { return &n.MaintenanceReason }, readOnly},
	{"fault", 42, func(n *Node) any { return &n.Fault }, readOnly},
	{"protected", 48, func(n *Node) any { return &n.Protected }, writable},
	{"protected_reason", 48, func(n *Node) any { return &n.ProtectedReason }, writable},
	{"retired", 61, func(n *Node) any { return &n.Retired }, writable},
	{"retired_reason", 61, func(n *Node) any { return &n.RetiredReason }, writable},
	{"automated_clean", 47, func(n *Node) any { return &n.AutomatedClean }, writable},
	{"secure_boot", 75, func(n *Node) any { return &n.SecureBoot }, readOnly},
	{"boot_mode", 75, func(n *Node) any { return &n.BootMode }, readOnly},
	{"disable_power_off", sinceDisablePowerOff, func(n *Node) any { return &n.DisablePowerOff }, writable},
	{"instance_uuid", 1, func(n *Node) any { return &n.InstanceUUID }, writable},
	{"resource_class", 21, func(n *Node) any { return &n.ResourceClass }, writable},
	{"conductor_group", 46, func(n *Node) any { return &n.ConductorGroup }, writable},
	{"shard", 82, func(n *Node) any { return &n.Shard }, writable},
	{"description", 51, func(n *Node) any { return &n.Description }, writable},
	{"owner", 50, func(n *Node) any { return &n.Owner }, writable},
	{"lessee", 65, func(n *Node) any { return &n.Lessee }, writable},
	{"traits", 37, func(n *Node) any { return &n.Traits }, readOnly},
	{"driver_info", 1, func(n *Node) any { return &n.DriverInfo }, writable},
	{"instance_info", 1, func(n *Node) any { return &n.InstanceInfo }, writable},
	{"properties", 1, func(n *Node) any { return &n.Properties }, writable},
	{"extra", 1, func(n *Node) any { return &n.Extra }, writable},
	{"network_data", 66, func(n *Node) any { return &n.NetworkData }, writable},
	{"raid_config", 12, func(n *Node) any { return &n.RAIDConfig }, readOnly},
	{"target_raid_config", 12, func(n *Node) any { return &n.TargetRAIDConfig }, readOnly},
	{"clean_step", 7, func(n *Node) any { return &n.CleanStep }, readOnly},
	{"deploy_step", 44, func(n *Node) any { return &n.DeployStep }, readOnly},
	{"service_step", sinceService, func(n *Node) any { return &n.ServiceStep }, readOnly},
	{"created_at", 1, func(n *Node) any { return &n.CreatedAt }, readOnly},
	{"updated_at", 1, func(n *Node) any { return &n.UpdatedAt }, readOnly},
	{"provision_updated_at", 1, func(n *Node) any { return &n.ProvisionUpdatedAt }, readOnly},
	{"inspection_started_at", 6, func(n *Node) any { return &n.InspectionStartedAt }, readOnly},
	{"inspection_finished_at", 6, func(n *Node) any { return &n.InspectionFinishedAt }, readOnly},
	{"parent_node", sinceChildren, func(n *Node) any { return &n.ParentNode }, writable},
	{"driver_internal_info", 3, func(n *Node) any { return &n.DriverInternalInfo }, readOnly},
	constant("console_enabled", 1, false),
	constant("conductor", 49, conductorName),
	constant("chassis_uuid", 1, nil),
	constant("allocation_uuid", 52, nil),
}, interfaceFields()...)

func constant(name string, since int, value any) field {
	return field{name, since, func(*Node) any { return value }, readOnly}
}

func interfaceFields() []field {
	since := map[string]int{
		"boot": 31, "console": 31, "deploy": 31, "inspect": 31, "management": 31, "power": 31, "raid": 31, "vendor": 31,
		"network": 20, "storage": 33, "rescue": 38, "bios": 40, "firmware": sinceFirmware,
	}
	var fields []field
	for _, kind := range slices.Sorted(maps.Keys(since)) {
		fields = append(fields, field{kind + "_interface", since[kind], func(*Node) any { return interfaceKind(kind) }, writable})
	}
	return fields
}

// field finds a field that this release has.
func (cfg *config) field(name string) (field, bool) {
	at := slices.IndexFunc(nodeFields, func(f field) bool { return f.name == name && f.since <= cfg.options.Microversion })
	if at < 0 {
		return field{}, false
	}
	return nodeFields[at], true
}

func nullable(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func timestamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000000-07:00")
}

func orEmpty(o object) object {
	if o == nil {
		return object{}
	}
	return o
}

// get returns the field as JSON would have it, secrets included.
func (f field) get(n *Node) any {
	switch at := f.at(n).(type) {
	case *string:
		if f.name == "conductor_group" {
			return *at
		}
		return nullable(*at)
	case interfaceKind:
		return nullable(n.Interfaces[string(at)])
	case *bool:
		return *at
	case **bool:
		if *at == nil {
			return nil
		}
		return **at
	case *time.Time:
		return timestamp(*at)
	case *[]string:
		return append([]string{}, *at...)
	case *object:
		return orEmpty(*at)
	default:
		return at
	}
}

// set stores a client's value. Null empties any field.
func (f field) set(n *Node, value any) error {
	s, isString := value.(string)
	flag, isFlag := asFlag(value)
	var fits bool
	switch at := f.at(n).(type) {
	case *string:
		*at, fits = s, isString
	case interfaceKind:
		n.Interfaces = merged(n.Interfaces, map[string]string{string(at): s})
		fits = isString
	case *bool:
		*at, fits = flag, isFlag
	case **bool:
		*at, fits = nil, isFlag
		if isFlag {
			*at = &flag
		}
	case *object:
		*at, fits = value.(object)
	}
	if !fits && value != nil {
		return badRequest("Schema error for %s: %v is not of the right type", f.name, value)
	}
	return nil
}

// asFlag takes a boolean also as text, as Ironic does.
func asFlag(value any) (flag, isFlag bool) {
	if s, isString := value.(string); isString {
		return isTrue(s), isTrue(s) || strings.EqualFold(s, "false")
	}
	flag, isFlag = value.(bool)
	return flag, isFlag
}

// appendNode encodes by hand, since a listing of 100,000 nodes would spend its time sorting keys.
func appendNode(b []byte, n *Node, fields []field) []byte {
	b = append(b, '{')
	for at, f := range fields {
		if at > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, '"'), f.name...), '"', ':')
		value := f.get(n)
		switch f.name {
		case "driver_info", "driver_internal_info":
			value = masked(child(value))
		case "instance_info":
			value = masked(child(value), "configdrive", "image_url")
		}
		if value == nil {
			b = append(b, "null"...)
		} else {
			b = appendJSON(b, value)
		}
	}
	return append(b, '}')
}

const mask = "******"

var secretInText = regexp.MustCompile(`(?i)((?:password|token|secret)[0-9]*\s*=\s*)[^\s'"]+`)

func isSecretKey(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "password") || strings.Contains(key, "secret") || strings.Contains(key, "token")
}

// masked hides secrets as the API does. The keys in alsoSecret are hidden whatever they hold.
func masked(info object, alsoSecret ...string) object {
	shown := make(object, len(info))
	for key, value := range info {
		nested, isObject := value.(object)
		switch {
		case slices.Contains(alsoSecret, key), isSecretKey(key) && !isObject:
			value = mask
		case isObject:
			value = masked(nested)
		case strings.Contains(text(value), "="):
			value = secretInText.ReplaceAllString(text(value), "${1}"+mask)
		}
		shown[key] = value
	}
	return shown
}
