package sim

import "encoding/json"

// overlay is what a vendor's BMC says at one path, in place of what the simulated one would.
type overlay struct {
	status int
	fields object
}

// Overlay lays the fields of a JSON object over a resource, or makes one. A null takes a field
// away, and "{}" ends the overlay. The simulated Ironic sees none of it.
func (m *Machine) Overlay(path, fields string) error { return m.Refuse(path, 0, fields) }

// Refuse makes the BMC answer each GET of a path with a status and a JSON body.
func (m *Machine) Refuse(path string, status int, body string) error {
	o := overlay{status: status}
	if err := json.Unmarshal([]byte(body), &o.fields); err != nil {
		return err
	}
	defer m.fleet.lock()()
	m.bmc.overlays = merged(m.bmc.overlays, map[string]overlay{path: o})
	return nil
}

// over returns nil if there is still nothing at the path.
func (o overlay) over(doc object) object {
	if len(o.fields) == 0 {
		return doc
	}
	doc = merged(doc, o.fields)
	for key, value := range o.fields {
		if value == nil {
			delete(doc, key)
		}
	}
	return doc
}
