package query

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/parallel"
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

// encodeEach gives the JSON of something about each host. That is most of an export's work, so it uses every core.
func encodeEach(hosts []*drift.HostReport, about func(*drift.HostReport) any) []json.RawMessage {
	encoded := make([]json.RawMessage, len(hosts))
	parallel.Each(len(hosts), runtime.GOMAXPROCS(0), func(i int) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(about(hosts[i])) // it is made of strings
		encoded[i] = text.Bytes()
	})
	return encoded
}

// Group is one of an Ansible inventory. Hosts holds each one's variables.
type Group struct {
	Hosts    map[string]json.RawMessage `json:"hosts"`
	Children map[string]Group           `json:"children,omitempty"`
}

// Ansible returns an inventory which, as JSON, its yaml plug-in reads.
func Ansible(site string, hosts []*drift.HostReport) map[string]Group {
	hosts = declared(hosts)
	all := Group{make(map[string]json.RawMessage, len(hosts)), map[string]Group{}}
	for i, vars := range encodeEach(hosts, func(h *drift.HostReport) any { return ansibleVars(site, h) }) {
		h := hosts[i]
		all.Hosts[h.Name] = vars
		groups := []string{"metalsync_verdict_" + string(h.Verdict)}
		if h.Wanted != nil {
			groups = append(groups, "metalsync_state_"+h.Wanted.State)
		}
		for key, value := range h.Labels {
			groups = append(groups, key+"_"+value)
		}
		for _, name := range groups {
			if name = identifier(name); all.Children[name].Hosts == nil {
				all.Children[name] = Group{Hosts: map[string]json.RawMessage{}}
			}
			all.Children[name].Hosts[h.Name] = nil
		}
	}
	return map[string]Group{"all": all}
}

func ansibleVars(site string, h *drift.HostReport) map[string]any {
	labels := map[string]any{}
	for key, value := range h.Labels {
		labels[key] = literal(value)
	}
	vars := make(map[string]any, len(exported)+4)
	vars["metalsync_labels"] = labels
	describe(site, h, func(name, value string) { vars["metalsync_"+name] = literal(value) })
	if name := hostName(h); name != h.Name {
		vars["ansible_host"] = name
	}
	return vars
}

// literal keeps Ansible from taking a BMC's text for a template, which could run a command.
func literal(text string) any {
	if strings.Contains(text, "{") || strings.HasPrefix(text, "#jinja2") {
		return map[string]string{"__ansible_unsafe": text}
	}
	return text
}

// targetGroup is one entry of a file for Prometheus's file_sd_configs.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Prometheus returns a target for each host. What can change by itself is only there for relabelling,
// since a new label would begin a new series.
func Prometheus(site string, hosts []*drift.HostReport) []json.RawMessage {
	return encodeEach(declared(hosts), func(h *drift.HostReport) any {
		labels := make(map[string]string, len(exported)+len(h.Labels)+3)
		// Two keys may come to one name.
		for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
			labels[identifier(key)] = h.Labels[key]
		}
		labels["host"] = h.Name
		describe(site, h, func(name, value string) { labels["__meta_metalsync_"+name] = value })
		return targetGroup{[]string{hostName(h)}, labels}
	})
}
