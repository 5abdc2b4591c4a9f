// Package subprocess runs the commands that the configuration names. No shell is involved. A
// command that passes its deadline is killed with its children; one that ends in time may leave some.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// pipeGrace is how long a child left in the background may hold the command's output open.
const pipeGrace = time.Second

// Command is one run of a program, in our own directory and environment.
type Command struct {
	// Argv is the program and its arguments. It must not be empty.
	Argv           []string
	Timeout        time.Duration
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run waits for the command. The error is an *exec.ExitError if it failed by itself, and matches
// context.DeadlineExceeded or context.Canceled if it was killed. It never quotes an argument.
func (c Command) Run(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, c.Argv[0], c.Argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.WaitDelay = pipeGrace
	killAsGroup(cmd)
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return timeoutError(c.Timeout)
	default:
		return err
	}
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(e)) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }
