package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// heartbeatPeriod is within the 90 to 180 seconds of a real ramdisk.
	heartbeatPeriod = 2 * time.Minute
	// fastTrackTimeout is how long after its last sign of life Ironic counts on a ramdisk.
	fastTrackTimeout = 5 * time.Minute
	// internalTime is how driver_internal_info gives times: in UTC, with no zone.
	internalTime = "2006-01-02T15:04:05.000000"
)

var errCallbackTimeout = errors.New("timeout reached while waiting for the ramdisk")

// remember changes driver_internal_info.
func (n *Node) remember(values object) { n.DriverInternalInfo = merged(n.DriverInternalInfo, values) }

// forget takes keys out of driver_internal_info.
func (n *Node) forget(keys ...string) {
	n.DriverInternalInfo = maps.Clone(n.DriverInternalInfo)
	for _, key := range keys {
		delete(n.DriverInternalInfo, key)
	}
}

// forgetRamdisk keeps agent_last_heartbeat, as Ironic does.
func (n *Node) forgetRamdisk() { n.forget("agent_url") }

// bootRamdisk adds the stages that start the ramdisk and wait, in the state given, until it calls.
func (j *job) bootRamdisk(waiting string) {
	j.prepareRamdisk()
	j.startRamdisk(waiting)
}

func (j *job) prepareRamdisk() {
	co, n := j.conductor, j.node
	image := co.config.ramdiskImage(n)
	co.fleet.deployISOs[image] = image != ""
	j.then(func() error { return co.config.checkRamdisk(n) })
	if n.usesVirtualMedia() {
		j.then(j.bmc.powerOff) // whatever disable_power_off says
	} else {
		j.then(j.bmc.powerOffIfAllowed)
	}
	j.then(func() error { return co.config.checkRamdiskIsRead(n) }, j.bmc.eject, j.bmc.bootFrom(image, "Once"), j.bmc.syncBootMode)
}

// checkRamdiskIsRead fails for a live ISO's node that is never cleaned. Ironic takes such a node to
// need no ramdisk, and reads none from its driver_info, whatever the work.
func (cfg *config) checkRamdiskIsRead(n *node) error {
	if n.Interfaces["deploy"] == "ramdisk" && !cfg.cleansAutomatically(n) {
		return failf("Unable to find kernel, ramdisk for building ISO, or explicit ISO for %s", n.UUID)
	}
	return nil
}

func (j *job) startRamdisk(waiting string) {
	j.then(j.bmc.reboot, j.enter(waiting))
	j.pause(j.conductor.config.options.Durations.Boot)
	j.then(j.heartbeat)
}

// heartbeat is the stage that waits for the ramdisk. In maintenance Ironic records a heartbeat,
// and neither acts on it nor times out.
func (j *job) heartbeat() error {
	co, f := j.conductor, j.conductor.fleet
	if j.deadline.IsZero() {
		j.deadline = f.now.Add(co.config.options.CallbackTimeout)
	}
	heard := co.config.hearsRamdisk(j.node, j.bmc.machine)
	if heard {
		co.noteHeartbeat(j.node, j.bmc.machine)
	}
	switch {
	case j.node.Maintenance:
		return errPending
	case heard:
		j.deadline = time.Time{}
		return nil
	case !f.now.Before(j.deadline):
		return errCallbackTimeout
	}
	f.schedule(j.deadline.Sub(f.now), j, j.wake)
	return errPending
}

// hearsRamdisk reports whether a ramdisk calls, and Ironic can find the node by one of its MACs.
// Until Ironic 35 it refuses to look up a node in servicing, unless fast track is on.
func (cfg *config) hearsRamdisk(n *node, m *Machine) bool {
	if n.ProvisionState == serviceWait && !cfg.has(sinceServiceLookup) && !cfg.fastTrackEnabled(n) {
		return false
	}
	ofMachine := func(p *port) bool { return slices.Contains(m.state.MACs, p.address) }
	return m.state.Running == Ramdisk && !m.faults.NoCallback && slices.ContainsFunc(n.ports, ofMachine)
}

// noteHeartbeat records one, and arranges for the next.
func (co *conductor) noteHeartbeat(n *node, m *Machine) {
	n.remember(object{
		"agent_url": "http://" + m.ip + ":9999", "agent_version": agentVersion,
		"agent_last_heartbeat": co.fleet.now.UTC().Format(internalTime),
	})
	co.db.touch(n)
	n.heartbeats++
	latest, boot := n.heartbeats, m.boots
	var next func()
	next = func() {
		switch {
		case n.heartbeats != latest || m.boots != boot || m.state.Running != Ramdisk || !co.takesHeartbeats(n):
		case n.Reservation != "" || !co.config.hearsRamdisk(n, m):
			co.fleet.schedule(heartbeatPeriod, nil, next)
		default:
			if n.waitsForRamdisk() && !n.Maintenance {
				n.ProvisionUpdatedAt = co.db.stamp(n.ProvisionUpdatedAt)
			}
			co.noteHeartbeat(n, m)
		}
	}
	co.fleet.schedule(heartbeatPeriod, nil, next)
}

func (n *node) waitsForRamdisk() bool {
	return n.ProvisionState == cleanWait || n.ProvisionState == deployWait || n.ProvisionState == serviceWait
}

func (co *conductor) takesHeartbeats(n *node) bool {
	idle := n.ProvisionState == manageable || n.ProvisionState == available
	return co.db.byUUID[n.UUID] == n && (n.job != nil || idle && co.config.fastTrackEnabled(n))
}

func (cfg *config) fastTrackEnabled(n *node) bool {
	if own := n.DriverInfo["fast_track"]; own != nil {
		return isTrue(fmt.Sprint(own))
	}
	return cfg.options.FastTrack
}

// onFastTrack reports whether Ironic counts on a running ramdisk. It takes any recent inspection
// for a sign of one, also an inspection through the BMC.
func (j *job) onFastTrack() bool {
	n, since := j.node, j.conductor.fleet.now.Add(-fastTrackTimeout)
	if !j.conductor.config.fastTrackEnabled(n) || n.LastError != "" || strings.HasPrefix(n.ProvisionState, "servic") {
		return false
	}
	heard, _ := time.Parse(internalTime, text(n.DriverInternalInfo["agent_last_heartbeat"]))
	alive := n.DriverInternalInfo["agent_url"] != nil && heard.After(since) ||
		j.conductor.config.has(sinceInspectionFastTrack) && n.PowerState == powerState(true) && n.InspectionFinishedAt.After(since)
	return alive && j.bmc.machine != nil && j.bmc.machine.state.On
}

// checkAgentURL stops a deploy that counted on a ramdisk which has never called. Ironic 39 sets
// last_error and waits for one all the same.
func (j *job) checkAgentURL() error {
	switch {
	case j.node.DriverInternalInfo["agent_url"] != nil:
	case !j.conductor.config.has(sinceWaitForAgentURL):
		return failf("Agent driver requires agent_url in driver_internal_info.")
	default:
		j.conductor.db.noteError(j.node, "deployment_end", "Deployment aborted at step 'deploy' with steps=[deploy.deploy]")
	}
	return nil
}

// ifFastTrack adds the stages of one function or of the other, by what holds when their turn comes.
func (j *job) ifFastTrack(fast, slow func()) {
	if !j.conductor.config.fastTrackEnabled(j.node) {
		slow()
		return
	}
	j.then(j.bmc.onBMC(func(*Machine) error { return nil }))
	j.later(func() {
		if j.onFastTrack() {
			fast()
		} else {
			slow()
		}
	})
}
