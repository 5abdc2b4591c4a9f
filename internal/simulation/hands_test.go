package simulation

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
)

// This file is what people do at the machines and in Ironic, behind the agent's back.

const personsReason = "a technician is at work"

func setFaults(r *run, m *member, faults sim.Faults) {
	if faults != m.Machine.Faults() {
		var on []string
		for field := range strings.FieldsSeq(strings.Trim(fmt.Sprintf("%+v", faults), "{}")) {
			if name, set := strings.CutSuffix(field, ":true"); set {
				on = append(on, name)
			}
		}
		r.tell(m.Machine, "faults: %v", on)
		m.Machine.SetFaults(faults)
	}
}

func pullPlug(r *run, m *member) {
	if m.Machine.State().On && r.seen(m) {
		r.tell(m.Machine, "someone pulls the plug")
		m.Machine.PowerOff()
		if node := r.nodeOf(m); node == nil || node.ProvisionState != "active" {
			m.truth.holds.system = m.truth.holds.system && node == nil
		}
	}
}

// install is a person with a USB stick, or a machine's next owner.
func install(r *run, m *member) {
	node := r.nodeOf(m)
	idle := node == nil || node.ProvisionState == "available" || node.ProvisionState == "manageable"
	if !idle || r.forcesPower && node != nil && !tagged(node) || !r.seenOff(m) {
		return
	}
	beforeSync(r, func() {
		r.tell(m.Machine, "someone installs a system by hand, and leaves it running")
		m.Machine.Change(func(s *sim.State) {
			s.Root, s.BootsData, s.On = "someone's system", false, true
			s.BootTarget, s.BootEnabled = "Hdd", "Continuous"
		})
		m.truth.moveIn()
		m.unseen = true
	}, m)
}

func dropMedia(r *run, m *member) {
	if m.Machine.State().Media != "" {
		r.tell(m.Machine, "the BMC drops its virtual media")
		m.Machine.SetMedia("")
	}
}

func swapBoard(r *run, m *member) {
	if m.ipmi || !r.seen(m) || m.truth.work != nil {
		return
	}
	pullPlug(r, m)
	r.tell(m.Machine, "the board is swapped")
	m.Machine.SwapBoard()
	m.newBoard = true
}

func swapAddresses(r *run, m, other *member) {
	if m != other && mayReaddress(r, m, other) {
		r.tell(nil, "the BMCs of %s and %s swap addresses", m.Machine.Name(), other.Machine.Name())
		r.world.Fleet.SwapAddresses(m.Machine, other.Machine)
	}
}

func moveAddress(r *run, m *member) {
	if mayReaddress(r, m) {
		r.tell(m.Machine, "the BMC gets a new address")
		vacant := r.world.Fleet.Add(sim.MachineSpec{})
		vacant.SetFaults(sim.Faults{Down: true})
		r.world.Fleet.SwapAddresses(m.Machine, vacant)
	}
}

// Ways in which someone else's node may name a BMC.
const (
	asWeDo = iota
	// byHostName resolves, and the node has no port. byUnknownName resolves only for Ironic.
	byHostName
	byUnknownName
	byLowerCasePath
)

func bmcName(m *member) string { return "bmc-" + m.Machine.Name() + ".sim.test" }

func misnamesBMC(node *sim.Node) bool {
	return strings.Contains(fmt.Sprint(node.DriverInfo["redfish_address"]), "bmc-") || node.DriverInfo["redfish_system_id"] != sim.SystemPath
}

// lookUp is the site's DNS.
func (r *run) lookUp(_ context.Context, name string) ([]string, error) {
	for _, m := range r.members {
		if name == bmcName(m) {
			return []string{strings.TrimPrefix(m.Machine.IPMIAddress(), "ipmi://")}, nil
		}
	}
	return nil, &net.DNSError{Name: name, IsNotFound: true}
}

// enrolElsewhere gives a machine a node of someone else's.
func enrolElsewhere(r *run, m *member, naming int, state string) {
	node := sim.NodeFor(m.Machine)
	node.Name, node.ProvisionState = "theirs-"+node.Name, state
	switch naming {
	case byHostName:
		node.DriverInfo["redfish_address"], node.MACs = "http://"+bmcName(m)+":8000", nil
	case byUnknownName:
		node.DriverInfo["redfish_address"] = "http://private-" + bmcName(m) + ":8000"
	case byLowerCasePath:
		node.DriverInfo["redfish_system_id"], node.MACs = strings.ToLower(sim.SystemPath), nil
	}
	uuid, err := r.world.Ironic.Seed(node)
	r.world.Must(err)
	r.foreign[uuid] = m.Machine
	r.tell(m.Machine, "someone else's node is %s, at %s%s", state, node.DriverInfo["redfish_address"], node.DriverInfo["redfish_system_id"])
}

// restingNode returns a member's node if a person can work through it, or nil.
func restingNode(r *run, m *member) *sim.Node {
	node := r.nodeOf(m)
	if node == nil || atWork(node) || m.Machine.Faults() != (sim.Faults{}) || !tagged(node) || m.BMC.Address != m.address() {
		return nil
	}
	return node
}

func toggleMaintenance(r *run, m *member) {
	if node := restingNode(r, m); node != nil && (!node.Maintenance || node.MaintenanceReason == personsReason) {
		r.tell(m.Machine, "someone sets maintenance to %t", !node.Maintenance)
		r.world.Ironic.Change(node.UUID, func(n *sim.Node) {
			if n.Maintenance, n.MaintenanceReason = !n.Maintenance, ""; n.Maintenance {
				n.MaintenanceReason = personsReason
			}
		})
	}
}

func turnCleaningOn(r *run, m *member) {
	if node := restingNode(r, m); node != nil {
		r.tell(m.Machine, "someone turns cleaning on in Ironic")
		r.world.Ironic.Change(node.UUID, func(n *sim.Node) { n.AutomatedClean = new(true) })
	}
}

// useIronic is a person who moves a node on through Ironic's API.
func useIronic(r *run, m *member) {
	node := restingNode(r, m)
	if node == nil || node.Maintenance {
		return
	}
	switch node.ProvisionState {
	case "clean failed":
		provision(r, m, node.UUID, "manage")
	case "active":
		if provision(r, m, node.UUID, "deleted") == "available" && r.chance(0.5) {
			provision(r, m, node.UUID, "active")
		}
	case "available":
		provision(r, m, node.UUID, "active")
	}
}

// provision waits for the result, and returns it.
func provision(r *run, m *member, uuid, verb string) (state string) {
	r.tell(m.Machine, "someone asks Ironic for %q", verb)
	image := r.world.Image("by-hand.qcow2")
	r.world.Ironic.Change(uuid, func(n *sim.Node) {
		n.Protected = false
		if verb == "active" {
			n.Interfaces["deploy"] = "direct"
			n.InstanceInfo = map[string]any{"image_source": image.URL, "image_os_hash_algo": "sha256", "image_os_hash_value": image.Checksum}
		}
	})
	if err := r.world.Client().Provision(context.Background(), uuid, ironic.Provision{Verb: verb}); err != nil {
		r.tell(m.Machine, "Ironic refuses: %v", err)
	}
	for m.truth.work != nil {
		r.sleep(10 * time.Second)
	}
	m.unseen = true
	node, _ := r.world.Ironic.Node(uuid)
	return node.ProvisionState
}
