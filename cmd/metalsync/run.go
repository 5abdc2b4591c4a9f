package main

import (
	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/garbage"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -c FILE",
		Short: "Reconcile until stopped: webhooks, polling, schedule, pull requests and metrics",
		Long: `Reconciles on each push, on the schedule and while hosts are changing, and survives outages of
Git, Ironic and the forge. It serves /webhook, /metrics, /healthz and /readyz on the listen
address, and logs to standard error.

On SIGTERM or Ctrl-C it waits for the requests that it has sent, pushes the status and exits 0.
It exits 1 if it cannot start.`,
		Example: "  metalsync run -c metalsync.yaml",
		Args:    cobra.NoArgs,
	}
	config := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer garbage.Daemon.Follow()()
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error { return a.Run(cmd.Context()) })
	}
	return cmd
}
