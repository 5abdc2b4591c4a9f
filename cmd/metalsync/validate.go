package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check inventory files, offline",
		Long: `Checks files or directories as one inventory, and lists every problem with its file and line.
Exits 0 with no errors (warnings are allowed), and otherwise 1.`,
		Example: "  metalsync validate hosts/\n  metalsync validate -o json hosts/r1.yaml profiles.yaml",
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		inv, err := loadPaths(paths)
		if err != nil {
			return err
		}
		if err := printValidated(cmd.OutOrStdout(), inv, output); err != nil {
			return err
		}
		if inv.HasErrors() {
			return exitFailed
		}
		return nil
	}
	return cmd
}

func printValidated(out io.Writer, inv *inventory.Inventory, output *outputFlag) error {
	if output.json() {
		// An empty list is [], never null.
		return writeJSON(out, struct {
			Hosts    []inventory.Host    `json:"hosts"`
			Problems []inventory.Problem `json:"problems"`
			Notes    []inventory.Note    `json:"notes,omitempty"`
		}{append([]inventory.Host{}, inv.Hosts...), append([]inventory.Problem{}, inv.Problems...), inv.Notes()})
	}
	if err := render.Notes(out, inv.Notes(), styleOf(out)); err != nil {
		return err
	}
	if err := render.Problems(out, inv.Problems, styleOf(out)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, summarise(inv))
	return err
}

func summarise(inv *inventory.Inventory) string {
	count := map[inventory.Severity]int{}
	for _, problem := range inv.Problems {
		count[problem.Severity]++
	}
	return fmt.Sprintf("%s, %s, %s", phrase.Plain.Count(len(inv.Hosts), "host"),
		phrase.Plain.Count(count[inventory.Error], "error"), phrase.Plain.Count(count[inventory.Warning], "warning"))
}
