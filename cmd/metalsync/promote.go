package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/inventory"
)

func newPromote() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote -c FILE",
		Short: "Print the document that lets a rollout go on from its canaries",
		Long: `With rollout.promote: manual, prints a Promotion document for each rollout whose canaries are
back. It does nothing until it is committed to the inventory, and promotes no later rollout.`,
		Example: "  metalsync promote -c metalsync.yaml >> hosts/promotions.yaml",
		Args:    cobra.NoArgs,
	}
	config := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			report, err := a.Plan(cmd.Context(), "")
			if err != nil {
				return err
			}
			promotions := report.Promotions()
			if len(promotions) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No rollout waits to be promoted. `metalsync plan` shows what each host waits for.")
			}
			for _, promotion := range promotions {
				document, err := inventory.PromotionDocument(promotion)
				if err == nil {
					_, err = cmd.OutOrStdout().Write(document)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}
