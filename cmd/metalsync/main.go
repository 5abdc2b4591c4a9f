// Command metalsync keeps a bare-metal fleet as Git declares it, through Ironic.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/render"
)

// version is set by release builds.
var version string

// exitCode ends the program without a message: the result has said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit %d", int(c)) }

const (
	exitFailed  exitCode = 1
	exitRemains exitCode = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, newRoot()))
}

func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	for line := range strings.Lines(err.Error()) {
		if line = render.Line(line); line != "" {
			fmt.Fprintln(root.ErrOrStderr(), "metalsync:", line)
		}
	}
	return int(exitFailed)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "metalsync",
		Short: "A GitOps agent for bare metal",
		Long: `metalsync compares the hosts that Git declares with Ironic and with each machine's BMC,
takes the steps that are safe or granted, and reports back to Git.

Start with "metalsync demo", which needs nothing else.`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(commands()...)
	return root
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		newApply(), newCheck(), newConvert(), newDemo(), newDiscover(), newExplain(), newGet(), newGrant(), newHistory(),
		newImport(), newInit(), newPlan(), newPromote(), newRender(), newRun(), newValidate(),
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return version
}
