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
	i, n := j.ironic, j.node
	image := i.ramdiskImage(n)
	i.fleet.deployISOs[image] = image != ""
	j.then(func() error { return i.checkRamdisk(n) })
	if n.usesVirtualMedia() {
		j.then(j.powerOff) // whatever disable_power_off says
	} else {
		j.then(j.powerOffIfAllowed)
	}
	j.then(func() error { return i.checkRamdiskIsRead(n) }, j.eject, j.bootFrom(image, "Once"), j.syncBootMode)
}

// checkRamdiskIsRead fails for a live ISO's node that is never cleaned. Ironic takes such a node to
// need no ramdisk, and reads none from its driver_info, whatever the work.
func (i *Ironic) checkRamdiskIsRead(n *node) error {
	if n.Interfaces["deploy"] == "ramdisk" && !i.cleansAutomatically(n) {
		return failf("Unable to find kernel, ramdisk for building ISO, or explicit ISO for %s", n.UUID)
	}
	return nil
}

func (j *job) startRamdisk(waiting string) {
	j.then(j.reboot, j.enter(waiting))
	j.pause(j.ironic.options.Durations.Boot)
	j.then(j.heartbeat)
}

// heartbeat is the stage that waits for the ramdisk. In maintenance Ironic records a heartbeat,
// and neither acts on it nor times out.
func (j *job) heartbeat() error {
	i, f := j.ironic, j.ironic.fleet
	if j.deadline.IsZero() {
		j.deadline = f.now.Add(i.options.CallbackTimeout)
	}
	heard := i.hearsRamdisk(j.node, j.machine)
	if heard {
		i.noteHeartbeat(j.node, j.machine)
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
func (i *Ironic) hearsRamdisk(n *node, m *Machine) bool {
	if n.ProvisionState == serviceWait && !i.has(sinceServiceLookup) && !i.fastTrackEnabled(n) {
		return false
	}
	ofMachine := func(p *port) bool { return slices.Contains(m.state.MACs, p.address) }
	return m.state.Running == Ramdisk && !m.faults.NoCallback && slices.ContainsFunc(n.ports, ofMachine)
}

// noteHeartbeat records one, and arranges for the next.
func (i *Ironic) noteHeartbeat(n *node, m *Machine) {
	n.remember(object{
		"agent_url": "http://" + m.ip + ":9999", "agent_version": agentVersion,
		"agent_last_heartbeat": i.fleet.now.UTC().Format(internalTime),
	})
	i.touch(n)
	n.heartbeats++
	latest, boot := n.heartbeats, m.boots
	var next func()
	next = func() {
		switch {
		case n.heartbeats != latest || m.boots != boot || m.state.Running != Ramdisk || !i.takesHeartbeats(n):
		case n.Reservation != "" || !i.hearsRamdisk(n, m):
			i.fleet.schedule(heartbeatPeriod, nil, next)
		default:
			if n.waitsForRamdisk() && !n.Maintenance {
				n.ProvisionUpdatedAt = i.stamp(n.ProvisionUpdatedAt)
			}
			i.noteHeartbeat(n, m)
		}
	}
	i.fleet.schedule(heartbeatPeriod, nil, next)
}

func (n *node) waitsForRamdisk() bool {
	return n.ProvisionState == cleanWait || n.ProvisionState == deployWait || n.ProvisionState == serviceWait
}

func (i *Ironic) takesHeartbeats(n *node) bool {
	idle := n.ProvisionState == manageable || n.ProvisionState == available
	return i.byUUID[n.UUID] == n && (n.job != nil || idle && i.fastTrackEnabled(n))
}

func (i *Ironic) fastTrackEnabled(n *node) bool {
	if own := n.DriverInfo["fast_track"]; own != nil {
		return isTrue(fmt.Sprint(own))
	}
	return i.options.FastTrack
}

// onFastTrack reports whether Ironic counts on a running ramdisk. It takes any recent inspection
// for a sign of one, also an inspection through the BMC.
func (j *job) onFastTrack() bool {
	n, since := j.node, j.ironic.fleet.now.Add(-fastTrackTimeout)
	if !j.ironic.fastTrackEnabled(n) || n.LastError != "" || strings.HasPrefix(n.ProvisionState, "servic") {
		return false
	}
	heard, _ := time.Parse(internalTime, text(n.DriverInternalInfo["agent_last_heartbeat"]))
	alive := n.DriverInternalInfo["agent_url"] != nil && heard.After(since) ||
		n.PowerState == powerState(true) && n.InspectionFinishedAt.After(since)
	return alive && j.machine != nil && j.machine.state.On
}

// checkAgentURL stops a deploy that counted on a ramdisk which has never called. Ironic 39 sets
// last_error and waits for one all the same.
func (j *job) checkAgentURL() error {
	switch {
	case j.node.DriverInternalInfo["agent_url"] != nil:
	case !j.ironic.has(sinceWaitForAgentURL):
		return failf("Agent driver requires agent_url in driver_internal_info.")
	default:
		j.ironic.noteError(j.node, "deployment_end", "Deployment aborted at step 'deploy' with steps=[deploy.deploy]")
	}
	return nil
}

// ifFastTrack adds the stages of one function or of the other, by what holds when their turn comes.
func (j *job) ifFastTrack(fast, slow func()) {
	if !j.ironic.fastTrackEnabled(j.node) {
		slow()
		return
	}
	j.then(j.onBMC(func(*Machine) error { return nil }))
	j.later(func() {
		if j.onFastTrack() {
			fast()
		} else {
			slow()
		}
	})
}
