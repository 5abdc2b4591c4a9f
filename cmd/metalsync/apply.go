package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/garbage"
	"github.com/metalsync/metalsync/internal/render"
)

func newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -c FILE [--timeout D]",
		Short: "Reconcile once, and commit the status",
		Long: `Takes the steps that are safe or granted until nothing more can be done or the time is up, then
commits the report to the status branch. Work that is under way goes on in Ironic, and the next
run picks it up.

` + exitCodes,
		Example: "  metalsync apply -c metalsync.yaml\n  metalsync apply -c metalsync.yaml --timeout 4m -o json",
		Args:    cobra.NoArgs,
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	timeout := cmd.Flags().Duration("timeout", 30*time.Minute, "stop waiting for hosts after this long")
	exitZero := cmd.Flags().Bool("exit-zero", false, "exit 0 instead of 2, for schedulers that take 2 for a crash")
	parts := addPartsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		defer garbage.Pass.Follow()()
		progress := &progress{out: cmd.ErrOrStderr(), width: styleOf(cmd.ErrOrStderr()).Width, began: time.Now()}
		warnings := slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelWarn}))
		return config.withAgent(agent.Options{Log: warnings, OnStep: progress.step, OnReport: progress.report}, func(a *agent.Agent) error {
			report, err := a.ApplyWith(cmd.Context(), agent.ApplyOptions{Timeout: *timeout, Parts: *parts})
			progress.clear()
			if err != nil {
				return err
			}
			err = printReport(cmd.OutOrStdout(), report, output, render.Result)
			if *exitZero && errors.Is(err, exitRemains) {
				return nil
			}
			return err
		})
	}
	return cmd
}
