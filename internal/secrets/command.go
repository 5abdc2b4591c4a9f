package secrets

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/expiring"
	"github.com/metalsync/metalsync/internal/subprocess"
)

const (
	commandTimeout = 30 * time.Second
	commandsAtOnce = 8
	commandMemory  = time.Minute
	// exitNotFound is a status that neither a shell, sops nor vault gives for a failure.
	exitNotFound = 44
)

// commandSource outlives a View, so that passes in quick succession do not each run the command.
type commandSource struct {
	argv    []string
	timeout time.Duration
	now     func() time.Time
	slots   chan struct{}
	outputs expiring.Map[reference, commandOutput]

	mu sync.Mutex
	// timeouts counts those in a row. Without it a dead backend would cost a timeout per secret.
	timeouts    int
	lastTimeout time.Time
}

type commandOutput struct {
	data  []byte
	found bool
}

func newCommandSource(argv []string, now func() time.Time) *commandSource {
	return &commandSource{
		argv: slices.Clone(argv), timeout: commandTimeout, now: now,
		slots: make(chan struct{}, commandsAtOnce), outputs: expiring.New[reference, commandOutput](commandMemory, now),
	}
}

func (c *commandSource) place(ref reference) string {
	return fmt.Sprintf("the output of %s for %s", c.argv[0], ref)
}

func (c *commandSource) read(ctx context.Context, ref reference, keys []string) (fields, error) {
	output, ok := c.outputs.Get(ref)
	if !ok {
		var err error
		if output, err = c.run(ctx, ref); err != nil {
			return nil, fmt.Errorf("run %s for %s: %w", c.argv[0], ref, err)
		}
	}
	if !output.found {
		return nil, nil
	}
	found, err := parseDocument(output.data, keys)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.place(ref), err)
	}
	return found, nil
}

func (c *commandSource) run(ctx context.Context, ref reference) (commandOutput, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return commandOutput{}, ctx.Err()
	}
	if output, ok := c.outputs.Get(ref); ok { // it may have come while we waited
		return output, nil
	}
	if c.resting() {
		return commandOutput{}, fmt.Errorf("timed out after %s", c.timeout)
	}
	// Standard error is dropped: it may hold a value that Scrub has never seen.
	var stdout cappedBuffer
	err := subprocess.Command{Argv: append(slices.Clone(c.argv), ref.String()), Timeout: c.timeout, Stdout: &stdout}.Run(ctx)
	if ctx.Err() != nil {
		return commandOutput{}, ctx.Err()
	}
	c.noteEnd(err)
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case stdout.overflowed:
		return commandOutput{}, fmt.Errorf("its output %w", errTooLarge)
	case failed && exit.ExitCode() != exitNotFound:
		return commandOutput{}, fmt.Errorf("%w; run it by hand to see its message", err)
	case !failed && err != nil:
		return commandOutput{}, err
	}
	output := commandOutput{data: stdout.data, found: !failed}
	c.outputs.Set(ref, output)
	return output, nil
}

func (c *commandSource) noteEnd(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, context.DeadlineExceeded) {
		c.timeouts++
		c.lastTimeout = c.now()
	} else {
		c.timeouts = 0
	}
}

func (c *commandSource) resting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now().Sub(c.lastTimeout) >= commandMemory {
		c.timeouts = 0
	}
	return c.timeouts >= commandsAtOnce
}

// cappedBuffer fails a write past maxSize, which closes the pipe on the command.
type cappedBuffer struct {
	data       []byte
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxSize {
		b.overflowed = true
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
