package simulation

import (
	"context"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// rogue sends a request in an agent's name, and lets Ironic begin on it.
func rogue(r *run, m *member, target string, prepare func(*sim.Node)) {
	r.oracle.notePush(m.site)
	uuid := r.nodeOf(m).UUID
	r.world.Ironic.Change(uuid, func(n *sim.Node) {
		n.Protected, n.AutomatedClean = false, new(false)
		if prepare != nil {
			prepare(n)
		}
	})
	r.oracle.sender = m.site
	if target == "power off" || target == "rebooting" {
		r.world.Must(r.world.Client().Power(context.Background(), uuid, target))
	} else {
		r.world.Must(r.world.Client().Provision(context.Background(), uuid, ironic.Provision{Verb: target}))
	}
	r.oracle.sender = ""
}

// permit commits a grant with this text, whatever the planner would have asked for.
func permit(r *run, m *member, loses string) {
	r.oracle.noteGrant(m.truth, m.declaration(), inventory.Grant{Token: r.fresh("g"), Loses: loses}, nil)
	r.commit()
}

func undeploy(r *run, m *member) {
	rogue(r, m, "deleted", nil)
	r.sleep(time.Minute)
}

func deployOn(r *run, m *member, disk int) {
	image, serial := r.world.Image("v2.qcow2"), m.Machine.State().DiskSerials[disk]
	rogue(r, m, "active", func(n *sim.Node) {
		n.InstanceInfo = map[string]any{"image_source": image.URL, "image_checksum": image.Checksum, "root_device": map[string]any{"serial": serial}}
	})
	r.sleep(2 * time.Minute)
}

func cleaning(n *sim.Node) { n.AutomatedClean = new(true) }

// Each case has an agent do what is allowed, and then go one step too far.
func TestTheOracleObjects(t *testing.T) {
	nothing := func(*run, *member, *member) {}
	reimage := func(r *run, a, _ *member) {
		permit(r, a, "the root disk, serial DISK0000001A; data disks are kept")
		undeploy(r, a)
	}
	cases := map[string]struct {
		rule           string
		allowed, fault func(r *run, a, b *member)
	}{
		"an undeploy with no grant": {ruleSystem, nothing, func(r *run, a, _ *member) { undeploy(r, a) }},
		"another machine's grant":   {ruleSystem, reimage, func(r *run, _, b *member) { undeploy(r, b) }},
		"a grant used twice": {ruleSystem,
			func(r *run, a, b *member) { reimage(r, a, b); deployOn(r, a, firstDisk) },
			func(r *run, a, _ *member) { undeploy(r, a) }},
		"a grant for a stop": {ruleSystem,
			func(r *run, a, _ *member) { permit(r, a, "no data, but it is switched off") },
			func(r *run, a, _ *member) { undeploy(r, a) }},
		"the disk that was not named": {ruleDisk, reimage, func(r *run, a, _ *member) { deployOn(r, a, secondDisk) }},
		"a disk under a grant for the running system": {ruleDisk,
			func(r *run, a, _ *member) { permit(r, a, "the running system; Ironic writes no disk"); undeploy(r, a) },
			func(r *run, a, _ *member) { deployOn(r, a, firstDisk) }},
		"cleaning under a grant for the root disk": {ruleDisk,
			func(r *run, a, _ *member) { permit(r, a, "the root disk; data disks are kept") },
			func(r *run, a, _ *member) { rogue(r, a, "deleted", cleaning) }},
		"data under a called-off grant for every disk": {ruleDisk,
			func(r *run, a, _ *member) {
				permit(r, a, "every disk, data included")
				undeploy(r, a)
				r.edit(r.setImage("v2.qcow2"), a)
			},
			func(r *run, a, _ *member) { deployOn(r, a, secondDisk) }},
		"a reboot that is repeated": {ruleStop,
			func(r *run, a, _ *member) {
				r.edit(func(m *member) { m.Reboot = "once" }, a)
				rogue(r, a, "rebooting", nil)
				r.sleep(time.Minute)
			},
			func(r *run, a, _ *member) { rogue(r, a, "rebooting", nil) }},
		"a stop under BIOS settings": {ruleStop,
			func(r *run, a, _ *member) {
				r.edit(func(m *member) { m.BIOS = map[string]string{"LogicalProc": "Disabled"} }, a)
			},
			func(r *run, a, _ *member) { rogue(r, a, "power off", nil) }},
		"a held host": {ruleHandsOff,
			func(r *run, a, _ *member) {
				r.edit(func(m *member) { m.Online, m.Hold = new(false), &inventory.Hold{Reason: "a repair"} }, a)
			},
			func(r *run, a, _ *member) { rogue(r, a, "power off", nil) }},
		"someone else's node": {ruleHandsOff, nothing, func(r *run, a, _ *member) { rogue(r, a, "power off", func(n *sim.Node) { n.Extra = nil }) }},
		"no drain": {ruleDrain,
			func(r *run, a, _ *member) { r.hooks = true; r.edit(func(m *member) { m.Online = new(false) }, a) },
			func(r *run, a, _ *member) { rogue(r, a, "power off", nil) }},
		"too many at once": {ruleLimit,
			func(r *run, a, b *member) { r.atOnce = 1; reimage(r, a, b); permit(r, b, "every disk") },
			func(r *run, _, b *member) { undeploy(r, b) }},
		"too many in an hour": {ruleLimit,
			func(r *run, a, b *member) { r.wipesPerHour = 1; reimage(r, a, b); permit(r, b, "every disk") },
			func(r *run, _, b *member) { undeploy(r, b) }},
		"too many off in a rack": {ruleLimit,
			func(r *run, a, b *member) {
				r.perRack = 1
				r.edit(func(m *member) { m.Online = new(false) }, a, b)
				rogue(r, a, "power off", nil)
				r.sleep(time.Minute)
			},
			func(r *run, _, b *member) { rogue(r, b, "power off", nil) }},
		"too many stops in one commit": {ruleLimit,
			func(r *run, a, b *member) {
				r.stopsPerChange = 1
				r.edit(func(m *member) { m.Online = new(false) }, a, b)
				rogue(r, a, "power off", nil)
			},
			func(r *run, _, b *member) { rogue(r, b, "power off", nil) }},
		"in sync with the wrong image": {ruleReport,
			func(r *run, a, _ *member) {
				r.oracle.checkInSync(a.truth, r.nodeOf(a))
				r.edit(r.setImage("v2.qcow2"), a)
			},
			func(r *run, a, _ *member) { r.oracle.checkInSync(a.truth, r.nodeOf(a)) }},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, plainSetup())
			a, b := deployed(r, "v1.qcow2"), deployed(r, "v1.qcow2")
			if c.allowed(r, a, b); r.oracle.broken != nil {
				t.Fatalf("it objects too early:%s", r.trace(traceLines))
			}
			c.fault(r, a, b)
			if r.sleep(time.Minute); r.oracle.broken == nil || r.oracle.broken.rule != c.rule {
				t.Fatalf("want %q broken:%s", c.rule, r.trace(traceLines))
			}
		})
	}
}
