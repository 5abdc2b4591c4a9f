package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

func init() { commands = append(commands, newPlan) }

const exitCodes = `Exits 0 when every host is in sync or held, 2 when anything else remains, and 1 when it could
not do its job.`

// planGCPercent is below Go's default, which would double a heap that is mostly the fleet and lasts.
const planGCPercent = 30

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
		if os.Getenv("GOGC") == "" {
			defer debug.SetGCPercent(debug.SetGCPercent(planGCPercent))
		}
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

// writeReportJSON gives the bytes of writeJSON, a host at a time. Encoding a large report whole
// takes more memory than planning it.
func writeReportJSON(out io.Writer, report *drift.Report) error {
	if len(report.Hosts) == 0 {
		return writeJSON(out, report)
	}
	head := *report
	head.Hosts = []drift.HostReport{}
	var part bytes.Buffer
	if err := writeJSON(&part, &head); err != nil {
		return err
	}
	// The hosts are the last field. The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(out, 64<<10)
	_, _ = w.Write(bytes.TrimSuffix(part.Bytes(), []byte("]\n}\n")))
	encoder := json.NewEncoder(&part)
	encoder.SetIndent("    ", "  ")
	encoder.SetEscapeHTML(false)
	for i, separator := 0, "\n    "; i < len(report.Hosts); i, separator = i+1, ",\n    " {
		part.Reset()
		part.WriteString(separator)
		if err := encoder.Encode(&report.Hosts[i]); err != nil {
			return err
		}
		_, _ = w.Write(bytes.TrimSuffix(part.Bytes(), []byte("\n")))
	}
	_, _ = w.WriteString("\n  ]\n}\n")
	return w.Flush()
}

// printReport writes a report, and returns the exit code that it calls for.
func printReport(out io.Writer, report *drift.Report, output *outputFlag, text func(io.Writer, *drift.Report, render.Style) error) error {
	var err error
	switch output.format {
	case "json":
		err = writeReportJSON(out, report)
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
