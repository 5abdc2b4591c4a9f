package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// conductor does the work on nodes, as jobs on the fleet's clock.
type conductor struct {
	fleet  *Fleet
	config *config
	db     *store
}

// failf makes an error in Ironic's own words, which keep their capitals and full stops.
func failf(format string, args ...any) error { return fmt.Errorf(format, args...) }

// stage is one piece of a job: a pause, or something to run. One that returns errPending is run
// again when the job is woken.
type stage struct {
	after time.Duration
	run   func() error
}

// job is the conductor's work on one node.
type job struct {
	conductor *conductor
	node      *node
	stages    []stage
	// fail takes over when a stage returns an error, and must end the job or give it new stages.
	fail func(error)

	bmc   bmcWork
	steps stepWork

	// parked is set while a stage waits to be woken.
	parked bool
	// deadline is when the wait for a ramdisk times out. It is zero while the ramdisk is heard.
	deadline time.Time
	// setAside is the waiting job that this one has interrupted.
	setAside *job
	// missed holds the events that fell due while this job was set aside.
	missed []func()
}

func (co *conductor) newJob(n *node) *job {
	j := &job{conductor: co, node: n}
	j.bmc.job, j.steps.job = j, j
	return j
}

func (j *job) current() bool { return j.node.job == j }

// interrupted reports whether the node's current job has set this one aside.
func (j *job) interrupted() bool { return j.node.job != nil && j.node.job.setAside == j }

// begin locks a node and enters state, if one is given. It replaces any job that was waiting.
func (co *conductor) begin(n *node, state string) *job {
	j := co.newJob(n)
	n.job = j
	n.Reservation = conductorName
	n.LastError = ""
	co.db.touch(n)
	if state != "" {
		co.db.setState(n, state)
	}
	co.fleet.schedule(co.config.options.Durations.BMC, j, j.proceed)
	return j
}

// release ends the node's job and unlocks it.
func (co *conductor) release(n *node) {
	n.job = nil
	n.Reservation = ""
	n.CleanStep, n.DeployStep, n.ServiceStep = nil, nil, nil
	n.forget("clean_step_index", "service_step_index")
	co.db.touch(n)
}

func (j *job) then(runs ...func() error) {
	for _, run := range runs {
		j.stages = append(j.stages, stage{run: run})
	}
}

// inTurn runs stages until one fails. Each must be safe to run again, since one may have to wait.
func inTurn(runs ...func() error) error {
	for _, run := range runs {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

// do adds a stage that cannot fail.
func (j *job) do(run func()) {
	j.then(func() error {
		run()
		return nil
	})
}

// later leaves it to plan to add stages, at this place in the job, when their turn has come.
func (j *job) later(plan func()) {
	j.do(func() {
		rest := j.stages[1:]
		j.stages = j.stages[:1:1]
		plan()
		j.stages = append(j.stages, rest...)
	})
}

func (j *job) pause(d time.Duration) { j.stages = append(j.stages, stage{after: d}) }

func ignoreError(error) {}

// finish returns the stage that ends the job in a state.
func (j *job) finish(state string) func() error {
	return func() error {
		j.conductor.db.setState(j.node, state)
		j.conductor.release(j.node)
		return nil
	}
}

// giveUp replaces the rest of the job with some tidying, whose errors are ignored, and a failed state.
func (j *job) giveUp(state, message string, tidy ...func() error) {
	j.stages = nil
	j.fail = ignoreError
	j.then(tidy...)
	j.do(func() {
		j.conductor.db.noteError(j.node, failureKinds[state], message)
		j.node.forgetRamdisk()
	})
	j.then(j.finish(state))
}

// proceed runs stages until the job ends, pauses or has to wait.
func (j *job) proceed() {
	for j.current() && len(j.stages) > 0 {
		s := j.stages[0]
		var err error
		if s.run != nil {
			err = s.run()
		}
		if errors.Is(err, errPending) {
			j.park()
			return
		}
		j.stages = j.stages[1:]
		if err != nil {
			j.fail(err)
		}
		if s.after > 0 {
			j.conductor.fleet.schedule(s.after, j, j.proceed)
			return
		}
	}
}

func (j *job) park() {
	j.parked = true
	if m := j.bmc.machine; m != nil && !slices.Contains(m.waiters, j) {
		m.waiters = append(m.waiters, j)
	}
}

// wake lets a parked job look again. It does nothing on nil.
func (j *job) wake() {
	if j != nil && j.parked {
		j.parked = false
		j.conductor.fleet.schedule(0, j, j.proceed)
	}
}

// resume catches up with what fell due while the job was set aside.
func (j *job) resume() {
	for _, run := range j.missed {
		j.conductor.fleet.schedule(0, j, run)
	}
	j.missed = nil
}

// enter returns the stage that moves to a state, with the lock if it is one that holds it.
func (j *job) enter(state string) func() error {
	return func() error {
		j.node.Reservation = ""
		if _, locked := failureOf[state]; locked {
			j.node.Reservation = conductorName
		}
		j.conductor.db.setState(j.node, state)
		return nil
	}
}
