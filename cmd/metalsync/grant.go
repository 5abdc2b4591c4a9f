package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/inventory"
)

func newGrant() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant -c FILE [--dir PATH] HOST... | --all",
		Short: "Print the grant that lets hosts lose their contents",
		Long: `Prints one Grant document for hosts that wait for one. It says which host loses what, and
does nothing until it is committed to the inventory. Each entry fits one machine, its present
contents and the declared change, once.

A host that is named may also be one whose drift only a reimage would mend.`,
		Example: `  metalsync grant -c metalsync.yaml r1-01 r1-02 > hosts/grant.yaml
  metalsync grant -c metalsync.yaml --dir hosts/ --all > hosts/grant.yaml   # with an uncommitted change`,
	}
	config, dir := addConfigFlag(cmd), addDirFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every host that waits for a grant")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		if *all == (len(hosts) > 0) {
			return errors.New("name some hosts, or give --all")
		}
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			grants, err := a.Grants(cmd.Context(), *dir, hosts...)
			if err != nil {
				return err
			}
			if len(grants) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No host waits for a grant.")
				return nil
			}
			document, err := inventory.GrantDocument(grantName(grants), grants)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(document)
			}
			return err
		})
	}
	return cmd
}

// grantName differs between changes, so that their grants can lie side by side. It takes the
// first digits of a token, after the letter that every token begins with.
func grantName(grants []inventory.Grant) string {
	return fmt.Sprintf("grant-%.8s", grants[0].Token[1:])
}
