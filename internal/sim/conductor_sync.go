package sim

import (
	"fmt"
	"slices"
)

const (
	maxSyncFailures = 3
	powerFailure    = "power failure"
)

var (
	// unsynced are the states in which Ironic does not look at the power.
	unsynced = []string{enroll, adoptFailed, cleanWait, deployWait}
	// failedStates keep their last_error through a power action.
	failedStates = []string{deployFailed, cleanFailed, inspectFailed, rescueFailed, unrescueFailed, adoptFailed, serviceFailed}
)

func (co *conductor) syncPower() {
	for _, n := range co.db.nodes {
		switch {
		case n.Reservation != "":
		case n.Maintenance && n.Fault == powerFailure:
			co.recoverPower(n)
		case !n.Maintenance && !slices.Contains(unsynced, n.ProvisionState):
			co.syncNode(n)
		}
	}
	co.fleet.schedule(co.config.options.PowerSync, nil, co.syncPower)
}

func (co *conductor) recoverPower(n *node) {
	if m, err := co.connect(n); err == nil {
		n.notePower(m)
		n.clearMaintenance()
		co.db.touch(n)
		n.job.wake()
	}
}

func (co *conductor) syncNode(n *node) {
	n.syncFailures++
	m, err := co.connect(n)
	if err != nil {
		if n.syncFailures > maxSyncFailures {
			co.failSync(n, "", " Error: "+err.Error())
		}
		return
	}
	switch actual := powerState(m.state.On); {
	case n.PowerState == actual || n.PowerState == "":
		n.syncFailures = 0
		erases := co.config.has(sinceSyncErasesError) && !co.config.options.NoHistory && n.LastError != ""
		if n.PowerState == actual && !erases {
			return
		}
		if erases {
			n.LastError = ""
		}
		n.PowerState = actual
	case n.syncFailures > maxSyncFailures:
		co.failSync(n, actual, "")
	case co.config.options.PowerSyncOnlyRecords || n.DisablePowerOff:
		n.PowerState = actual
	default:
		co.forcePower(n, m)
	}
	co.db.touch(n)
}

// forcePower puts the machine in the recorded state.
func (co *conductor) forcePower(n *node, m *Machine) {
	recorded := n.PowerState
	if err := n.switchTo(m, !m.state.On); err != nil {
		co.db.noteError(n, "", fmt.Sprintf("Failed to change power state to '%s' by '%[1]s': %v", recorded, redfishFailure(err)))
	}
	n.PowerState = recorded
}

func (co *conductor) failSync(n *node, actual, cause string) {
	python := func(state string) string {
		if state == "" {
			return "None"
		}
		return state
	}
	co.db.noteError(n, "monitoring", fmt.Sprintf("During sync_power_state, max retries exceeded for node %s, node state %s does not match "+
		"expected state '%s'. Updating DB state to '%[2]s' Switching node to maintenance mode.%[4]s",
		n.UUID, python(actual), python(n.PowerState), cause))
	n.PowerState = actual
	n.setFault(powerFailure, n.LastError)
	co.db.touch(n)
}
