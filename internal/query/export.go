package query

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// exported names what other tools are told of each host.
var exported = func() map[string]Field {
	fields := map[string]Field{}
	for name, path := range map[string]string{
		"verdict": "verdict", "reason": "reason", "state": "state", "provision_state": "provisionState", "power": "power", "health": "health",
		"manufacturer": "manufacturer", "model": "model", "serial": "serial", "service_tag": "serviceTag", "bios_version": "biosVersion",
		"bmc_version": "bmcVersion", "bmc": "bmc", "boot_mac": "bootMAC", "image": "image", "node_uuid": "node.uuid",
	} {
		fields[name], _ = findField(path)
	}
	return fields
}()

// validName leaves out the name of a broken host, in which Ansible could find a range or a port.
var validName = regexp.MustCompile(`^[\w.~-]+$`)

// declared leaves out orphaned nodes, which are no hosts of the fleet and may have the name of one.
func declared(hosts []*drift.HostReport) []*drift.HostReport {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *drift.HostReport) bool { return h.Verdict == drift.Orphan || !validName.MatchString(h.Name) })
}

func describe(site string, h *drift.HostReport, add func(name, value string)) {
	add("site", site)
	for name, f := range exported {
		if value := f.Text(h); value != "" {
			add(name, value)
		}
	}
	if h.Wanted != nil && h.Wanted.BMC != "" {
		add("bmc_host", bmcHost(h.Wanted.BMC))
	}
}

// bmcHost takes the host, with any port, from a report's description of a BMC.
func bmcHost(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	address, _, _ = strings.Cut(address, "/")
	return address
}

// hostName is the name that the machine is given, which has no namespace.
func hostName(h *drift.HostReport) string { return h.Name[strings.LastIndexByte(h.Name, '~')+1:] }

// identifier is fit for a group of Ansible's and a label of Prometheus's, which keeps those that begin with "__".
func identifier(text string) string {
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, text)
	if text == "" || text[0] <= '9' || text[0] == '_' {
		return "label_" + text
	}
	return text
}

// Group is one of an Ansible inventory. Hosts holds each one's variables.
type Group struct {
	Hosts    map[string]map[string]any `json:"hosts"`
	Children map[string]Group          `json:"children,omitempty"`
}

// Ansible returns an inventory which, as JSON, its yaml plug-in reads.
func Ansible(site string, hosts []*drift.HostReport) map[string]Group {
	all := Group{map[string]map[string]any{}, map[string]Group{}}
	for _, h := range declared(hosts) {
		groups := []string{"metalsync_verdict_" + string(h.Verdict)}
		if h.Wanted != nil {
			groups = append(groups, "metalsync_state_"+h.Wanted.State)
		}
		labels := map[string]any{}
		for key, value := range h.Labels {
			labels[key], groups = literal(value), append(groups, key+"_"+value)
		}
		vars := make(map[string]any, len(exported)+4)
		vars["metalsync_labels"] = labels
		describe(site, h, func(name, value string) { vars["metalsync_"+name] = literal(value) })
		if name := hostName(h); name != h.Name {
			vars["ansible_host"] = name
		}
		all.Hosts[h.Name] = vars
		for _, name := range groups {
			if name = identifier(name); all.Children[name].Hosts == nil {
				all.Children[name] = Group{Hosts: map[string]map[string]any{}}
			}
			all.Children[name].Hosts[h.Name] = nil
		}
	}
	return map[string]Group{"all": all}
}

// literal keeps Ansible from taking a BMC's text for a template, which could run a command.
func literal(text string) any {
	if strings.Contains(text, "{") || strings.HasPrefix(text, "#jinja2") {
		return map[string]string{"__ansible_unsafe": text}
	}
	return text
}

// TargetGroup is one entry of a file for Prometheus's file_sd_configs.
type TargetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Prometheus returns a target for each host. What can change by itself is only there for relabelling,
// since a new label would begin a new series.
func Prometheus(site string, hosts []*drift.HostReport) []TargetGroup {
	groups := []TargetGroup{}
	for _, h := range declared(hosts) {
		labels := make(map[string]string, len(exported)+len(h.Labels)+3)
		// Two keys may come to one name.
		for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
			labels[identifier(key)] = h.Labels[key]
		}
		labels["host"] = h.Name
		describe(site, h, func(name, value string) { labels["__meta_metalsync_"+name] = value })
		groups = append(groups, TargetGroup{[]string{hostName(h)}, labels})
	}
	return groups
}
