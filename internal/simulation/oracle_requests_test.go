package simulation

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

// work is a request that Ironic has accepted. It is judged by what Git said when it was sent,
// however long Ironic takes over it.
type work struct {
	node, target string
	// site is empty for a person's request.
	site string
	// deployed says that the node was active.
	deployed bool
	// slot says that it counts against limits.atOnce.
	slot bool

	mayTake holdings
	mayStop bool
	// reboot is the value of spec.reboot, which allows one stop.
	reboot string
}

// order is the body of a request for a provision state or a power state.
type order struct {
	Target string
	Steps  []struct{ Interface string } `json:"clean_steps"`
}

// erases reports whether Ironic will erase every disk for an order.
func (o *oracle) erases(node *sim.Node, body order) bool {
	switch body.Target {
	case "deleted", "provide":
		return node.AutomatedClean == nil && o.automatedClean || node.AutomatedClean != nil && *node.AutomatedClean
	case "clean":
		return slices.ContainsFunc(body.Steps, func(s struct{ Interface string }) bool { return s.Interface == "raid" || s.Interface == "deploy" })
	}
	return false
}

func (o *oracle) beforeRequest(request sim.Request) sim.Interference {
	if request.Method == http.MethodGet {
		return sim.Interference{}
	}
	o.before = nil
	if parts := strings.Split(request.Path, "/"); len(parts) > 3 && parts[2] == "nodes" {
		if node, ok := o.ironic.Node(parts[3]); ok {
			o.before = &node
		}
	}
	return sim.Interference{}
}

func (o *oracle) afterRequest(request sim.Request) sim.Interference {
	if request.Method == http.MethodGet || request.Status >= 300 || o.before == nil {
		return sim.Interference{}
	}
	node := o.before
	t := o.truthOf(o.machineOf(node))
	if t == nil {
		return sim.Interference{}
	}
	var body order
	if strings.Contains(request.Path, "/states/") {
		// The target of a RAID configuration or of secure boot is no text, and starts no work.
		_ = json.Unmarshal([]byte(request.Body), &body)
	}
	if o.sender != "" {
		o.checkOwnership(t, node, request)
		if strings.HasSuffix(body.Target, "power off") || request.Method == http.MethodDelete && strings.HasSuffix(request.Path, node.UUID) {
			o.countStop(t)
		}
	}
	if body.Target != "" && (t.work == nil || body.Target != "abort") {
		o.begin(t, node, body)
	}
	return sim.Interference{}
}

func (o *oracle) checkOwnership(t *truth, node *sim.Node, request sim.Request) {
	claims := request.Method == http.MethodPatch && strings.Contains(request.Body, "/extra/metalsync")
	switch {
	case strings.HasSuffix(request.Path, "/maintenance") && request.Method == http.MethodDelete && node.MaintenanceReason == personsReason:
		o.fail(ruleHandsOff, t.machine, "a person's maintenance was cleared")
	case !tagged(node) && !claims:
		o.fail(ruleHandsOff, t.machine, "%s went to someone else's node", request)
	case !tagged(node) && (t.host == nil || !t.host.TakeOver):
		o.fail(ruleHandsOff, t.machine, "someone else's node was claimed without takeOver")
	}
}

func (o *oracle) begin(t *truth, node *sim.Node, body order) {
	w := &work{node: node.UUID, target: body.Target, site: o.sender, deployed: node.ProvisionState == "active" || node.ProvisionState == "service failed"}
	t.work = w
	if o.sender == "" {
		w.mayTake = everything
		t.holds.system = t.holds.system && body.Target != "deleted"
		return
	}
	erases, ends := o.erases(node, body), body.Target == "deleted" || body.Target == "active" || body.Target == "rebuild"
	stops := strings.HasSuffix(body.Target, "power off") || strings.HasSuffix(body.Target, "rebooting") || body.Target == "service"
	w.slot = erases || ends || stops || body.Target == "clean"
	if !w.slot && body.Target != "power on" && body.Target != "inspect" {
		return
	}
	if t.host == nil || t.host.held(o.now()) {
		o.fail(ruleHandsOff, t.machine, "%q went to a machine whose host is held or not declared", body.Target)
		return
	}
	w.mayTake = t.agreed()
	if w.deployed {
		w.allowStops(t, node)
	}
	if w.slot && w.deployed && t.holds.system && t.machine.State().On {
		o.takeDown(t, body.Target)
	}
	o.checkAtOnce(t)

	atStake := t.holds.without(w.mayTake)
	switch {
	case erases && atStake.disks != [diskCount]bool{}:
		o.fail(ruleDisk, t.machine, "%q erases every disk", body.Target)
	case (erases || ends) && atStake.system:
		o.fail(ruleSystem, t.machine, "%q ends it", body.Target)
	case body.Target == "deleted" && !erases && w.mayTake == everything:
		// A grant for every disk gives up the others only when they are erased or may be written.
		root := holdings{system: true}
		root.disks[t.root] = true
		o.giveUp(t, root)
	case erases || ends:
		o.giveUp(t, w.mayTake)
	}
}

// allowStops notes what Git asks of a deployed host that stops it, and loses nothing.
func (w *work) allowStops(t *truth, node *sim.Node) {
	switch {
	case w.target == "service":
		// Only another servicing leaves a failed one.
		w.mayStop = biosDiffers(t.host, t.machine.State()) || node.ProvisionState == "service failed"
	case strings.HasSuffix(w.target, "power off") && t.host.power() == "off":
		w.mayStop = true
	case strings.HasSuffix(w.target, "power off"), strings.HasSuffix(w.target, "rebooting"):
		w.reboot = t.host.Reboot
	}
}
