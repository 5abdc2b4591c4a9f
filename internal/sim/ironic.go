package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// IronicOptions adjusts a simulated Ironic. The zero value behaves like internal/lab's.
type IronicOptions struct {
	// Microversion is the newest minor version served. It also sets which release is imitated.
	Microversion int
	// Username and Password turn on HTTP basic authentication.
	Username, Password string
	// IPMI adds the ipmi hardware type and network boot.
	IPMI bool
	// AutomatedClean is the conductor's setting, for nodes that have none.
	AutomatedClean bool
	// NoEraseSteps sets the priority of both erase steps to 0: automated cleaning boots the ramdisk,
	// succeeds and erases nothing.
	NoEraseSteps bool
	// Erase changes the conductor's settings for erase_devices.
	Erase EraseOptions
	// MaxConcurrentClean refuses undeploys and manual cleaning beyond so many. Zero means no limit.
	MaxConcurrentClean int
	// ConductorGroups are served besides the empty one.
	ConductorGroups []string
	// Durations of zero make work end before the next request.
	Durations Durations
	// CallbackTimeout bounds the wait for a ramdisk. The default is 30 minutes.
	CallbackTimeout time.Duration
	// PowerSync is how often out-of-band power changes are undone. Zero means never. A BMC that fails
	// four times running puts its node in maintenance with the fault "power failure".
	// From Ironic 31 it also erases last_error.
	PowerSync time.Duration
	// PowerSyncOnlyRecords makes power sync change the record instead of the machine, as under Metal3.
	PowerSyncOnlyRecords bool
	// FastTrack leaves a cleaned or inspected machine on in the ramdisk, and uses that for the next
	// piece of work. A node's driver_info.fast_track overrides it.
	FastTrack bool
	// NoRamdisk takes away the conductor's ramdisk for network boot. Virtual media never has one but
	// that in driver_info.
	NoRamdisk bool
	// NoHistory turns node history off, as under Metal3. Power sync then leaves last_error alone.
	NoHistory bool
	// Autodetect enables the deploy interface of that name, from Ironic 35.
	Autodetect bool
	// CleaningRunbook names the runbook of automated cleaning, from Ironic 31. A node without a trait
	// of that name can be neither provided nor undeployed, even with cleaning off. With NoEraseSteps
	// the runbook erases nothing.
	CleaningRunbook string
	// SelfParentBug makes any PATCH of a node set it as its own parent, as Debian 13's Ironic 29 does.
	SelfParentBug bool
	// MariaDB, in place of SQLite, cuts times to whole seconds, ignores the case of names, and cannot
	// store a character of four bytes as the reason for maintenance.
	MariaDB bool
}

// Durations says how long work takes on the fleet's clock.
type Durations struct {
	// BMC is spent, with the node locked, on each stretch of work through the BMC.
	BMC time.Duration
	// Boot is the time from starting the ramdisk until it calls back.
	Boot time.Duration
	// Step is the time of each clean, deploy or service step.
	Step time.Duration
}

// Interference is what a hook does to a request. The zero value lets it be.
type Interference struct {
	// Drop breaks the connection.
	Drop bool
	// Status, if set, answers with an Ironic error that says Message.
	Status  int
	Message string
}

// Hooks watch every request. Either may be nil.
type Hooks struct {
	// Before can stop a request from having any effect.
	Before func(Request) Interference
	// After can lose or replace the reply to a request that has had its effect.
	After func(Request) Interference
}

// Ironic is a simulated Ironic API and conductor: an http.Handler, and an http.RoundTripper that
// answers for any host.
type Ironic struct {
	fleet     *Fleet
	config    *config
	db        *store
	conductor *conductor
	api       *restAPI

	hooks         Hooks
	url           string
	log           []Request
	reads, writes int
}

// NewIronic returns an Ironic with no nodes that drives the machines of a fleet.
func NewIronic(fleet *Fleet, o IronicOptions) *Ironic {
	o.Microversion = cmp.Or(o.Microversion, DefaultMicroversion)
	o.CallbackTimeout = cmp.Or(o.CallbackTimeout, 30*time.Minute)
	i := &Ironic{fleet: fleet, url: "http://ironic.sim.invalid", config: &config{o, enabledDrivers(o)}}
	i.db = &store{fleet: fleet, config: i.config, database: newDatabase()}
	i.conductor = &conductor{fleet, i.config, i.db}
	i.api = &restAPI{i.config, i.db, i.conductor}
	if o.PowerSync > 0 {
		defer fleet.lock()()
		fleet.schedule(o.PowerSync, nil, i.conductor.syncPower)
	}
	return i
}

// Listen serves the API on a loopback port until the fleet is closed.
func (i *Ironic) Listen() error {
	defer i.fleet.lock()()
	host, err := i.fleet.serveOnLoopback(i)
	if err == nil {
		i.url = "http://" + host
	}
	return err
}

// URL returns where Listen serves the API, or before that a name which only RoundTrip can reach.
func (i *Ironic) URL() string {
	defer i.fleet.lock()()
	return i.url
}

// SetHooks replaces the hooks.
func (i *Ironic) SetHooks(hooks Hooks) {
	defer i.fleet.lock()()
	i.hooks = hooks
}

// Writes returns every request but the GETs, refused ones included, unless a Before hook stopped it.
func (i *Ironic) Writes() []Request {
	defer i.fleet.lock()()
	return slices.Clone(i.log)
}

// Counts returns how many GETs and how many other requests have got past the Before hook.
func (i *Ironic) Counts() (reads, writes int) {
	defer i.fleet.lock()()
	return i.reads, i.writes
}

// Advance does the work that is due. So does every other method.
func (i *Ironic) Advance() { i.fleet.lock()() }

// NextEvent returns when some node next moves by itself, and false if none will. Power sync does
// not count, since it never ends: it catches up whenever the clock has passed it.
func (i *Ironic) NextEvent() (at time.Time, pending bool) {
	defer i.fleet.lock()()
	for _, e := range i.fleet.events {
		ours := e.job != nil && e.job.conductor == i.conductor && e.job.current()
		if ours && (!pending || e.at.Before(at)) {
			at, pending = e.at, true
		}
	}
	return at, pending
}

// RestartConductor fails the work that held a lock and frees the locks. Nodes that wait for a
// ramdisk go on waiting.
func (i *Ironic) RestartConductor() {
	defer i.fleet.lock()()
	i.conductor.failLockedWork()
}

func (co *conductor) failLockedWork() {
	for _, n := range co.db.nodes {
		if n.Reservation == "" {
			continue
		}
		if n.TargetPowerState != "" {
			n.TargetPowerState = ""
			n.LastError = "Pending power operation was aborted due to conductor restart"
		}
		if failed, transient := failureOf[n.ProvisionState]; transient {
			co.db.noteError(n, "startup failure", fmt.Sprintf("The %s state can't be resumed by conductor %s. Moving to fail state.",
				n.ProvisionState, conductorName))
			co.db.setState(n, failed)
		}
		if n.job != nil && n.job.setAside != nil {
			_ = n.job.endInterjection()
		} else {
			co.release(n)
		}
	}
}
