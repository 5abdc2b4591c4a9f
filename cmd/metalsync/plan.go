package main

import (
	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/garbage"
	"github.com/metalsync/metalsync/internal/render"
)

const exitCodes = `Exits 0 when every host is in sync or held, 2 when anything else remains, and 1 when it could
not do its job.`

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -c FILE [--dir PATH]",
		Short: "Show what differs and what would be done",
		Long:  "Compares Git, Ironic and the BMCs, and prints findings and steps. It writes nothing.\n\n" + exitCodes,
		Example: `  metalsync plan -c metalsync.yaml
  metalsync plan -c metalsync.yaml --dir hosts/   # before committing
  metalsync plan -c metalsync.yaml -o markdown    # for a comment from your own CI`,
		Args: cobra.NoArgs,
	}
	config, dir, output := addConfigFlag(cmd), addDirFlag(cmd), addOutputFlag(cmd, "markdown")
	parts := addPartsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer garbage.Pass.Follow()()
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			comparison, err := a.PlanWith(cmd.Context(), agent.PlanOptions{Dir: *dir, Parts: *parts})
			if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), comparison.Report, output, render.Plan)
		})
	}
	return cmd
}
