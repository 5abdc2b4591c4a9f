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

func (i *Ironic) syncPower() {
	for _, n := range i.nodes {
		switch {
		case n.Reservation != "":
		case n.Maintenance && n.Fault == powerFailure:
			i.recoverPower(n)
		case !n.Maintenance && !slices.Contains(unsynced, n.ProvisionState):
			i.syncNode(n)
		}
	}
	i.fleet.schedule(i.options.PowerSync, nil, i.syncPower)
}

func (i *Ironic) recoverPower(n *node) {
	if m, err := i.connect(n); err == nil {
		n.notePower(m)
		n.clearMaintenance()
		i.touch(n)
		n.job.wake()
	}
}

func (i *Ironic) syncNode(n *node) {
	n.syncFailures++
	m, err := i.connect(n)
	if err != nil {
		if n.syncFailures > maxSyncFailures {
			i.failSync(n, "", " Error: "+err.Error())
		}
		return
	}
	switch actual := powerState(m.state.On); {
	case n.PowerState == actual || n.PowerState == "":
		n.syncFailures = 0
		erases := i.has(sinceSyncErasesError) && !i.options.NoHistory && n.LastError != ""
		if n.PowerState == actual && !erases {
			return
		}
		if erases {
			n.LastError = ""
		}
		n.PowerState = actual
	case n.syncFailures > maxSyncFailures:
		i.failSync(n, actual, "")
	case i.options.PowerSyncOnlyRecords || n.DisablePowerOff:
		n.PowerState = actual
	default:
		i.forcePower(n, m)
	}
	i.touch(n)
}

// forcePower puts the machine in the recorded state.
func (i *Ironic) forcePower(n *node, m *Machine) {
	recorded := n.PowerState
	if err := n.switchTo(m, !m.state.On); err != nil {
		i.noteError(n, "", fmt.Sprintf("Failed to change power state to '%s' by '%[1]s': %v", recorded, redfishFailure(err)))
	}
	n.PowerState = recorded
}

func (i *Ironic) failSync(n *node, actual, cause string) {
	python := func(state string) string {
		if state == "" {
			return "None"
		}
		return state
	}
	i.noteError(n, "monitoring", fmt.Sprintf("During sync_power_state, max retries exceeded for node %s, node state %s does not match "+
		"expected state '%s'. Updating DB state to '%[2]s' Switching node to maintenance mode.%[4]s",
		n.UUID, python(actual), python(n.PowerState), cause))
	n.PowerState = actual
	n.setFault(powerFailure, n.LastError)
	i.touch(n)
}
