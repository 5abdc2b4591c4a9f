package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/render"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import -c FILE --out DIR",
		Short: "Write inventory for the nodes that Ironic has",
		Long: `Declares each node as it is, with common settings in profiles, so that the first plan has no
steps. It only reads Ironic, and overwrites no file. The hosts are watched until they say takeOver.

Ironic never shows a password, so the secrets to supply are listed. Hosts with the same BMC user
name share one.

An active node becomes externallyProvisioned, with its image and root device hints. An available or
manageable one keeps its state, and one in any other state is put on hold. Where Ironic has tenants,
nodes on offer or in use become pooled. Cabled or grouped ports become a network without addresses,
whose links are numbered by MAC. A node without a name becomes node-UUID.

What is not declared stays on the node, and a warning names it: keys of extra, driver_info and
instance_info, a RAID target, an image with an unusable checksum or a URL with credentials, and whatever
looks like a secret. The same goes for the rest of its ports, and for volume connectors and targets.`,
		Example: "  metalsync import -c metalsync.yaml --out hosts/\n  metalsync plan -c metalsync.yaml --dir hosts/",
		Args:    cobra.NoArgs,
	}
	config := addConfigFlag(cmd)
	dir := cmd.Flags().String("out", "", "the `directory` to write to")
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return errors.New("name the directory to write to with --out DIR")
		}
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			imported, err := a.Import(cmd.Context(), *dir)
			if err != nil {
				return err
			}
			for _, warning := range imported.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", render.Line(warning))
			}
			printImported(cmd.OutOrStdout(), imported, *dir)
			return nil
		})
	}
	return cmd
}

func printImported(out io.Writer, imported *agent.Imported, dir string) {
	if len(imported.Files) == 0 {
		fmt.Fprintln(out, "Ironic has no nodes, so nothing was written.")
		return
	}
	fmt.Fprintf(out, "Wrote %s to %s.\n", phrase.Plain.Count(len(imported.Files), "file"), dir)
	if len(imported.Credentials) == 0 {
		return
	}
	fmt.Fprintln(out, "\nIronic never shows a password. Supply these secrets, as <name>/username and <name>/password under secrets.dir:")
	for _, c := range imported.Credentials {
		fmt.Fprintf(out, "  %s: user %q, %s\n", render.Line(c.Name), c.Username, phrase.Plain.Count(c.Hosts, "host"))
	}
	if slices.ContainsFunc(imported.Credentials, func(c agent.ImportedCredential) bool { return c.Hosts > 1 }) {
		fmt.Fprintln(out, "\nHosts with one user name share one secret. If their passwords differ, give them separate")
		fmt.Fprintln(out, "credentialsNames before the first plan: failed logins can lock a BMC's account.")
	}
}
