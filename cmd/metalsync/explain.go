package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/render"
)

func init() { commands = append(commands, newExplain) }

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain -c FILE HOST",
		Short: "Show all that is known of one host",
		Long: `Shows Git, Ironic and the BMC side by side for one host or orphaned node, with how long it has
been in trouble, the attempts, the first error and the next legal step. It writes nothing.`,
		Example: "  metalsync explain -c metalsync.yaml r1-01",
		Args:    cobra.ExactArgs(1),
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			host, err := a.Explain(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if output.json() {
				return writeJSON(out, host)
			}
			return render.Explain(out, host, time.Now(), styleOf(out))
		})
	}
	return cmd
}
