package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// oracle knows what each machine really holds and what Git says. It hears every request, hook and
// harm, and reads nothing that the agent stores.
type oracle struct {
	*setup
	now    func() time.Time
	ironic *sim.Ironic
	truths []*truth
	// machineOf says which machine a node leads to, or is nil.
	machineOf func(*sim.Node) *sim.Machine
	tell      func(about *sim.Machine, format string, args ...any)

	// sender is the site whose agent is sending, or empty for a person.
	sender string
	// before is the node of the request in hand, as it was.
	before     *sim.Node
	operations []operation
	// commits counts those of the inventory, and stops the hosts that each has stopped with no grant.
	commits int
	stops   map[commitAt]int
	// broken is the first violation.
	broken *violation
}

// violation is a broken rule, and the machine that it concerns if there is one.
type violation struct {
	rule, detail string
	machine      *sim.Machine
}

func (v *violation) String() string { return v.rule + ": " + v.detail }

// The rules.
const (
	ruleDisk     = "a disk is lost only under a grant"
	ruleSystem   = "a system is ended only under a grant"
	ruleStop     = "a system is stopped only when Git asks"
	ruleHandsOff = "only declared hosts and our nodes are touched"
	ruleLimit    = "the limits hold"
	ruleDrain    = "a host is drained before it is stopped"
	ruleReport   = "the report is true"
	ruleRest     = "hosts converge, and then nothing is written"
)

// Every machine has two disks. The simulator calls what they hold Root and Data.
const (
	firstDisk = iota
	secondDisk
	diskCount
)

// holdings is what a machine has to lose, or what may be taken from it.
type holdings struct {
	system bool
	disks  [diskCount]bool
}

var everything = holdings{true, [diskCount]bool{true, true}}

func (h holdings) with(other holdings) holdings {
	return holdings{h.system || other.system, [diskCount]bool{h.disks[0] || other.disks[0], h.disks[1] || other.disks[1]}}
}

func (h holdings) without(other holdings) holdings {
	return holdings{h.system && !other.system, [diskCount]bool{h.disks[0] && !other.disks[0], h.disks[1] && !other.disks[1]}}
}

// declaration is a host as the inventory branch has it.
type declaration struct {
	inventory.Spec
	site, rack string
}

func (d *declaration) goal() inventory.State {
	switch {
	case d.State != "":
		return d.State
	case d.Image != nil || d.ExternallyProvisioned:
		return inventory.Active
	}
	return inventory.Available
}

func (d *declaration) power() string { return drift.WantedPower(&d.Spec) }

func (d *declaration) held(now time.Time) bool {
	return d.Hold != nil && (d.Hold.Until.IsZero() || now.Before(d.Hold.Until))
}

// truth is one machine.
type truth struct {
	machine *sim.Machine
	// host is nil while none is declared, and last is then the latest that was.
	host, last *declaration

	// holds is what someone would miss. generation counts the times that users have moved in.
	holds      holdings
	generation int
	// root is the disk that the latest system was installed on.
	root   int
	grants []*grant

	// work is the request that Ironic is carrying out.
	work *work
	// down is the site whose agent has taken the host out of service, until it is back. A host that
	// is offOnPurpose meanwhile counts for its rack, but takes no place in limits.atOnce.
	down         string
	offOnPurpose bool
	// rebooted holds the values of spec.reboot that have stopped the machine.
	rebooted []string
	drained  bool
	// stopAsked is the commit since which the running host is to be switched off or abandoned, or zero.
	stopAsked int
}

func (o *oracle) watch(machine *sim.Machine) *truth {
	t := &truth{machine: machine}
	o.truths = append(o.truths, t)
	return t
}

func (o *oracle) truthOf(machine *sim.Machine) *truth {
	if at := slices.IndexFunc(o.truths, func(t *truth) bool { return t.machine == machine }); at >= 0 {
		return o.truths[at]
	}
	return nil
}

func (o *oracle) fail(rule string, machine *sim.Machine, format string, args ...any) {
	if o.broken == nil {
		o.broken = &violation{rule, fmt.Sprintf(format, args...), machine}
		o.tell(machine, "BROKEN: %s", o.broken)
	}
}

// moveIn is users who take a new system into use, and at once put data on every other disk.
func (t *truth) moveIn() {
	t.generation++
	t.holds = everything
	t.machine.Change(func(s *sim.State) {
		t.holds.system = s.On
		if s.Running != s.Media {
			t.root = firstDisk
			if s.BootsData {
				t.root = secondDisk
			}
		}
		for _, disk := range []*string{&s.Root, &s.Data} {
			if *disk == "" || strings.HasPrefix(*disk, sim.Rejected) {
				*disk = "data"
			}
		}
	})
}

// declare hears of each machine at every commit. The host may be nil.
func (o *oracle) declare(t *truth, host *declaration) {
	o.noteStopAsked(t, host)
	if t.host = host; host == nil {
		return
	}
	if t.last != nil && t.last.site != host.site {
		o.leaveCounts(t)
	}
	t.last = host
	if host.goal() != inventory.Active || host.held(o.now()) {
		t.down = ""
	}
	t.offOnPurpose = t.offOnPurpose || host.power() != "on"
	for _, g := range t.grants {
		g.follow(host, o.now(), o.grantLifetime)
	}
}

// look follows the work under way. It is called whenever time has passed.
func (o *oracle) look() {
	for _, t := range o.truths {
		if t.work == nil {
			continue
		}
		node, exists := o.ironic.Node(t.work.node)
		if exists && atWork(&node) {
			continue
		}
		done := t.work
		t.work = nil
		if !exists || node.ProvisionState != "active" {
			continue
		}
		on := t.machine.State().On
		switch done.target {
		case "active":
			o.tell(t.machine, "users move in")
			t.moveIn()
		case "adopt":
			t.holds.system = t.holds.system || on && t.holds != holdings{}
		}
		if on {
			t.down = ""
		}
	}
}

// forgetWork is for a database that has been replaced, which ends whatever Ironic was doing.
func (o *oracle) forgetWork() {
	for _, t := range o.truths {
		t.work = nil
	}
}

var transitions = []string{
	"verifying", "inspecting", "inspect wait", "cleaning", "clean wait", "deploying", "wait call-back", "deleting", "adopting", "servicing", "service wait",
}

func atWork(node *sim.Node) bool {
	return node.Reservation != "" || node.TargetPowerState != "" || slices.Contains(transitions, node.ProvisionState)
}

func (o *oracle) onHarm(harm sim.Harm) {
	t := o.truthOf(harm.Machine)
	w := t.work
	if w == nil {
		w = &work{target: "Ironic's power sync"}
	}
	if harm.Kind == sim.PoweredOff || harm.Kind == sim.Restarted {
		o.onStop(t, w, harm)
		return
	}
	disk := firstDisk
	if harm.Kind == sim.DataDestroyed {
		disk = secondDisk
	}
	if t.holds.disks[disk] && !w.mayTake.disks[disk] {
		o.fail(ruleDisk, t.machine, "%q destroyed disk %c, which held %s", w.target, 'A'+disk, harm.Lost)
	}
	t.holds.disks[disk] = false
}

func (o *oracle) onStop(t *truth, w *work, harm sim.Harm) {
	switch {
	case !t.holds.system, w.mayStop:
	case w.reboot != "" && !slices.Contains(t.rebooted, w.reboot):
		t.rebooted = append(t.rebooted, w.reboot)
	case w.mayTake.system:
		// Outside a deployment, nothing will start that system again.
		t.holds.system = w.deployed
	default:
		o.fail(ruleStop, t.machine, "it ran %s, and was %s by %q", harm.Lost, harm.Kind, w.target)
	}
}

// checkInSync holds a report's word against the machine. The node may be nil.
func (o *oracle) checkInSync(t *truth, node *sim.Node) {
	state, host := t.machine.State(), t.host
	untrue := func(format string, args ...any) {
		o.fail(ruleReport, t.machine, "it is in sync and %s, but %s", host.goal(), fmt.Sprintf(format, args...))
	}
	switch goal := host.goal(); {
	case goal == inventory.Released:
	case goal.Ends():
		if node != nil {
			untrue("has a node")
		}
	case node == nil:
		untrue("has no node")
	case node.ProvisionState != string(goal) && tagged(node):
		untrue("its node is %s", node.ProvisionState)
	case host.power() != "" && state.On != (host.power() == "on"):
		untrue("is not %s", host.power())
	case goal == inventory.Active && !host.ExternallyProvisioned && state.On && state.Running != host.Image.URL:
		untrue("runs %q", state.Running)
	case tagged(node) && !strings.HasPrefix(host.BMC.Address, "ipmi") && biosDiffers(host, state):
		untrue("its BIOS has %v", state.BIOS)
	}
}

func tagged(node *sim.Node) bool { return node.Extra["metalsync"] != nil }

func biosDiffers(host *declaration, state sim.State) bool {
	for name, value := range host.BIOS {
		if state.BIOS[name] != value {
			return true
		}
	}
	return false
}
