//go:build e2e

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func measureDaemon(b *bench) {
	writes, previews := b.timeDaemon("@every 24h", 0)
	b.atMost("a push to the first Ironic write", writes[repeats/2].Seconds(), 1, " s")
	b.atMost("a pull request to its preview", previews[repeats/2].Seconds(), 2, " s")
}

// measureBusy has no target: it shows what a push meets at worst.
func measureBusy(b *bench) { b.timeDaemon("@every 20s", 2*repeats) }

// timeDaemon returns the sorted times of some pushes and pull requests. Each changes another
// machine, from the first one on.
func (b *bench) timeDaemon(schedule string, first int) (writes, previews []time.Duration) {
	s := b.largeSite()
	d := s.startDaemon(b.scope, "", fmt.Sprintf("schedule: %q\n", schedule))
	d.awaitInSync()
	for i := range repeats {
		writes = append(writes, d.timePowerOff(s.machines[first+i]))
	}
	show("each push", fmt.Sprint(writes))
	for i := range repeats {
		previews = append(previews, d.timePreview(s.machines[first+repeats+i]))
	}
	show("each pull request", fmt.Sprint(previews))
	show("metalsync run", d.stop())
	slices.Sort(writes)
	slices.Sort(previews)
	return writes, previews
}

// timePowerOff times a disruptive step, which must wait for a fresh reading and a journal push.
func (d *daemon) timePowerOff(m machine) time.Duration {
	written := &d.site.firstWrite
	written.Store(nil)
	pushed := d.push(m.declared("online: false"))
	await("a write to Ironic", time.Minute, 50*time.Millisecond, func() bool { return written.Load() != nil })
	await(m.Name()+" to power off", time.Minute, 200*time.Millisecond, func() bool { return m.State().Running == "" })
	d.awaitRest()
	return written.Load().Sub(pushed).Round(time.Millisecond)
}

func (d *daemon) timePreview(m machine) time.Duration {
	number, opened := d.propose(m.declared("online: false"))
	await("a preview", 3*time.Minute, 5*time.Millisecond, func() bool { return len(d.forge.Comments(number)) > 0 })
	took := time.Since(opened).Round(time.Millisecond)
	comment := d.forge.Comments(number)[0].Body
	require(strings.Contains(comment, m.Name()) && strings.Contains(comment, "power"), "the preview does not power %s off:\n%s", m.Name(), comment)
	d.forge.Close(number)
	// The end of this preview must not count towards the next.
	time.Sleep(time.Second)
	return took
}
