//go:build e2e

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
)

// trimRecipe is the one in docs/sizing.md.
const trimRecipe = `branch=metalsync/lab
git fetch origin "$branch"
old=$(git rev-parse FETCH_HEAD)
new=$(git commit-tree -m "Trim the status branch" "$old^{tree}")
git push --force-with-lease="$branch:$old" origin "$new:refs/heads/$branch"
`

const weeksInQuarter = 13

// year is a site on a virtual clock, with one long-lived engine and a real repository.
type year struct {
	*scenario.World
	repo   repository
	engine *engine.Engine
	hosts  []*scenario.Host
	random *rand.Rand
}

func measureGrowth(b *bench) {
	y := newYear(b.scope, b.scaled(500))
	show(fmt.Sprintf("%d hosts, deployed", len(y.hosts)), y.size(b.scope))
	for week := range 4 * weeksInQuarter {
		y.reimage(week)
		for range 7 {
			y.troubleForADay()
		}
		if (week+1)%weeksInQuarter == 0 {
			show(fmt.Sprintf("after %d weeks", week+1), y.size(b.scope))
		}
	}
	y.trim(b.TempDir())
	show("trimmed", y.size(b.scope))
	y.reimage(4 * weeksInQuarter)
}

func newYear(s *scope, hosts int) *year {
	y := &year{World: scenario.New(s, sim.IronicOptions{}), repo: newRepository(s.TempDir()), random: rand.New(rand.NewPCG(1, 2))}
	y.Fleet.StopLogging()
	open := func() *gitrepo.Repo { return must(gitrepo.Open(gitrepo.Options{URL: string(y.repo)})) }
	y.Person = open()
	for i := range hosts {
		y.hosts = append(y.hosts, y.Add(machineName(i), "first.qcow2", sim.MachineSpec{Parts: sim.ServerParts(i)}))
	}
	y.engine = y.Engine(func(o *engine.Options) { o.Repo = open() })
	s.Cleanup(y.engine.Close)
	y.Commit()
	requireInSync(y.apply(engine.Full), hosts)
	return y
}

func (y *year) apply(trigger engine.Trigger) *drift.Report {
	y.engine.Wake(trigger)
	return must(y.engine.Apply(context.Background(), y.Now().Add(24*time.Hour))).Report
}

// reimage gives the week's share of the hosts a new image, so that each gets one a quarter.
func (y *year) reimage(week int) {
	image := y.Image(fmt.Sprintf("week-%d.qcow2", week))
	var changed []*scenario.Host
	for i := week % weeksInQuarter; i < len(y.hosts); i += weeksInQuarter {
		y.hosts[i].Image = image
		changed = append(changed, y.hosts[i])
	}
	y.Grants = nil
	y.Commit()
	for _, host := range y.apply(engine.Changes).Hosts {
		if host.Grant != nil {
			y.Grants = append(y.Grants, *host.Grant)
		}
	}
	y.Commit()
	requireInSync(y.apply(engine.Changes), len(y.hosts))
	for _, host := range changed {
		require(host.Machine.State().Root == image.URL, "%s was not reimaged", host.Machine.Name())
	}
	// A forge would pack what is pushed to it.
	y.repo.git("repack", "-adq")
}

// troubleForADay makes one BMC unreachable and one machine unhealthy, and later mends both.
func (y *year) troubleForADay() {
	first := y.random.IntN(len(y.hosts) - 1)
	down, ill := y.hosts[first].Machine, y.hosts[first+1].Machine
	y.Sleep(12 * time.Hour)
	down.SetFaults(sim.Faults{Down: true})
	ill.SetHealth("Critical")
	require(y.apply(engine.Power).Host(down.Name()).Verdict == drift.Unknown, "the dead BMC of %s was not reported", down.Name())
	y.Sleep(12 * time.Hour)
	down.SetFaults(sim.Faults{})
	ill.SetHealth("OK")
	requireInSync(y.apply(engine.Power), len(y.hosts))
}

// size describes a copy of the status branch alone, packed afresh by git with its default settings.
func (y *year) size(s *scope) string {
	alone := newRepository(s.TempDir())
	alone.git("fetch", "-q", "--no-tags", string(y.repo), statusRef+":"+statusRef)
	alone.git("repack", "-adfq")
	return fmt.Sprintf("%s commits, %.2f MB", alone.git("rev-list", "--count", statusRef), megabytesIn(filepath.Join(string(alone), "objects", "pack")))
}

// trim follows the recipe under the running engine, which must carry on as if nothing had happened.
func (y *year) trim(dir string) {
	before := y.Journal()
	_, writes := y.Ironic.Counts()
	cmd := exec.Command("sh", "-ec", `git clone -q --single-branch --no-local "$0" . && `+trimRecipe, string(y.repo))
	cmd.Dir, cmd.Env = dir, gitEnvironment()
	output(cmd)
	requireInSync(y.apply(engine.Full), len(y.hosts))
	_, writesAfter := y.Ironic.Counts()
	require(reflect.DeepEqual(before, y.Journal()) && writes == writesAfter, "trimming changed the journal, or caused a write to Ironic")
	require(y.repo.git("rev-list", "--count", statusRef) == "1", "the status branch kept its history")
}
