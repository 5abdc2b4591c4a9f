package pass

import (
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// sights is what has been read from the BMCs and the secrets.
type sights struct {
	byHost map[string]*sight
	view   *secrets.View
	// secretsMark changes with the secrets that the repository holds.
	secretsMark string
	// out counts the reads that decisions wait for.
	out int
	// nextRetry is when a BMC that has just failed is read again, or zero.
	nextRetry time.Time
}

func (s *sights) awaited() bool { return s.out > 0 }

// firstAwaited reports whether some host has never been read.
func (s *sights) firstAwaited() bool {
	for _, sight := range s.byHost {
		if sight.reading == nil {
			return true
		}
	}
	return false
}

// sight is one host's reading.
type sight struct {
	host *inventory.Host
	// reading is nil until the first one has ended. It is replaced, never changed.
	reading *reading
	// node is the UUID of the host's node, and overdue its verdict, as of the last round.
	node    string
	overdue bool
	// mark is how the node stood as the reading began, and began when that was.
	mark  nodeMark
	began time.Time
	// steps counts the steps that have acted on the machine.
	steps int

	// outdated asks for a reading that decisions wait for. sweep asks for one that they do not.
	outdated bool
	sweep    Trigger
	// brief lets the next awaited reading only confirm the last one.
	brief bool
	// flight is the read that is out. One that is replaced by another is ignored when it ends.
	flight  *readFlight
	retries int
	retryAt time.Time

	// answers is replaced, never changed. asking holds the questions that are out.
	answers map[plan.Topic]plan.Answer
	asking  map[plan.Topic]bool
}

func (s *sight) readable() bool { return s.reading != nil && s.reading.machine != nil }

// readFlight is a read that is out.
type readFlight struct {
	awaited bool
	mark    nodeMark
	began   time.Time
}

// nodeMark is as much of a node as shows that its machine may have changed.
type nodeMark struct {
	state, power string
	stamp        int64
	steps        int
	// locked is all that shows of some work on a machine, such as a change of secure boot.
	locked bool
}

// unmarked stands for a reading that began before Ironic was first listed.
var unmarked = nodeMark{state: "?"}

func markOf(node *drift.Node, steps int) nodeMark {
	if node == nil || node.ProvisionState == "enroll" {
		return nodeMark{steps: steps}
	}
	if !plan.AtRest(node) {
		// Heartbeats move the stamp.
		return nodeMark{state: node.ProvisionState, steps: steps}
	}
	return nodeMark{node.ProvisionState, node.PowerState + node.TargetPowerState, node.ProvisionUpdatedAt.UnixMicro(), steps, node.Reservation != ""}
}

// needs is what a reading depends on. A host whose needs change is read again.
func needs(host *inventory.Host) any {
	spec := &host.Spec
	var pullSecret string
	if spec.Image != nil && spec.Image.OCIAuthSecretName != "" {
		pullSecret = spec.Image.OCIAuthSecretName + spec.Image.URL
	}
	return []any{
		len(host.Errors) > 0, host.Namespace, spec.BMC, spec.Retry, plan.Parts(host), slices.Sorted(maps.Keys(spec.BIOS)),
		spec.UserData, spec.NetworkData, spec.MetaData, spec.PreprovisioningNetworkDataName, pullSecret, spec.State, nodespec.Live(spec),
	}
}

// redeclareSights keeps the readings that a new inventory leaves true.
func (e *Engine) redeclareSights() {
	all := &e.sights
	mark := secretsMark(&e.source.declared, e.o.AgeDir)
	old := all.byHost
	all.byHost = make(map[string]*sight, len(e.source.hosts))
	for _, host := range e.source.hosts {
		s := old[host.Name]
		delete(old, host.Name)
		if s != nil && mark == all.secretsMark && (reflect.DeepEqual(s.host, host) || reflect.DeepEqual(needs(s.host), needs(host))) {
			// Whatever was edited is decided on what is true now.
			if !s.outdated && s.reading != nil && s.reading.unreadable == nil && !reflect.DeepEqual(&s.host.Spec, &host.Spec) {
				s.outdated, s.brief = true, true
			}
			s.host = host
		} else {
			e.dropRead(s)
			s = &sight{host: host, outdated: true}
		}
		all.byHost[host.Name] = s
	}
	for _, s := range old {
		e.dropRead(s)
	}
	all.secretsMark = mark
	all.view = e.o.Secrets.View(e.source.files, e.source.inventory.Secrets)
}

func secretsMark(d *declared, ageDir string) string {
	tree, ok := d.files.(interface{ Hash(string) (string, bool) })
	if !ok {
		return ""
	}
	var mark []byte
	for _, secret := range d.inventory.Secrets {
		hash, _ := tree.Hash(secret.File)
		mark = fmt.Appendln(mark, secret.Namespace, secret.Name, hash)
	}
	if ageDir == "" {
		return string(mark)
	}
	// The directory's own hash misses a change behind a link. One that is absent holds no secret.
	_ = fs.WalkDir(d.files, ageDir, func(name string, _ fs.DirEntry, err error) error {
		hash, _ := tree.Hash(name)
		mark = fmt.Appendln(mark, name, hash)
		return err
	})
	return string(mark)
}
