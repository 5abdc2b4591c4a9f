package redfish

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

const (
	rootPath    = "/redfish/v1/"
	systemsPath = rootPath + "Systems"
)

// rootFacts is the little that later reads need of the service root.
type rootFacts struct {
	known    bool
	sessions string
	// expand is the query that inlines a collection's members, if the BMC offers one.
	expand string
}

func (v *visit) rootFacts() (rootFacts, error) {
	if v.turn.root.known {
		return v.turn.root, nil
	}
	_, err := v.root()
	return v.turn.root, err
}

func (v *visit) root() (document, error) {
	root, err := v.getOnce(rootPath)
	if err != nil {
		return nil, err
	}
	facts := rootFacts{known: true, sessions: root.object("Links").link("Sessions"), expand: expandQuery(root)}
	if service := root.link("SessionService"); facts.sessions == "" && service != "" {
		facts.sessions = strings.TrimSuffix(service, "/") + "/Sessions"
	}
	if len(facts.sessions) > maxLink {
		facts.sessions = ""
	}
	v.turn.root = facts
	return root, nil
}

func expandQuery(root document) string {
	offer := root.object("ProtocolFeaturesSupported").object("ExpandQuery")
	offers := func(key string) bool {
		offered, _ := offer.flag(key)
		return offered
	}
	var query string
	switch {
	case offers("NoLinks"):
		query = "$expand=."
	case offers("ExpandAll"):
		query = "$expand=*"
	default:
		return ""
	}
	if offers("Levels") {
		query += "($levels=1)"
	}
	return query
}

// system is a ComputerSystem resource, and the path that it was read from.
type system struct {
	document
	path string
}

// findSystem reads the declared system, or else the only one.
func (v *visit) findSystem() (system, error) {
	if v.target.System == "" {
		return v.readSoleSystem()
	}
	s, err := v.readSystem(v.target.System)
	if statusOf(err) == http.StatusNotFound {
		err = v.noSuchSystem()
	}
	return s, err
}

func (v *visit) readSoleSystem() (system, error) {
	// A read with parts is the thorough one, and notices a system that was added since.
	if v.turn.soleSystem != "" && len(v.target.Parts) == 0 {
		if s, err := v.readSystem(v.turn.soleSystem); statusOf(err) != http.StatusNotFound {
			return s, err
		}
	}
	v.turn.soleSystem = ""
	paths, err := v.listSystems()
	switch {
	case err != nil:
		return system{}, err
	case len(paths) == 0:
		return system{}, failf(NoSuchSystem, "the BMC lists no system")
	case len(paths) > 1:
		return system{}, failf(Ambiguous, "the BMC has %d systems, so the address must name one: %s",
			len(paths), strings.Join(paths, ", "))
	}
	s, err := v.readSystem(paths[0])
	v.turn.soleSystem = s.path
	return s, err
}

func (v *visit) noSuchSystem() error {
	e := failf(NoSuchSystem, "the BMC has no system %s", v.target.System)
	paths, err := v.listSystems()
	if statusOf(err) == http.StatusUnauthorized {
		return err
	}
	if len(paths) > 0 {
		e.Message += "; it has " + strings.Join(paths, ", ")
	}
	return e
}

// listSystems tries the standard path before it spends a request on the root.
func (v *visit) listSystems() ([]string, error) {
	members, err := v.members(systemsPath)
	if statusOf(err) == http.StatusNotFound {
		var root document
		root, err = v.root()
		if root.has("Systems") {
			members, err = v.members(root.link("Systems"))
		}
	}
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(members))
	for i, member := range members {
		if paths[i], err = v.localPath(member.self()); err != nil {
			return nil, err
		}
	}
	slices.Sort(paths)
	return paths, nil
}

func (v *visit) readSystem(path string) (system, error) {
	doc, err := v.get(path)
	if err != nil {
		return system{}, err
	}
	kind := doc.scalar("@odata.type")
	otherKind := strings.HasPrefix(kind, "#") && !strings.Contains(strings.ToLower(kind), "computersystem")
	if otherKind || doc.has("Members") || doc.has("Systems") {
		return system{}, failf(NoSuchSystem, "%s is not a system; those are listed at %s", path, systemsPath)
	}
	if !slices.ContainsFunc([]string{"Id", "PowerState", "UUID", "SerialNumber", "Status"}, doc.has) {
		return system{}, failf(Malformed, "%s says nothing about a system", path)
	}
	return system{document: doc, path: path}, nil
}

var (
	powerStates = []string{"On", "Off", "PoweringOn", "PoweringOff", "Paused"}
	healths     = []string{"OK", "Warning", "Critical"}
	bootTargets = []string{
		"Pxe", "Floppy", "Cd", "Usb", "Hdd", "BiosSetup", "Utilities", "Diags", "UefiShell", "UefiTarget",
		"SDCard", "UefiHttp", "RemoteDrive", "UefiBootNext", "Recovery",
	}
)

func (s system) machine() drift.Machine {
	status, boot := s.object("Status"), s.object("Boot")
	m := drift.Machine{
		System:       strings.TrimSuffix(s.path, "/"),
		Manufacturer: manufacturer(s.text("Manufacturer")),
		Model:        s.text("Model"),
		Serial:       serial(s.text("SerialNumber")),
		UUID:         canonicalUUID(s.text("UUID")),
		PowerState:   s.enum("PowerState", powerStates...),
		Health:       status.enum("Health", healths...),
		HealthRollup: cmp.Or(status.enum("HealthRollup", healths...), status.enum("HealthRollUp", healths...)),
		BIOSVersion:  s.text("BiosVersion"),
		BootMode:     boot.enum("BootSourceOverrideMode", "UEFI", "Legacy"),
		MemoryGiB:    s.object("MemorySummary").count("TotalSystemMemoryGiB"),
		CPUs:         s.object("ProcessorSummary").count("Count"),
	}
	if enabled := boot.enum("BootSourceOverrideEnabled", "Once", "Continuous"); enabled != "" {
		// Vendors add targets of their own, such as UsbCd. "None" is filler.
		m.BootOverride = cmp.Or(boot.enum("BootSourceOverrideTarget", bootTargets...), boot.text("BootSourceOverrideTarget"))
		m.BootOverrideOnce = m.BootOverride != "" && enabled == "Once"
	}
	return m
}
