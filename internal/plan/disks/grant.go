package disks

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Claim is what a grant is for. Its token is a digest of this and of the machine's contents.
type Claim struct {
	Site    string
	Epoch   int
	Machine string
	// NIC tells twins apart, which have one Machine.
	NIC string
	// Intent is a digest of what the machine is to become. An operation lasts while it does.
	Intent string
	// Details is a digest of the rest of the declaration that bears on the change.
	Details string
	// Reason is empty where the intent itself demands the change. Otherwise it names the one
	// difference that the grant is to correct.
	Reason string
	// Cost is that of the whole way to the goal.
	Cost Cost
	// Named is the disk that the hints in Intent name.
	Named string
}

// Change is equal for two claims that ask for the same.
func (c Claim) Change() string { return c.Intent + c.Details }

// Grants are the tokens that the inventory offers for one machine.
type Grants struct {
	Tokens []string
	Now    time.Time
	// Lifetime is how long a grant lasts with nothing waiting on it.
	Lifetime time.Duration
}

// offer is the history of one token.
type offer struct {
	Token string `json:"token"`
	// Change and Reason are what is waiting on it, under Spec. If nothing has, Idle is when it was first seen.
	Change string    `json:"change,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Spec   string    `json:"spec,omitempty"`
	Idle   time.Time `json:"idle,omitzero"`
	// First is the change that was declared then, and Left says that another has been since. A token
	// can be for a state that is still to come, so this is the only sign that its change was called off.
	First string `json:"first,omitempty"`
	Left  bool   `json:"left,omitempty"`
	// Next is the first other change. A grant that came ahead is for that one, or for none.
	Next string `json:"next,omitempty"`
	Dead bool   `json:"dead,omitempty"`
}

// beside returns the offer once a change has been declared beside it. That is "" while no host is.
func (o offer) beside(change string) offer {
	switch {
	case o.Next != "" && change != "" && change != o.Next:
		return offer{Token: o.Token, Dead: true}
	case o.First != "" && change != o.First:
		o.Left, o.Next = true, cmp.Or(o.Next, change)
	}
	return o
}

func (o offer) waiting() bool { return o.Change != "" }

func (o offer) ended(g Grants) bool {
	return o.Dead || !o.Idle.IsZero() && g.Now.Sub(o.Idle) >= g.Lifetime
}

// operation is a spent grant. It authorises steps and retries until its change is edited.
type operation struct {
	Token  string `json:"token"`
	Intent string `json:"intent"`
	Reason string `json:"reason,omitempty"`
	// Spec and Secrets are the last under which Reason was seen. Once the system is down, they stand for it.
	Spec    string            `json:"spec,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
	Cost    Cost              `json:"cost,omitzero"`
	// Scope stands in for Cost in an operation that release 1 began.
	Scope drift.Scope `json:"scope,omitempty"`
	// Commit is the inventory's, as it began.
	Commit string `json:"commit,omitempty"`
}

// Permit lets one step be sent. The zero Permit covers only what costs nothing.
type Permit struct {
	cost   Cost
	spends *operation
}

// Covers reports whether a request of this cost may be sent.
func (p Permit) Covers(cost Cost) bool {
	return p.cost.covers(cost) && (p.cost.Deployed || !cost.Deployed)
}

// Token returns the grant that the permit uses up, or "".
func (p Permit) Token() string {
	if p.spends == nil {
		return ""
	}
	return p.spends.Token
}

// Refusal names the grant that a step lacks.
type Refusal struct {
	Token string
	Cost  Cost
}

// Free reports whether nothing worth keeping is within a cost.
func (s State) Free(cost Cost) bool {
	c := s.v.Contents
	switch {
	case cost.Scope <= Restart:
		return true
	case cost.Scope == Stop, cost.Deployed, c.InUse:
		return false
	case cost.Scope == Interruption:
		return true
	case c.Kind == Empty:
		return Cost{Scope: EveryDisk, Spares: c.Spared}.covers(cost)
	case c.Kind == RootEmpty:
		return cost.Scope == System || cost.Scope == OneDisk && (cost.Disk == c.Root || cost.Disk == c.Written)
	}
	return false
}

// Authorise permits a step of some cost if there is nothing to lose, if an operation covers it, or
// if a living grant for the claim is on offer.
func Authorise(s State, cost Cost, c Claim, g Grants) (Permit, *Refusal) {
	if s.Free(cost) || s.v.operationCovers(c, cost) {
		return Permit{cost: cost}, nil
	}
	c.Cost = c.Cost.And(cost)
	token := s.v.granted(c, g)
	if token == "" {
		return Permit{}, &Refusal{s.v.token(c, g), c.Cost}
	}
	return Permit{cost, &operation{Token: token, Intent: c.Intent, Reason: c.Reason, Cost: c.Cost}}, nil
}

func (v *stored) operationCovers(c Claim, cost Cost) bool {
	switch op := v.Operation; {
	case op == nil || op.Intent != c.Intent:
		return false
	case op.Scope != "":
		return v.release1Covers(op.Scope, c, cost)
	default:
		// Once the system is down, the intent itself demands the rest. Declared sees to an edit.
		return (c.Reason == "" || c.Reason == op.Reason) && op.Cost.covers(cost)
	}
}

// release1Covers reports whether what a grant of release 1 promised is true of a cost.
func (v *stored) release1Covers(scope drift.Scope, c Claim, cost Cost) bool {
	return scope == drift.AllDisks && !cost.Sanitises || cost.Scope <= System || cost.Scope == OneDisk && (cost.Disk == c.Named || cost.Disk == v.Contents.Root)
}

// granted returns the living token on offer that fits a claim, or "".
func (v *stored) granted(c Claim, g Grants) string {
	if len(g.Tokens) == 0 {
		return ""
	}
	if token := v.token(c, g); slices.Contains(g.Tokens, token) {
		return token
	}
	for _, scope := range []drift.Scope{drift.RootDisk, drift.AllDisks} {
		token := tokenOf("grant 1", c.Site, c.Epoch, c.Machine, v.Contents.Generation, v.Contents.Origin.UnixMicro(), c.Intent, scope)
		// It names no reason, so it is good only for the one that was there when we first saw it.
		o, seen := v.offer(token)
		if slices.Contains(g.Tokens, token) && v.release1Covers(scope, c, c.Cost) && (!seen || o.waiting() && o.Reason == c.Reason) {
			return token
		}
	}
	return ""
}

// token is the first for a claim that is not dead, so that a change can be granted afresh.
func (v *stored) token(c Claim, g Grants) string {
	kind := "grant 2"
	if c.Cost.Sanitises {
		kind += ", beyond recovery"
	}
	for n := 0; ; n++ {
		token := tokenOf(kind, c.Site, c.Epoch, c.Machine, c.NIC, v.Contents.Generation, v.Contents.Origin.UnixMicro(), v.Contents.InUse,
			c.Intent, c.Details, c.Reason, c.Cost.Scope, c.Cost.Disk, c.Cost.Spares, n)
		if o, _ := v.offer(token); !o.ended(g) {
			return token
		}
	}
}

func tokenOf(values ...any) string {
	// Nothing here can fail to encode.
	text, _ := json.Marshal(values)
	sum := sha256.Sum256(append(text, '\n'))
	return "g" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:25])
}

func (v *stored) offer(token string) (offer, bool) {
	if i := slices.IndexFunc(v.Grants, func(o offer) bool { return o.Token == token }); i >= 0 {
		return v.Grants[i], true
	}
	return offer{}, false
}

func (v *stored) note(o offer) {
	if old, _ := v.offer(o.Token); old != o {
		v.Grants = append(slices.DeleteFunc(slices.Clone(v.Grants), func(other offer) bool { return other.Token == o.Token }), o)
	}
}

// endWaits kills the grants whose changes have been called off.
func (v *stored) endWaits(calledOff func(offer) bool) {
	for _, o := range v.Grants {
		if o.waiting() && calledOff(o) {
			v.note(offer{Token: o.Token, Dead: true})
		}
	}
}

// Declared is what the inventory says of the machine now. Its Claim is zero where no host does.
type Declared struct {
	Claim Claim
	// Reasons holds each Claim.Reason that there is now. Partial says that there may be more.
	Reasons []string
	Partial bool
	// Spec is a digest of the declaration. It is empty while a reading is still to come. Where none is,
	// any edit may have taken away a reason that cannot be seen.
	Spec string
	// Secrets has the version of each of the config drive's that has been read, by field.
	Secrets map[string]string
	Grants  Grants
}

// mayHaveRemoved reports whether a reason that cannot be seen may have gone since it was seen under a
// declaration and its secrets.
func (e Declared) mayHaveRemoved(reason, spec string, secrets map[string]string) bool {
	edited := e.Spec != spec
	for field, was := range secrets {
		edited = edited || cmp.Or(e.Secrets[field], was) != was
	}
	return edited && e.Spec != "" && !slices.Contains(e.Reasons, reason)
}

func (e Declared) apply(v *stored) {
	change := e.Claim.Change()
	gone := func(reason string) bool { return !e.Partial && !slices.Contains(e.Reasons, reason) }
	switch op := v.Operation; {
	case op == nil:
	case op.Intent != e.Claim.Intent, op.Reason != "" && (gone(op.Reason) && gone("") || e.mayHaveRemoved(op.Reason, op.Spec, op.Secrets)):
		v.Operation = nil
	case op.Reason != "" && slices.Contains(e.Reasons, op.Reason):
		seen := *op
		seen.Spec, v.Operation = cmp.Or(e.Spec, op.Spec), &seen
		if len(e.Secrets) >= len(op.Secrets) {
			seen.Secrets = e.Secrets
		}
	}
	v.endWaits(func(o offer) bool {
		return o.Change != change || gone(o.Reason) || e.mayHaveRemoved(o.Reason, o.Spec, nil)
	})
	for _, o := range v.Grants {
		v.note(o.beside(change))
	}
	for _, e.Claim.Reason = range e.Reasons {
		token := v.granted(e.Claim, e.Grants)
		if o, _ := v.offer(token); o.Left && o.First == change {
			v.note(offer{Token: token, Dead: true})
		} else if token != "" {
			v.note(offer{Token: token, Change: change, Reason: e.Claim.Reason, Spec: cmp.Or(e.Spec, o.Spec)})
		}
	}
	for _, token := range e.Grants.Tokens {
		if _, seen := v.offer(token); !seen && (!e.Partial || e.Spec != "") && !slices.Contains(v.Spent, token) {
			v.note(offer{Token: token, First: change, Idle: e.Grants.Now.UTC().Truncate(time.Second)})
		}
	}
}

// CalledOff kills a grant that has ended while no Declared event could show it.
type CalledOff struct{ Token string }

func (e CalledOff) apply(v *stored) { v.note(offer{Token: e.Token, Dead: true}) }

// Overtaken is a token that was committed beside the change First, and later beside Next, between two passes.
type Overtaken struct {
	Token, First, Next string
	Now                time.Time
}

func (e Overtaken) apply(v *stored) {
	o, seen := v.offer(e.Token)
	if !seen {
		o.Token, o.Idle = e.Token, e.Now.UTC().Truncate(time.Second)
	}
	o.First, o.Left = cmp.Or(o.First, e.First), true
	v.note(o.beside(e.Next))
}

// Spent starts the operation that a permit's grant allows. It is stored before the step is sent.
type Spent struct {
	Permit Permit
	Commit string
	// Spec and Secrets are as in Declared.
	Spec    string
	Secrets map[string]string
}

// spentKept bounds the tokens that are listed as spent.
const spentKept = 4

func (e Spent) apply(v *stored) {
	if e.Permit.spends == nil {
		return
	}
	op := *e.Permit.spends
	if op.Commit = e.Commit; op.Reason != "" {
		op.Spec, op.Secrets = e.Spec, e.Secrets
	}
	v.renew()
	v.Operation = &op
	v.Spent = append(slices.Clone(v.Spent[max(0, len(v.Spent)-spentKept+1):]), op.Token)
}
