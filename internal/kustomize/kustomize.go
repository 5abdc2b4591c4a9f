// Package kustomize renders kustomizations in a child process, because the library cannot be
// interrupted and a few lines of patches can fill any memory.
//
// The child is this same program, taken over by this package's init, so a program that imports
// the package needs no change. It has no environment, and sees only the files that it is handed.
package kustomize

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxOutput bounds what one kustomization renders, which the parent has to hold.
const maxOutput = 128 << 20

// Input is all that a build can see. Its paths are absolute.
type Input struct {
	// Dir holds the kustomization to render.
	Dir   string
	Files map[string][]byte
	// Dirs maps each directory, as kustomize will ask for it, to its path without links.
	Dirs map[string]string
}

// Stopped is the error of a build that passed a limit.
type Stopped string

func (s Stopped) Error() string { return string(s) }

// ErrProcess marks a failure that is not the fault of the files, so that another try may succeed.
var ErrProcess = errors.New("its process")

// Runner runs builds one at a time. They share a child, which the first one starts and which is
// replaced only when it has been stopped. It is safe for concurrent use, and must be closed.
type Runner struct {
	// Timeout bounds the builds of one kustomization together. Memory bounds the child, in bytes.
	Timeout time.Duration
	Memory  int64

	mu    sync.Mutex
	child *process
}

// Spent is what the builds of one kustomization have used so far.
type Spent struct {
	time   time.Duration
	output int
}

// Build returns the documents that kustomize renders. No error quotes a document.
func (r *Runner) Build(in Input, spent *Spent) ([]*yaml.Node, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child == nil {
		var err error
		if r.child, err = start(r.Memory); err != nil {
			return nil, fmt.Errorf("%w cannot be started: %w", ErrProcess, err)
		}
	}
	began, deadline := time.Now(), time.AfterFunc(r.Timeout-spent.time, r.child.kill)
	answer, err := r.child.ask(request{in, maxOutput - spent.output})
	spent.time += time.Since(began)
	spent.output += answer.Size
	if late := !deadline.Stop(); late || err != nil {
		return nil, r.discardChild(late)
	}
	switch {
	case spent.output > maxOutput:
		return nil, Stopped(fmt.Sprintf("it renders more than %d MiB", maxOutput>>20))
	case answer.Failure != "":
		return nil, errors.New(answer.Failure)
	}
	return answer.Documents, nil
}

// discardChild ends a child that gave no answer in time, and says why it gave none.
func (r *Runner) discardChild(late bool) error {
	state := r.child.end()
	r.child = nil
	switch {
	case late:
		return Stopped(fmt.Sprintf("it takes longer than %s", r.Timeout))
	case state.ExitCode() == exitOutOfMemory:
		return Stopped(fmt.Sprintf("it needs more than %d MiB of memory", r.Memory>>20))
	default:
		return fmt.Errorf("%w ended early (%s); the system may be short of memory", ErrProcess, state)
	}
}

// Close ends the child, if there is one.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child != nil {
		r.child.end()
		r.child = nil
	}
}
