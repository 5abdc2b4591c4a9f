//go:build e2e

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// measureCommand times one command of each kind: a grant, an edit of the pull request, an edit that
// opens a pull request, and a pause. It merges nothing, so the site stays as it is.
func measureCommand(b *bench) {
	s := b.largeSite()
	d := s.startDaemon(b.scope, "", "schedule: \"@every 24h\"\n")
	d.awaitInSync()
	d.forge.Configure(func(f *forgetest.Settings) {
		f.Branch = func(name string) string {
			return s.repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/"+name)
		}
	})
	times := map[string][]time.Duration{}
	for _, m := range s.machines[:repeats] {
		number, _ := d.propose(m.declared("state: retired"))
		await("a plan", 3*time.Minute, 50*time.Millisecond, func() bool { return len(d.forge.Comments(number)) > 0 })
		times["grant"] = append(times["grant"], d.timeCommand(number, "grant", "Committed"))
		times["hold"] = append(times["hold"], d.timeCommand(number, "hold "+m.Name(), "Committed"))
		d.forge.Close(number)
		times["retry"] = append(times["retry"], d.timeCommand(number, "retry "+m.Name(), "Merge [pull request"))
		d.forge.Close(number + 1)
		times["pause"] = append(times["pause"], d.timeCommand(number, "pause", "is paused"))
	}
	d.timeCommand(1, "resume", "Steps start again")
	d.awaitRest()
	var slowest time.Duration
	for _, verb := range []string{"grant", "hold", "retry", "pause"} {
		show("each "+verb, fmt.Sprint(times[verb]))
		slowest = max(slowest, slices.Sorted(slices.Values(times[verb]))[repeats/2])
	}
	show("metalsync run", d.stop())
	b.atMost("a command's webhook to its answer", slowest.Seconds(), 2, " s")
}

func (d *daemon) timeCommand(number int, command, answer string) time.Duration {
	// What the last command set off must not count towards this one.
	time.Sleep(3 * time.Second)
	d.forge.AddComment(number, forgetest.Colleague, "/metalsync "+command)
	before := d.forge.Comments(number)
	sent := time.Now()
	d.send(d.forge.CommentDelivery(d.url+"/webhook", webhookSecret, before[len(before)-1], true))
	await("an answer", 3*time.Minute, 5*time.Millisecond, func() bool { return len(d.forge.Comments(number)) > len(before) })
	took := time.Since(sent).Round(time.Millisecond)
	reply := d.forge.Comments(number)[len(before)].Body
	require(strings.Contains(reply, answer), "the answer to %s is:\n%s", command, reply)
	return took
}
