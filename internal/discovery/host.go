package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// Host is proposed for a machine. Nothing in it follows the machine's power or health.
type Host struct {
	Name, Profile string
	Labels        map[string]string

	Address, Credentials string
	Insecure             bool
	// BootMAC may be empty. WhyBootMAC explains either case.
	BootMAC, WhyBootMAC string
	// UUID is set only where the serial does not tell the machine from others.
	Serial, ServiceTag, UUID string

	Model string
	// NICs words each one of a machine that has several, for whoever declares its network.
	NICs []string
	// Unordered is set if there is a manifest, and it lacks the machine.
	Unordered bool
	// Remarks are for whoever reviews the host.
	Remarks []string
}

// declare makes a host of each fresh machine.
func (c *comparison) declare(deliveries map[*machine]delivery) {
	machines, taken := index[*machine]{}, map[string]bool{}
	for _, m := range c.machines {
		machines.add(m, m.marks())
	}
	for _, host := range c.site.Inventory.All() {
		taken[strings.ToLower(host.Name)] = true
	}
	for _, m := range c.fresh {
		shared := func(marks []string) bool {
			return len(c.hosts.find(marks)) > 0 || slices.ContainsFunc(machines.find(marks), func(other *machine) bool { return other != m })
		}
		h := c.hostOf(m, deliveries[m], shared)
		names := []string{h.Name, convert.NameAfter(m.label(), m.address), convert.NameAfter("", m.address)}
		if shared(marksOf([]string{m.label()}, "", nil)) {
			names[1] = ""
		}
		if h.Name = firstFree(names, taken); names[0] != "" && h.Name != names[0] {
			h.Remarks = append(h.Remarks, "The manifest calls it "+names[0]+", which is another host's name.")
		}
		c.Hosts = append(c.Hosts, h)
	}
}

// firstFree takes a name. If none is free, it numbers the last.
func firstFree(names []string, taken map[string]bool) string {
	last := names[len(names)-1]
	for i := 0; ; i++ {
		if i == len(names) {
			names = append(names, fmt.Sprint(last, "-", i-1))
		}
		if key := strings.ToLower(names[i]); key != "" && !taken[key] {
			taken[key] = true
			return names[i]
		}
	}
}

// hostOf gives only the manifest's name. shared reports whether another machine or host has any of some marks.
func (c *comparison) hostOf(m *machine, d delivery, shared func(marks []string) bool) Host {
	row := cmp.Or(d.row, &convert.Ordered{})
	h := Host{
		Name: row.Name, Labels: row.Labels, Profile: cmp.Or(row.Profile, c.o.Profile),
		Address: m.addressAs(cmp.Or(c.o.Scheme, schemeOf(m))), Credentials: m.bmc.credentials, Insecure: c.o.Insecure && !c.o.HTTP,
		Serial: m.Serial, ServiceTag: m.ServiceTag, Model: m.Model, Unordered: c.o.Manifest != nil && d == delivery{},
	}
	if !strings.HasPrefix(m.Model, m.Manufacturer) {
		h.Model = strings.TrimSpace(m.Manufacturer + " " + m.Model)
	}
	h.BootMAC, h.WhyBootMAC = bootMAC(m, row.MAC, func(mac string) bool { return shared(marksOf(nil, "", []string{mac})) })
	if (m.Serial == "" || shared(marksOf([]string{m.Serial}, "", nil))) && !shared(marksOf(nil, m.UUID, nil)) {
		h.UUID = m.UUID
	}
	if len(m.NICs) > 1 {
		for _, nic := range slices.SortedFunc(slices.Values(m.NICs), byID) {
			h.NICs = append(h.NICs, nic.MAC+" "+nic.ID)
		}
	}
	remark := func(applies bool, text string) {
		if applies {
			h.Remarks = append(h.Remarks, text)
		}
	}
	remark(h.Unordered, "It was not ordered: no row of the manifest fits it.")
	remark(d.ambiguous, "The manifest does not tell it from another machine, so nothing is taken from there.")
	remark(row.MAC != "" && h.BootMAC != row.MAC, "The manifest gives the MAC "+row.MAC+", which this machine lacks, or shares with another.")
	remark(m.Serial == "" && m.ServiceTag == "", "The BMC shows no serial.")
	remark(m.DPU, "It is a DPU, a card in another server.")
	return h
}

// schemeOf chooses network boot only for a BMC that is known to take no ISO.
func schemeOf(m *machine) string {
	unknown := m.Unread[drift.PartMedia] != "" && !m.Refusals[drift.PartMedia].Absent()
	if unknown || slices.ContainsFunc(m.Media, func(slot drift.Media) bool { return !slot.TakesNoISO }) {
		return "redfish-virtualmedia"
	}
	return "redfish"
}

// mostNICs keeps the hundreds of virtual functions of some cards out of a comment.
const mostNICs = 16

// Document is the host as YAML, with its reasons as comments.
func (h Host) Document() []byte {
	var text []byte
	line := func(format string, value string) {
		if value != "" {
			text = fmt.Appendf(text, format+"\n", scalar(value))
		}
	}
	comment := func(indent, words string) {
		if words != "" {
			text = append(text, indent+"# "+oneline.Mark(words)+"\n"...)
		}
	}
	for _, words := range append([]string{h.Model}, h.Remarks...) {
		comment("", words)
	}
	line("apiVersion: "+inventory.APIVersion+"\nkind: Host\nmetadata:\n  name: %s", h.Name)
	if len(h.Labels) > 0 {
		text = append(text, "  labels:\n"...)
	}
	for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
		text = fmt.Appendf(text, "    %s: %s\n", scalar(key), scalar(h.Labels[key]))
	}
	text = append(text, "spec:\n"...)
	line("  profile: %s", h.Profile)
	line("  bmc:\n    address: %s", h.Address)
	line("    credentialsName: %s", h.Credentials)
	if h.Insecure {
		text = append(text, "    disableCertificateVerification: true\n"...)
	}
	if h.BootMAC == "" {
		comment("  ", "No boot MAC: "+h.WhyBootMAC)
	} else {
		comment("  ", "Boot MAC: "+h.WhyBootMAC)
	}
	line("  bootMACAddress: %s", h.BootMAC)
	if len(h.NICs) > 0 {
		comment("  ", "NICs: "+phrase.Plain.List(h.NICs, mostNICs))
	}
	if h.Serial+h.ServiceTag+h.UUID != "" {
		text = append(text, "  expect:\n"...)
	}
	line("    serial: %s", h.Serial)
	line("    serviceTag: %s", h.ServiceTag)
	line("    uuid: %s", h.UUID)
	return text
}

var (
	plainScalar = regexp.MustCompile(`^(?:[A-Za-z][\w./-]*|[a-z][a-z0-9+-]*://[\w./:-]*\w)$`)
	keyword     = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// scalar quotes whatever some version of YAML might not read as text. Go's escapes are all YAML's too.
func scalar(value string) string {
	if plainScalar.MatchString(value) && !keyword.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}
