package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/grantfile"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/inventory"
)

func newGrant() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant -c FILE [--dir PATH [--write]] HOST... | --all",
		Short: "Print the grant that lets hosts lose their contents",
		Long: `Prints one Grant document for hosts that wait for one. It says which host loses what, and
does nothing until it is committed to the inventory. Each token fits one machine, its present
contents and the declared change, once.

It needs no BMC login: a host whose BMC cannot be read is taken to be the machine in the journal.
With --all, each host that is left out and may need a grant is named on standard error. A host
that you name may also be one whose drift only a reimage would correct.
--all exits 1 if it has no grant to write and some host is unknown.

--write puts the file in grants/ below the inventory, or, under a kustomization, appends the grant to
its first host's file. The printed form lists spec.hosts, one line each, with YAML merge keys;
--per-host suits a parser that lacks those.`,
		Example: `  metalsync grant -c metalsync.yaml r1-01 r1-02 > hosts/grant.yaml
  metalsync grant -c metalsync.yaml --dir . --all --write   # with an uncommitted change`,
	}
	config, dir := addConfigFlag(cmd), addDirFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every host that waits for a grant")
	write := cmd.Flags().Bool("write", false, "add the grant to --dir, and clear away the spent and void ones there")
	perHost := cmd.Flags().Bool("per-host", false, "print a whole entry for each host, even where hosts share a change")
	cmd.MarkFlagsMutuallyExclusive("write", "per-host")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		if *all == (len(hosts) > 0) {
			return errors.New("name some hosts, or give --all")
		}
		if *write && *dir == "" {
			return errors.New("--write needs --dir, the clone to write to")
		}
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			options := agent.PlanOptions{Dir: *dir}
			// Only clearing old grants away needs the other hosts' BMCs.
			if !*write {
				options.Hosts = hosts
			}
			comparison, err := a.PlanWith(cmd.Context(), options)
			if err != nil {
				return err
			}
			grants, err := grantsOf(comparison, hosts, cmd.ErrOrStderr())
			switch {
			case err != nil || len(grants) == 0:
				return err
			case *write:
				return writeGrants(cmd.ErrOrStderr(), comparison, grants)
			case *perHost:
				return printGrants(cmd.OutOrStdout(), inventory.GrantDocument, grants)
			}
			return printGrants(cmd.OutOrStdout(), inventory.ShortGrantDocument, grants)
		})
	}
	return cmd
}

// grantsOf also says what it leaves out.
func grantsOf(comparison *agent.Comparison, hosts []string, notes io.Writer) ([]inventory.Grant, error) {
	grants, err := comparison.Grants(hosts...)
	if err != nil || len(hosts) > 0 {
		return grants, err
	}
	skipped := comparison.Skipped()
	for _, host := range skipped {
		fmt.Fprintln(notes, oneline.Escape(fmt.Sprintf("Skipped %s, which is %s (%s): %s", host.Name, host.Verdict, host.Reason, host.Message)))
	}
	switch {
	case len(grants) > 0:
	case slices.ContainsFunc(skipped, func(host drift.HostReport) bool { return host.Verdict == drift.Unknown }):
		return nil, errors.New("no grant is written, and it is unknown whether the skipped hosts need one")
	case len(skipped) > 0:
		fmt.Fprintln(notes, "No other host waits for a grant.")
	default:
		fmt.Fprintln(notes, "No host waits for a grant.")
	}
	return grants, nil
}

func printGrants(out io.Writer, form func(string, []inventory.Grant) ([]byte, error), grants []inventory.Grant) error {
	document, err := form(grantfile.Name(grants), grants)
	if err == nil {
		_, err = out.Write(document)
	}
	return err
}

func writeGrants(notes io.Writer, comparison *agent.Comparison, grants []inventory.Grant) error {
	written, err := comparison.WriteGrants(grants)
	if err != nil {
		return err
	}
	fmt.Fprintln(notes, oneline.Escape(fmt.Sprintf("Wrote %s. Hosts granted: %d. Old grants cleared away: %d.", written.Path, len(grants), written.Cleared)))
	for _, why := range written.Kept {
		fmt.Fprintln(notes, oneline.Escape("Old grants stay in "+why))
	}
	return nil
}
