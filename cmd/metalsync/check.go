package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/render"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -c FILE",
		Short: "Try Git, Ironic, the forge and the secrets, and say what to fix",
		Long: `Reads Git and asks whether it may push, lists Ironic's nodes, names the permissions that a
Keystone login lacks, tries the forge's token, reads each secret that the inventory names, and
checks each BMC against bmc.allow. It changes nothing, and logs in to no BMC.

It cannot tell whether a rule protects the status branch or tags, whether a login without Keystone may
write, whether webhooks arrive, or whether a BMC accepts its secret: plan shows the last. A local
repository gets the empty file metalsync.lock.

Exits 0 when nothing failed, and otherwise 1.`,
		Example: "  metalsync check -c metalsync.yaml\n  metalsync check -c metalsync.yaml -o json",
		Args:    cobra.NoArgs,
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return config.withAgent(agent.Options{}, func(a *agent.Agent) (err error) {
			results := a.Check(cmd.Context())
			if output.json() {
				err = writeJSON(cmd.OutOrStdout(), map[string]any{"checks": results})
			} else {
				printChecks(cmd.OutOrStdout(), results)
			}
			if err == nil && slices.ContainsFunc(results, agent.CheckResult.Failed) {
				return exitFailed
			}
			return err
		})
	}
	return cmd
}

func printChecks(out io.Writer, results []agent.CheckResult) {
	more := func(text string) { fmt.Fprintf(out, "%20s%s\n", "", render.Line(text)) }
	for _, result := range results {
		status := string(result.Status)
		if result.Failed() {
			status = "FAILED"
		}
		fmt.Fprintf(out, "%-9s%-11s%s\n", status, result.Subject, render.Line(result.Message))
		mostDetails := 10
		if result.Subject == "login" {
			// These do not grow with the fleet, and each names other permissions.
			mostDetails = len(result.Details)
		}
		for _, detail := range result.Details[:min(len(result.Details), mostDetails)] {
			more(detail)
		}
		if rest := len(result.Details) - mostDetails; rest > 0 {
			more(phrase.Plain.More(rest) + ", which -o json lists")
		}
		if result.Remedy != "" {
			more("Fix: " + result.Remedy)
		}
	}
}
