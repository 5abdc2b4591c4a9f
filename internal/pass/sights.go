package pass

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// A BMC that was readable and fails once is tried again soon, since many stall during a reset.
const (
	quickRetries   = 2
	quickRetryWait = 2 * time.Second
)

// sights is what has been read from the BMCs and the secrets.
type sights struct {
	byHost map[string]*sight
	view   *secrets.View
	// secretsMark changes with the secrets that the repository holds.
	secretsMark string
	// out counts the reads that decisions wait for.
	out     int
	retryAt time.Time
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

func (s *sights) nextRetry() time.Time { return s.retryAt }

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
}

type readFlight struct{ awaited bool }

// nodeMark is as much of a node as shows that its machine may have changed.
type nodeMark struct {
	state, power string
	stamp        int64
	steps        int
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
	return nodeMark{node.ProvisionState, node.PowerState + node.TargetPowerState, node.ProvisionUpdatedAt.UnixMicro(), steps}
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
		spec.UserData, spec.NetworkData, spec.MetaData, spec.PreprovisioningNetworkDataName, pullSecret, spec.State, spec.Image != nil && spec.Image.Format == inventory.LiveISO,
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
	all.secretsMark, all.view = mark, e.o.Secrets.View(e.source.files, e.source.inventory.Secrets)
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
	if hash, ok := tree.Hash(ageDir); ok && ageDir != "" {
		mark = append(mark, hash...)
	}
	return string(mark)
}

func (e *Engine) dropRead(s *sight) {
	if s == nil || s.flight == nil {
		return
	}
	if s.flight.awaited {
		e.sights.out--
	}
	s.flight = nil
}

// sweep asks for every BMC to be read again, with the secrets as they are now.
func (e *Engine) sweep(triggers Trigger) {
	if triggers &= Power | Full; triggers == 0 {
		return
	}
	e.sights.view = e.o.Secrets.View(e.source.files, e.source.inventory.Secrets)
	for _, s := range e.sights.byHost {
		if s.flight == nil {
			s.sweep |= triggers
		}
	}
	if triggers&Full != 0 {
		maps.DeleteFunc(e.images, func(_ inventory.Image, check *imageCheck) bool { return !check.running })
	}
}

// startReads starts the reads that are wanted, and notes which readings the nodes have outdated.
func (e *Engine) startReads() {
	now := e.o.Now()
	e.sights.retryAt = time.Time{}
	for _, host := range e.source.hosts {
		s := e.sights.byHost[host.Name]
		node := e.nodes.byUUID[s.node]
		e.checkMark(s, node)
		switch {
		case s.outdated && (s.flight == nil || !s.flight.awaited) && !now.Before(s.retryAt):
			e.startRead(s, node, true)
		case s.outdated && s.flight == nil:
			e.sights.retryAt = plan.Earliest(e.sights.retryAt, s.retryAt)
		case s.sweep != 0 && s.flight == nil:
			e.startRead(s, node, false)
		}
	}
}

// checkMark outdates a reading if the node has moved since, and has come to rest or is overdue.
func (e *Engine) checkMark(s *sight, node *drift.Node) {
	if s.reading == nil || s.reading.machine == nil || s.outdated || !plan.AtRest(node) && !s.overdue || node != nil && e.nodes.outdated[node.UUID] {
		return
	}
	mark := markOf(node, s.steps)
	if s.mark == unmarked && node == nil {
		return
	}
	if s.mark == unmarked && (node.UpdatedAt.Before(s.began) || e.nodes.polled.Before(s.began)) {
		s.mark = mark
	}
	if s.mark != mark {
		s.outdated, e.stale = true, true
	}
}

func (e *Engine) startRead(s *sight, node *drift.Node, awaited bool) {
	e.dropRead(s)
	flight := &readFlight{awaited}
	job := e.newRead(s.host)
	if (!awaited || s.brief) && s.sweep&Full == 0 && s.reading != nil && s.reading.machine != nil {
		job.previous = s.reading.machine
	}
	mark, began := markOf(node, s.steps), e.o.Now()
	if s.node == "" && s.reading == nil {
		mark = unmarked
	}
	s.flight, s.sweep, s.brief = flight, 0, false
	run := func(post func(func())) {
		result := job.run(e.jobs)
		post(func() {
			e.countLogins(result)
			if s.flight == flight {
				e.dropRead(s)
				e.finishRead(s, result, awaited, mark, began)
			}
		})
	}
	if awaited {
		e.sights.out++
		e.reads.addUrgent(func() { run(e.post) })
	} else {
		e.reads.addRoutine(func() {
			e.reads.pace(e.jobs)
			run(e.postUnhurried)
		})
	}
}

func (e *Engine) finishRead(s *sight, result *reading, awaited bool, mark nodeMark, began time.Time) {
	wasReadable := s.reading != nil && s.reading.machine != nil
	switch {
	case e.jobs.Err() != nil:
		return
	case result.moreToSee:
		s.outdated, e.stale = true, true
		return
	case wasReadable && result.unreadable != nil && result.unreadable.Reason == plan.BMCUnreachable && s.retries < quickRetries:
		s.retries++
		s.outdated, s.retryAt, e.stale = true, e.o.Now().Add(quickRetryWait), true
		return
	}
	e.stale = e.stale || awaited || !reflect.DeepEqual(s.reading.inputs(), result.inputs())
	if result.machine == nil || !wasReadable || result.machine != s.reading.machine {
		s.mark, s.began = mark, began
	}
	s.reading, s.outdated, s.retries = result, s.outdated && !awaited, 0
}

// countLogins keeps the budget of the account that a read used.
func (e *Engine) countLogins(result *reading) {
	logins, key := e.ledger.logins, result.readAccount.Key
	if _, counted := logins[key]; counted && result.machine != nil {
		delete(logins, key)
		e.published.due = true
	}
	if result.refusals > 0 {
		e.refuseLogin(result.readAccount, result.refusals)
	}
}

func (e *Engine) refuseLogin(account plan.Account, refusals int) {
	e.ledger.logins[account.Key] = account.Refused(e.ledger.logins[account.Key], refusals, e.o.Now())
	e.published.due = true
}
