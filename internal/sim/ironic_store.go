package sim

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Node is Ironic's record. An empty string is null in the API. Numbers from a client are json.Number.
type Node struct {
	UUID, Name, Driver string
	// Interfaces is keyed by kind, such as "deploy".
	Interfaces map[string]string

	ProvisionState, TargetProvisionState string
	PowerState, TargetPowerState         string
	LastError, Reservation               string

	Maintenance                    bool
	MaintenanceReason, Fault       string
	Protected, Retired             bool
	ProtectedReason, RetiredReason string
	AutomatedClean, SecureBoot     *bool
	DisablePowerOff                bool

	InstanceUUID, ResourceClass, ConductorGroup, Shard string
	Description, Owner, Lessee, BootMode               string
	Traits                                             []string
	// ParentNode is a UUID.
	ParentNode string

	DriverInfo, InstanceInfo, Properties, Extra map[string]any
	NetworkData, RAIDConfig, TargetRAIDConfig   map[string]any
	CleanStep, DeployStep, ServiceStep          map[string]any
	DriverInternalInfo                          map[string]any

	CreatedAt, UpdatedAt, ProvisionUpdatedAt  time.Time
	InspectionStartedAt, InspectionFinishedAt time.Time

	// MACs are the addresses of the node's ports.
	MACs []string
}

func (n Node) clone() Node {
	n.Interfaces, n.Traits, n.MACs = maps.Clone(n.Interfaces), slices.Clone(n.Traits), slices.Clone(n.MACs)
	for _, o := range []*object{
		&n.DriverInfo, &n.InstanceInfo, &n.Properties, &n.Extra, &n.NetworkData, &n.RAIDConfig, &n.TargetRAIDConfig,
		&n.CleanStep, &n.DeployStep, &n.ServiceStep, &n.DriverInternalInfo,
	} {
		*o = child(deepCopy(*o))
	}
	for _, flag := range []**bool{&n.AutomatedClean, &n.SecureBoot} {
		if *flag != nil {
			*flag = new(**flag)
		}
	}
	return n
}

// node is a stored Node. Its maps are replaced, never changed, and its MACs are in ports.
type node struct {
	Node
	id, revision int
	ports        []*port
	job          *job
	syncFailures int
	// heartbeats counts those that were recorded.
	heartbeats int
	history    []historyEntry
	// inventory is what the last inspection stored, or nil.
	inventory object
	// phantom stands in for the machine of a fake-hardware node.
	phantom *Machine
}

func (n *node) export() Node {
	exported := n.clone()
	for _, p := range n.ports {
		exported.MACs = append(exported.MACs, p.address)
	}
	return exported
}

// store keeps the database, and the counters that outlive a restore.
type store struct {
	fleet  *Fleet
	config *config
	database
	// lastID numbers nodes and ports, so that no UUID recurs.
	lastID int
	// lastEvent numbers the entries of histories.
	lastEvent int
	// revision counts changes to nodes.
	revision int
}

type database struct {
	// nodes, ports and groups are in the order of their IDs.
	nodes                      []*node
	ports                      []*port
	groups                     []portGroup
	byUUID, byName, byInstance map[string]*node
	portByUUID, portByMAC      map[string]*port
	indexes                    map[string]*index
	// childCounts is keyed by the parent's UUID.
	childCounts map[string]int
}

func newDatabase() database {
	return database{
		byUUID: map[string]*node{}, byName: map[string]*node{}, byInstance: map[string]*node{},
		portByUUID: map[string]*port{}, portByMAC: map[string]*port{}, indexes: map[string]*index{},
		childCounts: map[string]int{},
	}
}

func (db *store) named(name string) *node {
	if n := db.byName[name]; n != nil || name == "" || !db.config.options.MariaDB {
		return n
	}
	if at := slices.IndexFunc(db.nodes, func(n *node) bool { return strings.EqualFold(n.Name, name) }); at >= 0 {
		return db.nodes[at]
	}
	return nil
}

func (db *store) find(ident string) (*node, error) {
	if n := db.byUUID[ident]; n != nil {
		return n, nil
	}
	if n := db.named(ident); n != nil {
		return n, nil
	}
	return nil, refuse(http.StatusNotFound, "Node %s could not be found.", ident)
}

// checkUnique tests the values that self, which may be nil, is about to get.
func (db *store) checkUnique(values *Node, self *node) error {
	taken := func(other *node) bool { return other != nil && other != self }
	switch {
	case taken(db.named(values.Name)):
		return conflict("A node with name %s already exists.", values.Name)
	case taken(db.byUUID[values.UUID]):
		return conflict("A node with UUID %s already exists.", values.UUID)
	case taken(db.byInstance[values.InstanceUUID]):
		return conflict("Instance %s is already associated with a node, it cannot be associated with this other node %s",
			values.InstanceUUID, values.UUID)
	}
	return nil
}

func (db *store) insert(values Node) (*node, error) {
	db.lastID++
	if values.UUID == "" {
		values.UUID = numberedUUID(recordUUIDs, db.lastID)
	}
	if err := db.checkUnique(&values, nil); err != nil {
		return nil, err
	}
	if values.CreatedAt.IsZero() {
		values.CreatedAt = db.stamp(time.Time{})
	}
	n := &node{id: db.lastID}
	db.nodes = append(db.nodes, n)
	db.replace(n, values)
	return n, nil
}

// replace stores new values and keeps the look-ups true.
func (db *store) replace(n *node, values Node) {
	delete(db.byUUID, n.UUID)
	delete(db.byName, n.Name)
	delete(db.byInstance, n.InstanceUUID)
	db.childCounts[n.ParentNode]--
	n.Node = values
	db.enter(n)
	db.revision++
	n.revision = db.revision
}

// enter puts a node in the look-ups.
func (d database) enter(n *node) {
	add := func(table map[string]*node, key string) {
		if key != "" {
			table[key] = n
		}
	}
	add(d.byUUID, n.UUID)
	add(d.byName, n.Name)
	add(d.byInstance, n.InstanceUUID)
	d.childCounts[n.ParentNode]++
}

func (db *store) remove(n *node) {
	for len(n.ports) > 0 {
		db.removePort(n.ports[0])
	}
	db.groups = slices.DeleteFunc(db.groups, func(g portGroup) bool { return g.node == n.UUID })
	at, _ := slices.BinarySearchFunc(db.nodes, n, byID)
	db.nodes = slices.Delete(db.nodes, at, at+1)
	db.replace(n, Node{})
	n.job = nil
}

// stamp returns the time. On SQLite it is made later than the previous stamp, even on a clock that stands still.
func (db *store) stamp(previous time.Time) time.Time {
	if db.config.options.MariaDB {
		return db.fleet.now.UTC().Truncate(time.Second)
	}
	if now := db.fleet.now.UTC().Truncate(time.Microsecond); now.After(previous) {
		return now
	}
	return previous.Add(time.Microsecond)
}

// touch notes that a node has changed.
func (db *store) touch(n *node) {
	db.revision++
	n.revision = db.revision
	n.UpdatedAt = db.stamp(n.UpdatedAt)
}
