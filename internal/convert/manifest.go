package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// Manifest is a vendor's sheet of the machines that were ordered.
type Manifest struct {
	File string
	// Rows are in the sheet's order. Each has a serial, a service tag, a MAC or a BMC address.
	Rows []Ordered
	// Warnings point at lines of the sheet.
	Warnings []inventory.Problem
}

// Ordered is one machine of a manifest. What the sheet does not give is zero.
type Ordered struct {
	Line          int
	Name, Profile string
	Labels        map[string]string

	Serial, ServiceTag, MAC string
	BMC                     inventory.Address
}

// identifying are the columns by which a row can be matched with a machine.
var identifying = []column{colSerial, colServiceTag, colMAC, colAddress}

// ReadManifest reads a spreadsheet as Read does, but needs no BMC address and takes no login.
func ReadManifest(name string, data []byte) (*Manifest, error) {
	r, m := manifestReader{&reader{file: name, repeated: map[string]*tally{}}}, &Manifest{File: name}
	if text, ok := r.readText(data); ok {
		r.readManifest(string(text), m)
	}
	if len(r.errors) == 0 && len(m.Rows) == 0 {
		r.fail(1, "the sheet lists no machines")
	}
	if err := r.checkOrdered(m.Rows); err != nil {
		return nil, err
	}
	m.Warnings = r.allWarnings()
	return m, nil
}

type manifestReader struct{ *reader }

func (r manifestReader) readManifest(text string, m *Manifest) {
	// A lone known heading is the last resort, since a title above the header may look like one.
	s := findHeader(text, func(h header) bool { return h.identifies() && len(h.columns)+len(h.labels) > 1 })
	if s = cmp.Or(s, findHeader(text, header.identifies)); s == nil {
		r.fail(1, "the sheet has no serial, service tag, MAC or BMC column, or no header in the first %d lines: it needs one, as in %q",
			headerLines, "serial,name,rack")
		return
	}
	used := slices.Concat(identifying, []column{colName, colProfile, colLabels})
	if s.vague {
		delete(s.columns, colAddress)
	} else if _, found := s.columns[colAddress]; found {
		used = append(used, colProtocol, colPort, colSystem)
	}
	s.vague = false
	maps.DeleteFunc(s.columns, func(c column, _ int) bool { return !slices.Contains(used, c) })
	r.readSheet(s, func(w row) {
		if ordered, ok := r.readOrdered(w); ok {
			m.Rows = append(m.Rows, ordered)
		}
	})
}

func (h header) identifies() bool {
	return slices.ContainsFunc(identifying, func(c column) bool {
		_, found := h.columns[c]
		return found && (c != colAddress || !h.vague)
	})
}

func (r manifestReader) readOrdered(w row) (Ordered, bool) {
	if !r.unrounded(w) {
		return Ordered{}, false
	}
	if !slices.ContainsFunc(identifying, func(c column) bool { return w.given(c) != "" }) {
		r.warn(w.line, "the row has no serial, service tag, MAC or BMC address, so no machine can be matched with it")
		return Ordered{}, false
	}
	h := &host{name: w.text(colName), line: w.line}
	r.cleanName(h)
	r.readLabels(w, h)
	r.addMAC(h, w.line, w.given(colMAC))
	if w.given(colAddress) != "" {
		r.readAddress(w, h)
	}
	address, _ := inventory.ParseAddress(h.spec.BMC.Address) // zero for a row without one
	return Ordered{
		Line: w.line, Name: h.name, Profile: w.text(colProfile), Labels: h.labels,
		Serial: w.given(colSerial), ServiceTag: w.given(colServiceTag), MAC: h.spec.BootMACAddress, BMC: address,
	}, true
}

// given leaves out what a vendor writes where a line of the order has no such value.
func (w row) given(c column) string {
	if slices.Contains([]string{"", "na", "n/a", "none", "tba", "tbd"}, strings.ToLower(strings.Trim(w.text(c), "-"))) {
		return ""
	}
	return w.text(c)
}

// checkOrdered refuses rows that cannot be told apart, and what the inventory would refuse of names and labels.
func (r manifestReader) checkOrdered(rows []Ordered) error {
	first := map[[4]string]int{}
	var named []*host
	for _, o := range rows {
		key := [4]string{strings.ToLower(o.Serial), strings.ToLower(o.ServiceTag), o.MAC, o.BMC.Key()}
		if line, twice := first[key]; twice {
			r.fail(o.Line, "the row names the same machine as line %d", line)
		}
		first[key] = cmp.Or(first[key], o.Line)
		if o.Name != "" {
			named = append(named, &host{name: o.Name, labels: o.Labels, line: o.Line, spec: inventory.Spec{Ironic: inventory.NodeSettings{Driver: "any"}}})
		}
	}
	_, problems, err := marshalChecked(named)
	for _, p := range problems {
		r.fail(p.host.line, "%s", strings.TrimPrefix(p.message, correctFirst))
	}
	if len(r.errors) > 0 {
		return r.err()
	}
	return err
}

// NameAfter names a machine that nobody has named: by its serial, or else by its BMC.
func NameAfter(serial string, bmc inventory.Address) string {
	if serial != "" {
		return safeName("node-" + serial)
	}
	return safeName(nameAfter(bmc, 1))
}
