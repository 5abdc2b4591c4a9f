//go:build e2e

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/phrase"
)

const (
	daemonMB = 350
	// busyPushes come busyGap apart, which is no fraction of the time between full passes.
	busyPushes = 100
	busyGap    = 1300 * time.Millisecond
)

func measureDaemon(b *bench) {
	s := b.largeSite()
	d := s.startQuietDaemon(b.scope, "@every 24h")
	b.largePush = d.timePushes(s.machines[:repeats])
	var previews []time.Duration
	for _, m := range s.machines[repeats : 2*repeats] {
		previews = append(previews, d.timePreview(m.declared("online: false"), m.Name(), "power"))
	}
	show("each pull request", fmt.Sprint(previews))
	peak := peakMB(d.process.Process.Pid)
	var reimages []time.Duration
	running := slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool { return m.State().Running == "" })
	for i := range repeats {
		profile := inventoryFiles(nil, fmt.Sprintf("online: true\n  image: {url: '%s?build=%d', format: live-iso}\n  takeOver: true", s.iso, i))
		reimages = append(reimages, d.timePreview(profile, "reimage", phrase.Grouped.Count(len(running), "host")+" would lose"))
	}
	show("each that reimages every host", fmt.Sprint(reimages))
	show("metalsync run", d.stop())
	b.atMost("a push to the first Ironic write", b.largePush.Seconds(), 0.25, " s")
	b.atMost("a pull request to its preview", middle(previews).Seconds(), 2, " s")
	b.atMost("peak memory until then", peak, daemonMB, " MB")
	b.atMost("a preview that reimages every host", middle(reimages).Seconds(), 2, " s")
}

// measureBusy does not let the daemon rest between pushes, so they also meet its reports.
func measureBusy(b *bench) {
	s := b.largeSite()
	d := s.startQuietDaemon(b.scope, "@every 20s")
	var writes []time.Duration
	pace := time.Tick(busyGap)
	for _, m := range s.machines[len(s.machines)-min(busyPushes, len(s.machines)/2):] {
		<-pace
		writes = append(writes, d.timePowerOff(m))
	}
	d.awaitRest()
	cost := d.stop()
	show("metalsync run", cost)
	show("the median push", middle(writes))
	b.atMost("the slowest push", slices.Max(writes).Seconds(), 1, " s")
	b.atMost("peak memory", cost.peakMB, daemonMB, " MB")
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// startQuietDaemon returns once the daemon has polled Ironic, which lists again the nodes that the
// set-up wrote last.
func (s *site) startQuietDaemon(owner *scope, schedule string) *daemon {
	d := s.startDaemon(owner, "", fmt.Sprintf("schedule: %q\n", schedule))
	d.awaitInSync()
	d.push(map[string]string{"README.md": time.Now().String()})
	d.awaitRest()
	return d
}

// timePushes returns the median of pushes that each find the daemon at rest.
func (d *daemon) timePushes(machines []machine) time.Duration {
	var writes []time.Duration
	for _, m := range machines {
		writes = append(writes, d.timePowerOff(m))
		d.awaitRest()
	}
	show("each push", fmt.Sprint(writes))
	return middle(writes)
}

// timePowerOff times a disruptive step, which must wait for a fresh reading and a journal push.
func (d *daemon) timePowerOff(m machine) time.Duration {
	d.site.firstWrite.Delete(m.uuid)
	pushed := d.push(m.declared("online: false"))
	await(m.Name()+" to power off", time.Minute, 50*time.Millisecond, func() bool { return m.State().Running == "" })
	written, _ := d.site.firstWrite.Load(m.uuid)
	return written.(time.Time).Sub(pushed).Round(time.Millisecond)
}

// timePreview demands some words of the comment.
func (d *daemon) timePreview(files map[string]string, words ...string) time.Duration {
	number, opened := d.propose(files)
	await("a preview", 3*time.Minute, 5*time.Millisecond, func() bool { return len(d.forge.Comments(number)) > 0 })
	took := time.Since(opened).Round(time.Millisecond)
	for _, word := range words {
		comment := d.forge.Comments(number)[0].Body
		require(strings.Contains(comment, word), "the preview does not say %q:\n%.2000s", word, comment)
	}
	d.forge.Close(number)
	// The end of this preview must not count towards the next.
	time.Sleep(time.Second)
	return took
}
