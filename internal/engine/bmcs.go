package engine

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// bmcPoller holds what has been read from the BMCs and the secrets, and reads them again when that
// is outdated or a sweep asks.
type bmcPoller struct {
	o      *Options
	jobs   *jobs
	nodes  *nodeCache
	logins *loginCounts

	// inOrder holds the same hosts as byHost, in the inventory's order.
	byHost  map[string]*polledHost
	inOrder []*polledHost
	byNode  map[string]*polledHost
	secrets *secrets.View
	// secretsHash changes with the secrets that the repository holds.
	secretsHash string
	// awaited counts the reads that decisions wait for.
	awaited int
	// nextRetry is when a BMC that has just failed is read again, or zero.
	nextRetry time.Time
	// onMove is called when another machine than before answers at some address.
	onMove  func()
	changes changes
}

// someUnread reports whether some host has never been read.
func (p *bmcPoller) someUnread() bool {
	return slices.ContainsFunc(p.inOrder, func(h *polledHost) bool { return h.reading == nil })
}

// polledHost is one host's reading, and what makes it outdated.
type polledHost struct {
	host *inventory.Host
	// reading is nil until the first one has ended. It is replaced, never changed.
	reading *reading
	// node is the UUID of the host's node, and overdue says that it has missed a deadline, as of the last round.
	node    string
	overdue bool
	// stamp is how the node stood as the reading began, and began when that was.
	stamp nodeStamp
	began time.Time
	// steps counts the steps that have acted on the machine.
	steps int
	// compared is set while neither the stamp nor the node has changed since they were compared.
	compared bool

	// outdated asks for a reading that decisions wait for. sweep asks for one that they do not.
	outdated bool
	sweep    Trigger
	// brief lets the next awaited reading ask only for power, health and identity.
	brief bool
	// pending is the read that is out. One that is replaced by another is ignored when it ends.
	pending *pendingRead
	retries int
	retryAt time.Time

	parts hostParts
}

func (h *polledHost) readable() bool { return h.reading != nil && h.reading.machine != nil }

type pendingRead struct {
	awaited bool
	stamp   nodeStamp
	began   time.Time
}

// nodeStamp is as much of a node as shows that its machine may have changed.
type nodeStamp struct {
	state, power string
	entered      int64
	steps        int
	// locked is all that shows of some work on a machine, such as a change of secure boot.
	locked bool
}

// unknownStamp stands for a reading that began before Ironic was first listed.
var unknownStamp = nodeStamp{state: "?"}

func stampOf(node *drift.Node, steps int) nodeStamp {
	if node == nil || node.ProvisionState == "enroll" {
		return nodeStamp{steps: steps}
	}
	if !provision.AtRest(node) {
		// The ramdisk's heartbeats move provision_updated_at.
		return nodeStamp{state: node.ProvisionState, steps: steps}
	}
	return nodeStamp{node.ProvisionState, node.PowerState + node.TargetPowerState, node.ProvisionUpdatedAt.UnixMicro(), steps, node.Reservation != ""}
}

// matched notes the node, which may be nil, that a round has found for a host.
func (p *bmcPoller) matched(h *polledHost, node *drift.Node) {
	p.setNode(h, uuidOf(node))
	if node == nil && h.stamp == unknownStamp {
		h.stamp = stampOf(nil, h.steps)
	}
	p.compareStamp(h, node)
}

func (p *bmcPoller) setNode(h *polledHost, uuid string) {
	if other := p.byNode[uuid]; other != nil {
		other.compared = false
	}
	if p.byNode[h.node] == h {
		delete(p.byNode, h.node)
	}
	if h.node, h.compared = uuid, false; uuid != "" {
		p.byNode[uuid] = h
	}
}

// noteStep notes what a step has done to a machine, or found out about it.
func (h *polledHost) noteStep(step *action.Step, result stepResult) {
	if result.reread {
		h.outdated, h.brief = true, false
	}
	if step.Touches() && result.Result != action.NotSent {
		h.steps, h.compared = h.steps+1, false
	}
}

// redeclare keeps the readings that a new inventory leaves true, and names the hosts that lose theirs.
func (p *bmcPoller) redeclare(d *declared) (dropped []string) {
	old, hash := p.inOrder, secretsHash(d, p.o.AgeDir)
	sameSecrets := hash == p.secretsHash
	drop := func() {
		h := old[0]
		p.dropRead(h)
		p.setNode(h, "")
		delete(p.byHost, h.host.Name)
		dropped, old = append(dropped, h.host.Name), old[1:]
	}
	// Both lists are in order of name.
	p.inOrder = make([]*polledHost, len(d.hosts))
	for i, host := range d.hosts {
		for len(old) > 0 && old[0].host != host && old[0].host.Name < host.Name {
			drop()
		}
		if len(old) > 0 && (old[0].host == host || old[0].host.Name == host.Name) {
			if sameSecrets && old[0].redeclare(host) {
				p.inOrder[i], old = old[0], old[1:]
				continue
			}
			drop()
		}
		p.inOrder[i] = &polledHost{host: host, outdated: true}
		p.byHost[host.Name] = p.inOrder[i]
	}
	for len(old) > 0 {
		drop()
	}
	p.secretsHash, p.secrets = hash, p.o.Secrets.View(d.files, d.inventory.Secrets)
	return dropped
}

// redeclare takes another declaration of the host, unless its reading would not be true of that.
func (h *polledHost) redeclare(host *inventory.Host) bool {
	if h.host == host {
		return true
	}
	if !reflect.DeepEqual(h.host, host) && !hostfield.SameReading(h.host, host) {
		return false
	}
	// Whatever was edited is decided on what is true now.
	if !h.outdated && h.reading != nil && h.reading.unreadable == nil && !reflect.DeepEqual(&h.host.Spec, &host.Spec) {
		h.outdated, h.brief = true, true
	}
	// A BMC that was worked on under a hold may answer now.
	if h.reading != nil && h.reading.unreadable != nil && (h.host.Spec.Hold == nil) != (host.Spec.Hold == nil) {
		h.outdated, h.brief = true, false
	}
	h.host = host
	return true
}

func secretsHash(d *declared, ageDir string) string {
	tree, ok := d.files.(interface{ Hash(string) (string, bool) })
	if !ok {
		return ""
	}
	var hashes []byte
	for _, secret := range d.inventory.Secrets {
		hash, _ := tree.Hash(secret.File)
		hashes = fmt.Appendln(hashes, secret.Namespace, secret.Name, hash)
	}
	if ageDir == "" {
		return string(hashes)
	}
	// The directory's own hash misses a change behind a link. One that is absent holds no secret.
	_ = fs.WalkDir(d.files, ageDir, func(name string, _ fs.DirEntry, err error) error {
		hash, _ := tree.Hash(name)
		hashes = fmt.Appendln(hashes, name, hash)
		return err
	})
	return string(hashes)
}
