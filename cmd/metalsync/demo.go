package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/demo"
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [--keep]",
		Short: "Take a tour on a simulated fleet",
		Long: `Runs the real agent against a simulated Ironic, simulated BMCs and a temporary Git repository.
It deploys a small fleet with user data and static addresses, and then meets a host that differs from
its BMC, a failed DIMM, a reimage that needs a grant, a stuck deploy and a dead machine. It uses only
loopback, needs no other program, and leaves nothing behind.

Exits 1 if a result is not the expected one.`,
		Example: "  metalsync demo\n  metalsync demo --keep   # then edit, plan and apply by hand",
		Args:    cobra.NoArgs,
	}
	keep := cmd.Flags().Bool("keep", false, "leave the simulator running until Ctrl-C, and print commands to try")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := cmd.OutOrStdout()
		// A closed terminal or pipe would otherwise end the process before it has cleaned up.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		return demo.Run(ctx, demo.Options{Out: out, Style: styleOf(out), Keep: *keep, Program: programName()})
	}
	return cmd
}

// programName is how a shell in another directory starts this program.
func programName() string {
	if name := os.Args[0]; strings.ContainsRune(name, filepath.Separator) {
		if absolute, err := filepath.Abs(name); err == nil {
			return absolute
		}
	}
	return os.Args[0]
}
