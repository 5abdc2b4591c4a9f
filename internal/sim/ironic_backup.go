package sim

import (
	"slices"
	"time"
)

// Backup is a copy of an Ironic's database. It can be restored any number of times.
type Backup struct{ database database }

// BackUpDatabase copies every node and port, with history and inventory.
func (i *Ironic) BackUpDatabase() Backup {
	defer i.fleet.lock()()
	return Backup{i.db.clone()}
}

// RestoreDatabase restarts Ironic on a backup, and leaves the machines as they are. Work that was
// under way when the backup was made fails: at once if it held a lock, else when its wait times out.
func (i *Ironic) RestoreDatabase(b Backup) {
	defer i.fleet.lock()()
	i.db.useDatabase(b.database.clone())
	i.conductor.failLockedWork()
	for _, n := range i.db.nodes {
		if n.waitsForRamdisk() || n.ProvisionState == inspectWait {
			i.conductor.awaitTimeout(n)
		}
	}
}

// EraseDatabase forgets every node and port, and leaves the machines as they are.
func (i *Ironic) EraseDatabase() {
	defer i.fleet.lock()()
	i.db.useDatabase(newDatabase())
}

func (db *store) useDatabase(d database) {
	for _, n := range db.nodes {
		n.job = nil
	}
	db.database = d
}

func (co *conductor) awaitTimeout(n *node) {
	j := co.newJob(n)
	j.bmc.machine = newMachine(co.fleet, 0, MachineSpec{MACs: []string{}})
	j.fail = map[string]func(error){
		cleanWait: j.failCleaning, deployWait: j.failDeploy, serviceWait: j.failService, inspectWait: j.failInspection,
	}[n.ProvisionState]
	if !n.ProvisionUpdatedAt.IsZero() {
		j.deadline = n.ProvisionUpdatedAt.Add(co.config.options.CallbackTimeout).Truncate(time.Millisecond)
	}
	j.then(j.heartbeat)
	n.job = j
	co.fleet.schedule(0, j, j.proceed)
}

func (d database) clone() database {
	c := newDatabase()
	c.groups = slices.Clone(d.groups)
	for _, n := range d.nodes {
		copied := &node{Node: n.clone(), id: n.id, revision: n.revision, history: n.history, inventory: n.inventory, phantom: n.phantom}
		c.nodes = append(c.nodes, copied)
		c.enter(copied)
	}
	for _, p := range d.ports {
		copied := *p
		copied.node = c.byUUID[p.node.UUID]
		copied.node.ports = append(copied.node.ports, &copied)
		c.ports = append(c.ports, &copied)
		c.portByUUID[p.uuid], c.portByMAC[p.address] = &copied, &copied
	}
	return c
}
