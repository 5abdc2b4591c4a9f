package disks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/nodespec"
)

// Event is something that was seen or done. Only this package has any.
type Event interface{ apply(*stored) }

// Apply returns the state after an event.
func (s State) Apply(e Event) State {
	e.apply(&s.v)
	return s
}

// renew starts a generation, which no earlier grant or operation fits.
func (v *stored) renew() {
	v.Contents.Generation++
	v.Operation, v.Grants = nil, nil
}

// replace starts a generation with other contents.
func (v *stored) replace(c Contents) {
	c.Generation, c.RootDevice = v.Contents.Generation, cmp.Or(c.RootDevice, v.Contents.RootDevice)
	v.Contents = c
	v.renew()
}

// forget keeps of the contents only what makes us more careful.
func (v *stored) forget(origin time.Time) {
	v.replace(Contents{Kind: Unknown, Origin: origin, InUse: v.Contents.InUse, Unfinished: v.Contents.Unfinished})
}

// FirstSeen judges a machine that has never been seen.
type FirstSeen struct {
	// Power is "on", "off", or empty while it is not known.
	Power string
	// New is set when nothing suggests that the machine has been used before.
	New bool
}

func (e FirstSeen) apply(v *stored) {
	switch c := &v.Contents; {
	case c.Kind != Unseen, e.New && e.Power == "":
	case e.New && e.Power == "off":
		c.Kind = Empty
	default:
		c.Kind, c.InUse = Unknown, e.Power != "off"
	}
}

// SeenRunning is a machine that is on, though neither we nor Ironic's own work switched it on.
type SeenRunning struct{ Origin time.Time }

func (e SeenRunning) apply(v *stored) {
	was := v.Contents
	if was.InUse {
		return
	}
	// Unknown contents keep their generation, so that a token does not depend on which of two
	// readings came first. The token names InUse.
	if was.Kind != Unknown {
		v.forget(e.Origin)
	}
	if was.Erased != "" {
		v.Contents.Unfinished = 0
	}
	v.Contents.InUse, v.Operation = true, nil
	v.endWaits(func(offer) bool { return true })
}

// Doubted is a sign that something may have changed the disks behind our back.
type Doubted struct{ Origin time.Time }

func (e Doubted) apply(v *stored) { v.forget(e.Origin) }

// Gap is a time in which we could not see the machine, or that a store has forgotten. A system that
// was running is still worth keeping, and nothing counts as empty any more.
type Gap struct {
	// Running is set for a system that runs on without a node.
	Running bool
}

func (e Gap) apply(v *stored) {
	switch v.Contents.Kind {
	case Unseen:
		return
	case Deployed:
		v.renew()
	default:
		v.forget(v.Contents.Origin)
	}
	v.Contents.InUse = v.Contents.InUse || e.Running
}

// Found takes the contents from a node whose past we did not see.
type Found struct {
	Origin time.Time
	// System is set for a node with a finished deployment, which is Deployment if that is known.
	System     bool
	Deployment *nodespec.Deployment
	// RootDevice is the hints to keep, and Root the disk that the node was deployed on.
	RootDevice, Root string
	InUse            bool
}

func (e Found) apply(v *stored) {
	c := Contents{Kind: Unknown, Origin: e.Origin, RootDevice: e.RootDevice, InUse: e.InUse, Unfinished: v.Contents.Unfinished}
	if e.System {
		c.Root, c.Unfinished = e.Root, 0
		if e.Deployment != nil {
			c.Kind, c.Deployment = Deployed, e.Deployment
		}
	}
	v.replace(c)
}

// HandedOver takes the word of the shard that had the machine in sight until now.
type HandedOver struct{ Contents Contents }

func (e HandedOver) apply(v *stored) {
	c := e.Contents
	if known := c.Kind == Deployed && c.Deployment != nil || c.Kind == Empty || c.Kind == RootEmpty; known && !v.Contents.InUse {
		c.Generation, c.Origin = v.Contents.Generation, v.Contents.Origin
		v.Contents = c
	}
}

// Began is a step of ours that Ironic has begun. What it can destroy no longer counts.
type Began struct {
	// Cost is that of the request itself.
	Cost Cost
	// Deploys, Wipes and BuildsRAID say what the step is for.
	Deploys, Wipes, BuildsRAID bool
}

func (e Began) apply(v *stored) {
	c := &v.Contents
	if e.Cost.Scope >= Interruption {
		c.InUse = false
	}
	if e.Cost.Scope < System {
		return
	}
	c.Deployment, c.Erased, c.Sanitised = nil, "", ""
	if e.Cost.Sanitises {
		c.Sanitised = sanitiseBegun
	}
	// A step that only might erase every disk has given none of them up.
	if e.Wipes || e.BuildsRAID {
		if c.Kind != Empty || c.Spared != "" {
			c.Spared = e.Cost.Spares
		}
		c.Kind, v.WipeOwed = Empty, v.WipeOwed || e.Wipes
	} else if c.Kind != Empty {
		c.Kind = RootEmpty
	}
	if e.BuildsRAID {
		c.Root, c.Written = "", ""
	}
	if e.Deploys && e.Cost.Scope > System {
		c.Unfinished, c.Written = c.Unfinished+1, e.Cost.Disk
	}
}

// NoDiskFound is a deployment that failed before it wrote anything.
type NoDiskFound struct{}

func (NoDiskFound) apply(v *stored) { v.Contents.Unfinished = max(v.Contents.Unfinished-1, 0) }

// Installed is a deployment of ours that has ended well.
type Installed struct {
	Origin     time.Time
	Deployment *nodespec.Deployment
	// RootDevice is the hints that were asked for, and Root the disk that they were held to.
	RootDevice, Root string
}

func (e Installed) apply(v *stored) {
	v.replace(Contents{Kind: Deployed, Origin: e.Origin, Deployment: e.Deployment, RootDevice: e.RootDevice, Root: e.Root})
}

// Adopted is a machine whose node has become active. Ironic now knows that it runs.
type Adopted struct{}

func (Adopted) apply(v *stored) { v.Contents.InUse = false }

// Cleaned is a cleaning of ours that has ended well, which Ironic also says of one that erases nothing.
type Cleaned struct {
	// Steps are those that it is known to have run.
	Steps []string
	// Spares is its Cost.Spares, which may name a disk that had been given up before.
	Spares string
}

// The clean steps that erase every disk.
const (
	FullErase     = "deploy.erase_devices"
	MetadataErase = "deploy.erase_devices_metadata"
	expressErase  = "deploy.erase_devices_express"
)

func (e Cleaned) apply(v *stored) {
	c := &v.Contents
	if c.Kind != Empty {
		// We have lost sight of the machine since it began.
		return
	}
	erased := slices.DeleteFunc(slices.Clone(e.Steps), func(step string) bool { return step != FullErase && step != MetadataErase && step != expressErase })
	if c.Unconfirmed = len(erased) == 0; c.Unconfirmed {
		// Nobody was promised the erasure of a machine that has never held anything.
		v.WipeOwed = v.WipeOwed && c.Generation > 0
		return
	}
	v.WipeOwed, c.Erased = false, "every disk"
	if spares := cmp.Or(e.Spares, c.Spared); spares != "" {
		c.Erased += " except " + DescribeSpares(spares)
	}
	c.Erased += ", by Ironic's cleaning (" + strings.Join(erased, ", ") + ")"
	if !slices.Contains(erased, FullErase) {
		c.Erased += "; no full erase was seen, and erasing metadata is not sanitisation"
	}
}

// OwesWipe says whether a cleaning that we did not follow has been left half done. It gives nothing
// up: to finish the wipe costs what it would have cost before.
type OwesWipe bool

func (e OwesWipe) apply(v *stored) { v.WipeOwed = bool(e) }

// Left is a machine that has left management, and whose next owner answers for what it boots.
type Left struct{}

func (Left) apply(v *stored) { v.Contents.Unfinished, v.Operation, v.Grants = 0, nil, nil }

// Settled is a host that needs no more steps, so that nothing is waiting on any grant.
type Settled struct{}

func (Settled) apply(v *stored) {
	v.Operation = nil
	v.endWaits(func(offer) bool { return true })
}
