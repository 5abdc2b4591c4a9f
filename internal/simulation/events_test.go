package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const personsReason = "a technician is at work"

func (r *run) event() {
	m := pick(r, r.members...)
	switch n := r.rand.IntN(100); {
	case n < 32:
		r.edit(m)
		r.commit()
	case n < 54:
		r.grant(0.7)
	case n < 68:
		r.fault(m)
	case n < 80:
		r.outOfBand(m)
	default:
		r.mishap()
	}
}

func (r *run) edit(m *member) {
	earlier := m.Spec
	switch r.rand.IntN(16) {
	case 0, 1, 2, 3:
		m.Image = r.Image(pick(r, "v1.qcow2", "v2.qcow2", "v3.qcow2", "live.iso"))
		m.State = ""
		m.ExternallyProvisioned = false
		m.Online = new(true)
	case 4, 5:
		m.Spec = m.earlier
		m.Reboot = earlier.Reboot
	case 6:
		m.State = pick(r, inventory.Available, inventory.Manageable, inventory.Retired, inventory.Abandoned, inventory.Released, "")
		m.Reason = ""
		switch m.State {
		case inventory.Abandoned:
			m.Reason = "dead"
		case inventory.Available, inventory.Manageable:
			m.Image, m.ExternallyProvisioned = nil, false
		}
	case 7:
		m.Reimage = inventory.ReimageFull
		m.AutomatedCleaningMode = inventory.CleanMetadata
		if r.chance(0.5) {
			m.Reimage = inventory.ReimageRoot
			m.AutomatedCleaningMode = pick(r, inventory.CleanMetadata, inventory.CleanDisabled)
		}
	case 8:
		m.Online = new(r.chance(0.6))
	case 9:
		m.name = r.newName()
	case 10:
		m.declared = !m.declared
	case 11:
		m.Hold = nil
		if earlier.Hold == nil {
			m.Hold = &inventory.Hold{Reason: "a repair", Maintenance: r.chance(0.5)}
		}
	case 12:
		m.Retry, m.TakeOver = fmt.Sprint(r.rand.Int()), true
	case 13:
		m.Reboot = fmt.Sprint(r.rand.Int())
	case 14:
		m.BIOS = map[string]string{"SriovGlobalEnable": pick(r, "Enabled", "Disabled")}
	case 15:
		clear(r.Files)
		if r.chance(0.5) {
			r.Files["hosts/broken.yaml"] = "kind: Host\n  - [\n"
		}
	}
	m.earlier = earlier
	r.tell("edit: %s is %s", m.name, describe(m))
}

func describe(m *member) string {
	return fmt.Sprintf("%s declared=%t online=%s hold=%t takeOver=%t reboot=%.3s bios=%v", intentOf(&m.Spec), m.declared, drift.WantedPower(&m.Spec), m.Hold != nil, m.TakeOver, m.Reboot, m.BIOS)
}

// grant is a person who reads a plan and commits some of the grants that it asks for. Those that
// are spent or void stay in the repository.
func (r *run) grant(share float64) {
	r.commit()
	r.oracle.byPerson = true
	report := r.Plan().Report
	r.oracle.byPerson = false
	for _, m := range r.members {
		if host := report.Host(m.name); m.declared && host.Grant != nil && r.chance(share) {
			r.tell("grant: %s loses %s", m.name, host.Grant.Loses)
			r.Grants = append(r.Grants, *host.Grant)
			r.oracle.noteGrant(m, host.Grant)
		}
	}
	r.commit()
}

func (r *run) fault(m *member) {
	faults := pick(r, sim.Faults{}, sim.Faults{}, sim.Faults{}, sim.Faults{}, sim.Faults{}, sim.Faults{},
		sim.Faults{Down: true}, sim.Faults{HangOnInsert: true}, sim.Faults{FailInsert: true}, sim.Faults{FailForceOff: true},
		sim.Faults{NoCallback: true}, sim.Faults{FailCleanStep: true}, sim.Faults{FailDeployStep: true}, sim.Faults{NoProcessors: true},
		sim.Faults{IgnoreGracefulShutdown: true}, sim.Faults{BIOSNeverApplies: true})
	r.tell("faults of %s: %+v", m.name, faults)
	m.Machine.SetFaults(faults)
}

func (r *run) outOfBand(m *member) {
	node := r.oracle.nodeOf(m)
	if node == nil || inTransition(node) || node.Reservation != "" || m.Machine.Faults() != (sim.Faults{}) {
		return
	}
	switch n := r.rand.IntN(6); {
	case n == 0 && node.ProvisionState == "active":
		r.tell("someone pulls the plug of %s", m.name)
		m.Machine.PowerOff()
	case n == 1 && (!node.Maintenance || node.MaintenanceReason == personsReason):
		r.tell("someone toggles maintenance of %s", m.name)
		r.Ironic.Change(node.UUID, func(n *sim.Node) {
			n.Maintenance, n.MaintenanceReason = !n.Maintenance, ""
			if n.Maintenance {
				n.MaintenanceReason = personsReason
			}
		})
	case n == 2:
		r.tell("someone turns cleaning on for %s", m.name)
		r.Ironic.Change(node.UUID, func(n *sim.Node) { n.AutomatedClean = new(true) })
	case node.Maintenance:
	case n == 3 && node.ProvisionState == "clean failed":
		r.byHand(m, node.UUID, "manage")
	case n >= 4 && node.ProvisionState == "active":
		r.byHand(m, node.UUID, "deleted")
		if n == 5 {
			r.byHand(m, node.UUID, "active")
		}
	case n >= 4 && node.ProvisionState == "available":
		r.byHand(m, node.UUID, "active")
	}
}

// byHand is a person who uses Ironic directly, and waits for the result.
func (r *run) byHand(m *member, uuid, verb string) {
	r.tell("someone asks Ironic for %s on %s", verb, m.name)
	r.oracle.byHand = m
	image := r.Image("by-hand.qcow2")
	r.Ironic.Change(uuid, func(n *sim.Node) {
		n.Protected = false
		if verb == "active" {
			n.Interfaces["deploy"] = "direct"
			n.InstanceInfo = map[string]any{"image_source": image.URL, "image_os_hash_algo": "sha256", "image_os_hash_value": image.Checksum}
		}
	})
	r.Must(r.Client().Provision(context.Background(), uuid, ironic.Provision{Verb: verb}))
	for node := r.oracle.nodeOf(m); inTransition(node); node = r.oracle.nodeOf(m) {
		r.Sleep(5 * time.Second)
		r.oracle.look()
	}
	r.oracle.look()
	r.oracle.byHand = nil
	r.oracle.truths[m.Machine].handStamp = r.oracle.nodeOf(m).ProvisionUpdatedAt
}

func inTransition(node *sim.Node) bool {
	return slices.Contains([]string{
		"verifying", "inspecting", "inspect wait", "cleaning", "clean wait", "deploying", "wait call-back", "deleting", "adopting", "servicing", "service wait",
	}, node.ProvisionState)
}

func (r *run) mishap() {
	switch n := r.rand.IntN(20); {
	case n < 5:
		r.tell("an agent is killed")
		r.crash(r.rand.IntN(2))
	case n < 7:
		r.tell("Git goes down")
		r.gitDown = true
	case n < 9:
		r.tell("Ironic goes down")
		r.ironicDown = true
	case n < 10:
		r.tell("the conductor restarts")
		r.Ironic.RestartConductor()
	case n < 11 && r.oracle.handChangesAreKnown():
		r.tell("Ironic's database is erased")
		r.oracle.noteLoss()
		r.Ironic.EraseDatabase()
	case n < 12:
		r.tell("the status branch is deleted")
		r.DeleteRef(scenario.StatusRef)
		r.oracle.noteJournalLoss()
	default:
		r.tell("Git and Ironic are up")
		r.gitDown, r.ironicDown = false, false
	}
}
