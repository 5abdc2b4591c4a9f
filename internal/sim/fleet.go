// Package sim simulates machines, their BMCs, the deploy ramdisk and Ironic, with faults, and
// keeps the ground truth that tests assert on.
//
// Used as an http.RoundTripper it is deterministic: it starts no goroutine and reads only the
// clock that it is given. Work that is due is done, in order, at the start of the next call of
// any method. Everything is safe for concurrent use, and hooks may call back into the package.
package sim

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"
)

// Fleet is a set of machines. As an http.RoundTripper it reaches their BMCs and the image server.
type Fleet struct {
	clock func() time.Time

	// mu also guards the machines, the images and every Ironic on this fleet.
	mu sync.Mutex
	// now is the time of the request or event in hand.
	now       time.Time
	events    eventHeap
	scheduled int

	machines []*Machine
	// byHost finds a machine by its BMC's host:port, and by its bare address for IPMI.
	byHost map[string]*Machine
	// boards counts the boards that were swapped in.
	boards     int
	shared     endpoint
	images     *Images
	deployISOs map[string]bool
	ramdisks   *ramdisks
	closers    []func()

	unlogged bool
	onHarm   func(Harm)
	harms    []Harm
}

// NewFleet returns an empty fleet that tells the time by now.
func NewFleet(now func() time.Time) *Fleet {
	f := &Fleet{clock: now, byHost: map[string]*Machine{}, deployISOs: map[string]bool{}, shared: endpoint{"http", "8000"}}
	f.images = &Images{fleet: f, host: "images.sim.invalid", conditions: map[string]ImageCondition{}}
	return f
}

// Add makes a machine. Until a Listen, its BMC has an address in 127.0.0.0/8 that only the
// fleet's RoundTrip and the simulated Ironic reach.
func (f *Fleet) Add(spec MachineSpec) *Machine {
	defer f.lock()()
	index := len(f.machines)
	m := newMachine(f, index+1, spec)
	m.ip = loopbackAddress(index)
	f.machines = append(f.machines, m)
	f.byHost[m.ip] = m
	m.moveTo(f.shared.scheme, m.ip+":"+f.shared.port)
	return m
}

// loopbackAddress counts up from 127.1.0.1.
func loopbackAddress(index int) string {
	const perOctet = 250
	return fmt.Sprintf("127.%d.%d.%d", 1+index/perOctet/perOctet, index/perOctet%perOctet, 1+index%perOctet)
}

// Machines lists the machines in the order in which they were added.
func (f *Fleet) Machines() []*Machine {
	defer f.lock()()
	return slices.Clone(f.machines)
}

// Images returns the fleet's image server.
func (f *Fleet) Images() *Images { return f.images }

// OnHarm sets the function that hears of every loss that Ironic, a ramdisk or a Redfish client
// causes. It runs just after the fact. Out-of-band changes are not reported.
func (f *Fleet) OnHarm(hook func(Harm)) {
	defer f.lock()()
	f.onHarm = hook
}

// StopLogging makes the BMCs and the simulated Ironic keep no requests. They still count them.
func (f *Fleet) StopLogging() {
	defer f.lock()()
	f.unlogged = true
}

// isDeployISO reports whether booting url runs the ramdisk. Files named ipa.iso do, and so does
// whatever the simulated Ironic finds in driver_info.deploy_iso.
func (f *Fleet) isDeployISO(url string) bool {
	return f.deployISOs[url] || path.Base(url) == deployISOName
}

// SwapAddresses makes each BMC answer where the other did, as after a mistake in DHCP.
func (f *Fleet) SwapAddresses(a, b *Machine) {
	defer f.lock()()
	a.scheme, b.scheme = b.scheme, a.scheme
	a.host, b.host = b.host, a.host
	a.ip, b.ip = b.ip, a.ip
	a.ownListener, b.ownListener = b.ownListener, a.ownListener
	f.byHost[a.host], f.byHost[a.ip] = a, a
	f.byHost[b.host], f.byHost[b.ip] = b, b
}

// RoundTrip answers in process. A BMC that hangs gives a timeout at once, so that no test waits.
func (f *Fleet) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := takeBody(r)
	if err != nil {
		return nil, err
	}
	unlock := f.lock()
	m, isImages := f.byHost[r.URL.Host], r.URL.Host == f.images.host
	unlock()
	switch {
	case isImages:
		return f.images.answer(r).response(r)
	case m == nil:
		return nil, errRefused
	}
	return m.bmc.answer(r, body).response(r)
}

// Close stops the fleet's listeners and ramdisks.
func (f *Fleet) Close() {
	unlock := f.lock()
	closers := f.closers
	f.closers = nil
	unlock()
	for _, stop := range closers {
		stop()
	}
}

// lock takes the fleet's lock, brings the world up to date, and returns the way to unlock.
func (f *Fleet) lock() (unlock func()) {
	now := f.clock()
	f.mu.Lock()
	f.runEventsUntil(now)
	if now.After(f.now) {
		f.now = now
	}
	return f.unlock
}

// unlock tells of harm only once the lock is free, so that the hook may call back.
func (f *Fleet) unlock() {
	harms, hook := f.harms, f.onHarm
	f.harms = nil
	f.mu.Unlock()
	for _, harm := range harms {
		hook(harm)
	}
}
