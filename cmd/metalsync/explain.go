package main

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/render"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain -c FILE [--history] HOST",
		Short: "Show all that is known of one host",
		Long: `Shows Git, Ironic and the BMC side by side for one host or orphaned node, with how long it has
been in trouble, the attempts, the first error and the step that would come next. For a stuck host
it puts Ironic's history, the failed step, and the BMC's log and boot progress on one timeline. It writes nothing.

With --history it shows the host's past instead: what was wanted, seen and done, and by which
commit. That needs only Git, and works for a host that is no longer declared.`,
		Example: "  metalsync explain -c metalsync.yaml r1-01\n  metalsync explain -c metalsync.yaml --history r1-01",
		Args:    cobra.ExactArgs(1),
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	history := cmd.Flags().Bool("history", false, "show the host's past, from the status branch")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			if *history {
				return printHistory(cmd.Context(), out, a, args[0], output)
			}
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

func printHistory(ctx context.Context, out io.Writer, a *agent.Agent, host string, output *outputFlag) error {
	history, err := a.History(ctx, host)
	if err != nil {
		return err
	}
	if output.json() {
		return writeJSON(out, history)
	}
	events := make([]render.Event, len(history.Events))
	for i, event := range history.Events {
		events[i] = render.Event(event)
	}
	return render.History(out, history.Name, events, styleOf(out))
}
