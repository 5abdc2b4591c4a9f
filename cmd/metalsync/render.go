package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/render"
)

func newRender() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -c FILE [--dir PATH] HOST",
		Short: "Show a host's config drive, with secrets masked",
		Long: `Prints the files that a deployment would put on the host's config drive. It reads no secret,
and asks neither Ironic nor a BMC. Exits 1 if the host has errors.`,
		Example: `  metalsync render -c metalsync.yaml r1-01
  metalsync render -c metalsync.yaml --dir hosts/ -o json r1-01 | jq -r .user_data`,
		Args: cobra.ExactArgs(1),
	}
	config, dir, output := addConfigFlag(cmd), addDirFlag(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			drive, err := a.Render(cmd.Context(), *dir, args[0])
			switch {
			case err != nil:
				return err
			case drive == nil && output.json():
				return writeJSON(cmd.OutOrStdout(), struct{}{})
			case output.json():
				return writeJSON(cmd.OutOrStdout(), drive)
			case drive == nil:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), render.Line(args[0]), "has no config drive")
				return err
			}
			return printDrive(cmd.OutOrStdout(), drive)
		})
	}
	return cmd
}

// printDrive escapes what could control a terminal. JSON has the exact text.
func printDrive(out io.Writer, drive map[string]any) error {
	var files []string
	for _, part := range configdrive.Parts {
		if text := part.Text(drive); text != "" {
			lines := []string{"==> " + part.File + " <=="}
			for line := range strings.Lines(text) {
				cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
				for i := range cells {
					cells[i] = oneline.Escape(cells[i])
				}
				lines = append(lines, strings.Join(cells, "\t"))
			}
			files = append(files, strings.Join(lines, "\n")+"\n")
		}
	}
	_, err := io.WriteString(out, strings.Join(files, "\n"))
	return err
}
