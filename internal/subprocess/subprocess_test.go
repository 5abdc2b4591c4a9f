//go:build unix

package subprocess

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestChildrenDieWithTheCommand(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1)) // the child has started
		cancel()
	}()
	err = Command{Argv: []string{"sh", "-c", "(echo; sleep 5; echo survived) & wait"}, Timeout: time.Minute, Stdout: w}.Run(ctx)
	w.Close()
	// The pipe ends only when no process holds it.
	if rest, _ := io.ReadAll(r); len(rest) > 0 || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestDeadline(t *testing.T) {
	err := Command{Argv: []string{"sleep", "60"}, Timeout: 20 * time.Millisecond}.Run(t.Context())
	if !errors.Is(err, context.DeadlineExceeded) || err.Error() != "timed out after 20ms" {
		t.Error(err)
	}
}

func TestBackgroundChildDoesNotHoldUpSuccess(t *testing.T) {
	var out strings.Builder
	err := Command{Argv: []string{"sh", "-c", "(sleep 3; echo late) & echo done"}, Timeout: time.Minute, Stdout: &out}.Run(t.Context())
	if err != nil || out.String() != "done\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
