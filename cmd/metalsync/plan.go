package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

func init() { commands = append(commands, newPlan) }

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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			report, err := a.Plan(cmd.Context(), *dir)
			if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), report, output, render.Plan)
		})
	}
	return cmd
}

// printReport writes a report, and returns the exit code that it calls for.
func printReport(out io.Writer, report *drift.Report, output *outputFlag, text func(io.Writer, *drift.Report, render.Style) error) error {
	var err error
	switch output.format {
	case "json":
		err = writeJSON(out, report)
	case "markdown":
		_, err = io.WriteString(out, render.Markdown(report))
	default:
		err = text(out, report, styleOf(out))
	}
	if err == nil && !report.Settled() {
		return exitRemains
	}
	return err
}
