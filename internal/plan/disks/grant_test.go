package disks

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

const week = 168 * time.Hour

var (
	onRoot  = Cost{Scope: OneDisk, Disk: root, Deployed: true}
	reimage = Claim{Site: "lab", Epoch: 1, Machine: "m", Intent: "v2", Details: "d", Cost: onRoot}
	running = after(installed)
)

func (c Claim) with(change func(*Claim)) Claim {
	change(&c)
	return c
}

func (c Claim) because(reason string) Claim { return c.with(func(c *Claim) { c.Reason = reason }) }

func offering(tokens ...string) Grants { return Grants{Tokens: tokens, Now: noon, Lifetime: week} }

func tokenFor(s State, c Claim) string {
	_, refusal := Authorise(s, c.Cost, c, offering())
	return refusal.Token
}

func oldToken(s State, c Claim, scope drift.Scope) string {
	return tokenOf("grant 1", c.Site, c.Epoch, c.Machine, s.Contents().Generation, s.Contents().Origin.UnixMicro(), c.Intent, scope)
}

func permits(s State, c Claim, g Grants) bool {
	_, refusal := Authorise(s, c.Cost, c, g)
	return refusal == nil
}

func declared(c Claim, g Grants, reasons ...string) Declared {
	return Declared{Claim: c, Reasons: reasons, Grants: g}
}

func spend(s State, c Claim) State {
	permit, _ := Authorise(s, c.Cost, c, offering(tokenFor(s, c)))
	return s.Apply(Spent{Permit: permit})
}

func TestAGrantFitsOneClaimOnly(t *testing.T) {
	g := offering(tokenFor(running, reimage))
	if !permits(running, reimage, g) || permits(running, reimage, offering()) {
		t.Fatal("the grant makes no difference")
	}
	for name, change := range map[string]func(*Claim){
		"site": func(c *Claim) { c.Site = "x" }, "epoch": func(c *Claim) { c.Epoch++ }, "machine": func(c *Claim) { c.Machine = "x" },
		"intent": func(c *Claim) { c.Intent = "x" }, "details": func(c *Claim) { c.Details = "x" }, "NIC": func(c *Claim) { c.NIC = "x" }, "reason": func(c *Claim) { c.Reason = "x" },
		"scope": func(c *Claim) { c.Cost.Scope = AnyDisk }, "disk": func(c *Claim) { c.Cost.Disk = data }, "spares": func(c *Claim) { c.Cost.Spares = skip },
	} {
		if permits(running, reimage.with(change), g) {
			t.Errorf("it fits another %s", name)
		}
	}
	if _, refusal := Authorise(running, Cost{Scope: EveryDisk}, reimage, g); refusal == nil || refusal.Cost.Scope != EveryDisk {
		t.Errorf("a step that costs more than its claim: %+v", refusal)
	}
}

func TestAPermitCoversOnlyItsStep(t *testing.T) {
	free, _ := Authorise(after(fresh), Cost{Scope: AnyDisk}, Claim{}, Grants{})
	granted, _ := Authorise(running, onRoot, reimage, offering(tokenFor(running, reimage)))
	for _, c := range []struct {
		permit Permit
		cost   Cost
		want   bool
	}{
		{Permit{}, Cost{}, true}, {Permit{}, Cost{Scope: Restart}, false},
		{free, Cost{Scope: OneDisk, Disk: data}, true}, {free, Cost{Scope: EveryDisk}, false}, {free, Cost{Scope: System, Deployed: true}, false},
		{granted, Cost{Scope: System, Deployed: true}, true}, {granted, Cost{Scope: OneDisk, Disk: data}, false},
	} {
		if c.permit.Covers(c.cost) != c.want {
			t.Errorf("%+v covers %+v: %t", c.permit.cost, c.cost, !c.want)
		}
	}
	if free.Token() != "" || granted.Token() == "" || after(fresh).Apply(Spent{Permit: free}).Operating() {
		t.Errorf("the tokens are %q and %q", free.Token(), granted.Token())
	}
}

func TestAGrantDiesWithItsChange(t *testing.T) {
	mend := reimage.because("bootMode")
	g := offering(tokenFor(running, mend))
	waiting := running.Apply(declared(reimage, g, "bootMode"))
	for name, c := range map[string]struct {
		event Event
		lives bool
	}{
		"nothing new":        {declared(reimage, g, "media", "bootMode"), true},
		"the BMC unread":     {Declared{Claim: reimage, Partial: true, Grants: g}, true},
		"out of the file":    {declared(reimage, offering(), "bootMode"), true},
		"another reason":     {declared(reimage, g, "media"), false},
		"another intent":     {declared(reimage.with(func(c *Claim) { c.Intent = "v1" }), g, "bootMode"), false},
		"no host":            {Declared{}, false},
		"nothing to do":      {Settled{}, false},
		"a commit unseen":    {CalledOff{g.Tokens[0]}, false},
		"a gap in our sight": {Gap{}, false},
	} {
		s := waiting.Apply(c.event).Apply(declared(reimage, g, "bootMode"))
		late := Grants{Tokens: g.Tokens, Now: noon.Add(9 * week), Lifetime: week}
		if permits(s, mend, g) != c.lives || permits(s, mend, late) != c.lives || s.Watching() != c.lives || c.lives && s.Ended(g.Tokens[0], late) {
			t.Errorf("after %s, it lives: %t", name, !c.lives)
		}
		if !permits(s, mend, offering(tokenFor(s, mend))) {
			t.Errorf("after %s, the change cannot be granted afresh", name)
		}
	}
}

func TestAGrantEndsThoughItsReasonCannotBeSeen(t *testing.T) {
	mend := reimage.because("bootMode")
	g := offering(tokenFor(running, mend))
	partly := func(spec string, reasons ...string) Declared {
		return Declared{Claim: reimage, Reasons: reasons, Partial: true, Spec: spec, Grants: g}
	}
	waiting := running.Apply(partly("legacy", "bootMode")).Apply(partly("", "bootMode"))
	for name, c := range map[string]struct {
		event Declared
		lives bool
	}{
		"no edit":                      {partly("legacy"), true},
		"an edit, with a reading due":  {partly(""), true},
		"an edit that leaves it shown": {partly("other", "bootMode"), true},
		"an edit":                      {partly("other"), false},
	} {
		if permits(waiting.Apply(c.event), mend, g) != c.lives {
			t.Errorf("after %s, it lives: %t", name, !c.lives)
		}
	}
	if unseen := running.Apply(partly("legacy")); !unseen.Ended(g.Tokens[0], Grants{Now: noon.Add(week), Lifetime: week}) {
		t.Error("it never lapses")
	}
}

func TestAGrantForAnIdleMachineDiesWhenThatIsSeenRunning(t *testing.T) {
	idle := after(FirstSeen{Power: "off"})
	g := offering(tokenFor(idle, reimage))
	if used := idle.Apply(declared(reimage, g, "")).Apply(SeenRunning{}); permits(used, reimage, g) || permits(used.Apply(Adopted{}), reimage, g) {
		t.Error("it still fits")
	}
}

// A preview gives the token for a machine as it will be once it has been adopted.
func TestAGrantDiesWithItsChangeBeforeItFits(t *testing.T) {
	lost, other := running.Apply(Gap{Running: true}), reimage.with(func(c *Claim) { c.Intent = "v1" })
	for name, c := range map[string]struct {
		reason   string
		declared []Claim
		lives    bool
	}{
		"asked for throughout":      {"", []Claim{reimage, reimage}, true},
		"committed ahead":           {"", []Claim{other, {}, reimage}, true},
		"called off":                {"", []Claim{reimage, other, reimage}, false},
		"called off by its removal": {"", []Claim{reimage, {}, reimage}, false},
		"ahead of its own change":   {"", []Claim{other, reimage, {}, reimage}, true},
		"ahead of another change":   {"", []Claim{other, reimage.with(func(c *Claim) { c.Intent = "v3" }), reimage}, false},
		"for a later difference":    {"bootMode", []Claim{reimage, other, reimage}, false},
	} {
		s, claim := lost, reimage.because(c.reason)
		g := offering(tokenFor(lost.Apply(Adopted{}), claim))
		for _, then := range c.declared {
			s = s.Apply(declared(then, g, ""))
		}
		if permits(s.Apply(Adopted{}).Apply(declared(reimage, g, c.reason)), claim, g) != c.lives {
			t.Errorf("%s, it lives: %t", name, !c.lives)
		}
	}
}

func TestAGrantThatWasOvertakenBetweenTwoPassesIsNotSpent(t *testing.T) {
	token := tokenFor(running, reimage)
	g := offering(token)
	for first, lives := range map[string]bool{reimage.Change(): false, "the change before it": true} {
		overtaken := running.Apply(Overtaken{Token: token, First: first, Now: noon})
		if permits(overtaken.Apply(declared(reimage, g, "")), reimage, g) != lives {
			t.Errorf("committed beside %q, it lives: %t", first, !lives)
		}
		later := overtaken.Apply(Overtaken{Token: token, First: "a later one", Now: noon.Add(time.Hour)})
		if !reflect.DeepEqual(later, overtaken) || !later.Ended(token, Grants{Now: noon.Add(week), Lifetime: week}) {
			t.Errorf("its history starts again: %+v", later)
		}
	}
	if passed := running.Apply(Overtaken{Token: token, First: "one", Next: "two", Now: noon}); permits(passed.Apply(declared(reimage, g, "")), reimage, g) {
		t.Error("it outlives the change that it came ahead of")
	}
}

func TestTheSameDeclarationChangesNothing(t *testing.T) {
	e := declared(reimage, offering(tokenFor(running, reimage), "gidle"), "")
	if once := running.Apply(e); !reflect.DeepEqual(once, once.Apply(e)) {
		t.Errorf("%+v became %+v", once, once.Apply(e))
	}
}

func TestAGrantThatNothingWaitsOnLapses(t *testing.T) {
	g := offering(tokenFor(running, reimage))
	at := func(d time.Duration) Grants { return Grants{Tokens: g.Tokens, Now: noon.Add(d), Lifetime: week} }
	idle := running.Apply(declared(Claim{}, g)).Apply(Settled{}).Apply(declared(Claim{}, at(time.Hour)))
	if !permits(idle, reimage, at(week-time.Second)) || permits(idle, reimage, at(week)) || !idle.Ended(g.Tokens[0], at(week)) || idle.Watching() {
		t.Error("it does not last exactly its lifetime")
	}
	if unsure := running.Apply(Declared{Partial: true, Grants: g}); !permits(unsure, reimage, at(week)) {
		t.Error("it lapses while something may be waiting on it")
	}
}

func TestAnOperationLastsAsLongAsItsChange(t *testing.T) {
	mend := reimage.because("bootMode")
	begun := spend(running, mend)
	if !permits(begun, mend, offering()) || !permits(begun, reimage, offering()) || !begun.Watching() || permits(begun, reimage.because("media"), offering()) ||
		permits(begun, mend.with(func(c *Claim) { c.Cost.Scope = AnyDisk }), offering()) || permits(begun, mend.with(func(c *Claim) { c.Intent = "v3" }), offering()) {
		t.Error("it covers more or less than its grant")
	}
	for name, c := range map[string]struct {
		state State
		event Event
		lasts bool
	}{
		"its reason":       {begun, declared(reimage, offering(), "bootMode"), true},
		"the system down":  {begun, declared(reimage, offering(), ""), true},
		"no reason needed": {spend(running, reimage), declared(reimage, offering()), true},
		"another reason":   {begun, declared(reimage, offering(), "media"), false},
		"another intent":   {begun, declared(Claim{}, offering(), "bootMode"), false},
		"settled":          {begun, Settled{}, false},
		"left":             {begun, Left{}, false},
		"installed":        {begun, installed, false},
		"switched on":      {spend(after(Doubted{}), reimage), SeenRunning{}, false},
	} {
		if c.state.Apply(c.event).Operating() != c.lasts {
			t.Errorf("after %s, it lasts: %t", name, !c.lasts)
		}
	}
}

func TestAnEditEndsAnOperationWhoseReasonCannotBeSeen(t *testing.T) {
	begin := func(c Claim) State {
		permit, _ := Authorise(running, c.Cost, c, offering(tokenFor(running, c)))
		return running.Apply(Spent{Permit: permit, Spec: "granted", Secrets: map[string]string{"userData": "1"}})
	}
	under := func(spec, reason string) Event {
		return Declared{Claim: reimage, Reasons: []string{reason}, Spec: spec}
	}
	with := func(version, reason string) Event {
		return Declared{Claim: reimage, Reasons: []string{reason}, Spec: "granted", Secrets: map[string]string{"userData": version}}
	}
	repair := begin(reimage.because("bootMode"))
	for name, c := range map[string]struct {
		state State
		lasts bool
	}{
		"no edit":                            {repair.Apply(under("granted", "")), true},
		"an edit":                            {repair.Apply(under("edited", "")), false},
		"an edit that left it there":         {repair.Apply(under("edited", "bootMode")).Apply(under("edited", "")), true},
		"a reading that was awaited":         {repair.Apply(under("", "bootMode")).Apply(under("granted", "")), true},
		"the same secret":                    {repair.Apply(with("1", "")), true},
		"another secret":                     {repair.Apply(with("2", "")), false},
		"a secret that left it there":        {repair.Apply(with("2", "bootMode")).Apply(with("2", "")), true},
		"another while a reading is awaited": {repair.Apply(Declared{Claim: reimage, Partial: true, Secrets: map[string]string{"userData": "2"}}).Apply(with("2", "")), false},
		"another, after none was read":       {repair.Apply(under("granted", "bootMode")).Apply(with("2", "")), false},
		"an edit beside a new intent":        {begin(reimage).Apply(under("edited", "media")), true},
	} {
		if c.state.Operating() != c.lasts {
			t.Errorf("after %s, it lasts: %t", name, !c.lasts)
		}
	}
	if !repair.OperatingSince("") || repair.OperatingSince("abc") || running.OperatingSince("") {
		t.Error("it began on another commit")
	}
	if op := begin(reimage).Apply(under("edited", "")).v.Operation; op.Spec != "" {
		t.Errorf("the journal holds a declaration that nothing depends on: %+v", op)
	}
}

func TestASpentGrantFitsNoMoreAndIsListed(t *testing.T) {
	s, tokens := running, []string(nil)
	for range spentKept + 1 {
		tokens = append(tokens, tokenFor(s, reimage))
		s = spend(s, reimage).Apply(Settled{})
	}
	last := offering(tokens[spentKept])
	if permits(s, reimage, offering(tokens...)) || !slices.Equal(s.Spent(), tokens[1:]) || !s.Ended(tokens[1], last) || len(s.Apply(declared(reimage, last)).v.Grants) > 0 {
		t.Errorf("%q of %q are listed, or one fits again", s.Spent(), tokens)
	}
	permit, _ := Authorise(running, onRoot, reimage, offering(tokens[0]))
	if op := running.Apply(Spent{Permit: permit, Commit: "abc"}).v.Operation; op.Commit != "abc" {
		t.Errorf("the operation is %+v", op)
	}
}

func TestAGrantOfRelease1WorksWhereItWasTrue(t *testing.T) {
	cost := func(scope Scope, disk string) Claim {
		return reimage.with(func(c *Claim) { c.Cost, c.Named = Cost{Scope: scope, Disk: disk, Deployed: true}, "serial N" })
	}
	for _, c := range []struct {
		scope drift.Scope
		claim Claim
		want  bool
	}{
		{drift.AllDisks, cost(EveryDisk, ""), true}, {drift.RootDisk, cost(System, ""), true},
		{drift.RootDisk, cost(OneDisk, root), true}, {drift.RootDisk, cost(OneDisk, "serial N"), true},
		{drift.RootDisk, cost(OneDisk, data), false}, {drift.RootDisk, cost(AnyDisk, ""), false}, {drift.RootDisk, cost(EveryDisk, root), false},
	} {
		begun := running
		begun.v.Operation = &operation{Intent: c.claim.Intent, Scope: c.scope}
		if permits(running, c.claim, offering(oldToken(running, c.claim, c.scope))) != c.want || permits(begun, c.claim, offering()) != c.want {
			t.Errorf("%s covers %+v: %t", c.scope, c.claim.Cost, !c.want)
		}
	}
	g := offering(oldToken(running, reimage, drift.RootDisk))
	waiting := running.Apply(declared(reimage, g, "bootMode"))
	if !permits(waiting, reimage.because("bootMode"), g) || permits(waiting, reimage.because("media"), g) || permits(running.Apply(declared(reimage, g)), reimage, g) {
		t.Error("it is not held to the reason that it first had")
	}
}

// Each decision of a host with an operation asks this, and a digest takes longer than the rest of it.
func TestNoTokenIsWorkedOutWhileNoneIsOnOffer(t *testing.T) {
	if made := testing.AllocsPerRun(10, func() { running.v.granted(reimage, Grants{}) }); made > 0 {
		t.Errorf("it allocates %v times", made)
	}
}
