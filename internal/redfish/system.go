package redfish

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

const (
	rootPath    = common.DefaultServiceRoot
	systemsPath = rootPath + "Systems"
)

// tree finds resources on a BMC, and remembers what saves requests in later reads.
type tree struct {
	conn   *connection
	memory *memory
}

// rootFacts is the little that later reads need of the service root.
type rootFacts struct {
	known    bool
	sessions string
	managers string
	// expand is the query that inlines a collection's members, if the BMC offers one.
	expand string
}

func (t tree) rootFacts() (rootFacts, error) {
	if t.memory.root.known {
		return t.memory.root, nil
	}
	_, err := t.root()
	return t.memory.root, err
}

func (t tree) root() (document, error) {
	root, err := t.conn.getOnce(rootPath)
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
	if managers := root.link("Managers"); len(managers) <= maxLink {
		facts.managers = managers
	}
	t.memory.root = facts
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
func (t tree) findSystem(target Target) (system, error) {
	if target.System == "" {
		return t.readSoleSystem(target)
	}
	s, err := t.readSystem(target.System)
	if statusOf(err) == http.StatusNotFound && refusalOf(err) == drift.RefusalNotOffered {
		err = t.noSuchSystem(target.System)
	}
	return s, err
}

func (t tree) readSoleSystem(target Target) (system, error) {
	// A read with parts is the thorough one, and notices a system that was added since.
	if t.memory.soleSystem != "" && len(target.Parts) == 0 {
		if s, err := t.readSystem(t.memory.soleSystem); statusOf(err) != http.StatusNotFound {
			return s, err
		}
	}
	t.memory.soleSystem = ""
	paths, err := t.listSystems()
	switch {
	case err != nil:
		return system{}, err
	case len(paths) == 0:
		return system{}, failf(NoSuchSystem, "the BMC lists no system")
	case len(paths) > 1:
		return system{}, failf(Ambiguous, "the BMC has %d systems, so the address must name one: %s",
			len(paths), strings.Join(paths, ", "))
	}
	s, err := t.readSystem(paths[0])
	t.memory.soleSystem = s.path
	return s, err
}

func (t tree) noSuchSystem(path string) error {
	e := failf(NoSuchSystem, "the BMC has no system %s", path)
	paths, err := t.listSystems()
	if statusOf(err) == http.StatusUnauthorized {
		return err
	}
	if len(paths) > 0 {
		e.Message += "; it has " + strings.Join(paths, ", ")
	}
	return e
}

// listSystems tries the standard path before it spends a request on the root.
func (t tree) listSystems() ([]string, error) {
	members, err := t.members(systemsPath)
	if statusOf(err) == http.StatusNotFound {
		var root document
		root, err = t.root()
		if root.has("Systems") {
			members, err = t.members(root.link("Systems"))
		}
	}
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(members))
	for i, member := range members {
		if paths[i], err = t.conn.localPath(member.self()); err != nil {
			return nil, err
		}
	}
	slices.Sort(paths)
	return paths, nil
}

func (t tree) readSystem(path string) (system, error) {
	doc, err := t.conn.get(path)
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
	powerStates = []schema.PowerState{
		schema.OnPowerState, schema.OffPowerState, schema.PoweringOnPowerState, schema.PoweringOffPowerState, schema.PausedPowerState,
	}
	healths = []common.Health{common.OKHealth, common.WarningHealth, common.CriticalHealth}
	// states are those of DMTF's Resource schema. gofish does not know them all.
	states = []string{
		"Enabled", "Disabled", "StandbyOffline", "StandbySpare", "InTest", "Starting", "Absent", "UnavailableOffline",
		"Deferring", "Quiesced", "Updating", "Qualified", "Degraded",
	}
)

// serviceTag is Dell's. A sled has one of its own, beside that of its chassis.
func (s system) serviceTag() string {
	oem := s.object("Oem").object("Dell")
	if oem == nil && !strings.HasPrefix(strings.ToLower(s.text("Manufacturer")), "dell") {
		return ""
	}
	dell := oem.object("DellSystem")
	return cmp.Or(serial(dell.text("NodeID")), serial(s.text("SKU")), serial(dell.text("ChassisServiceTag")))
}

func (s system) machine() drift.Machine {
	status, memory, processors := s.status(), s.object("MemorySummary"), s.object("ProcessorSummary")
	m := drift.Machine{
		System:       strings.TrimSuffix(s.path, "/"),
		Manufacturer: manufacturer(s.text("Manufacturer")),
		Model:        s.text("Model"),
		Serial:       serial(s.text("SerialNumber")),
		SKU:          serial(s.text("SKU")),
		ServiceTag:   s.serviceTag(),
		UUID:         canonicalUUID(s.text("UUID")),
		PowerState:   string(oneOf(s.scalar("PowerState"), powerStates...)),
		Health:       spelt(string(status.Health), healths...),
		HealthRollup: spelt(string(status.HealthRollup), healths...),
		BIOSVersion:  s.text("BiosVersion"),
		MemoryGiB:    memory.count("TotalSystemMemoryGiB"),
		CPUs:         processors.count("Count"),
	}
	for _, summary := range []document{processors, memory} {
		if health := summary.health(); health != "" && health != "OK" {
			m.PartsHealth = strings.TrimSpace(m.PartsHealth + " " + health)
		}
	}
	if state := spelt(string(status.State), states...); state != "Enabled" {
		m.State = state
	}
	readOverride(s.object("Boot"), &m)
	return m
}

// spelt returns a value of an enumeration as the standard spells it, and a vendor's own as it is.
func spelt[T ~string](s string, values ...T) string {
	if isFiller(s) {
		return ""
	}
	return cmp.Or(string(oneOf(s, values...)), oneLine(s, maxText))
}
