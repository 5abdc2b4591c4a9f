package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

func init() { commands = append(commands, newApply) }

func newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -c FILE [--timeout D]",
		Short: "Reconcile once, and commit the status",
		Long: `Takes the steps that are safe or granted until nothing more can be done or the time is up, then
commits the report to the status branch. Work that is under way goes on in Ironic, and the next
run picks it up.

` + exitCodes,
		Example: "  metalsync apply -c metalsync.yaml\n  metalsync apply -c metalsync.yaml --timeout 4m -o json",
		Args:    cobra.NoArgs,
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	timeout := cmd.Flags().Duration("timeout", 30*time.Minute, "stop waiting for hosts after this long")
	exitZero := cmd.Flags().Bool("exit-zero", false, "exit 0 instead of 2, for schedulers that take 2 for a crash")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		progress := &progress{out: cmd.ErrOrStderr(), width: styleOf(cmd.ErrOrStderr()).Width, began: time.Now()}
		warnings := slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelWarn}))
		return config.withAgent(agent.Options{Log: warnings, OnStep: progress.step, OnReport: progress.report}, func(a *agent.Agent) error {
			report, err := a.Apply(cmd.Context(), *timeout)
			if progress.clear(); err != nil {
				return err
			}
			if err = printReport(cmd.OutOrStdout(), report, output, render.Result); *exitZero && errors.Is(err, exitRemains) {
				return nil
			}
			return err
		})
	}
	return cmd
}

// progress prints each step as it is sent. On a terminal, a line below them sums up the fleet.
type progress struct {
	out io.Writer
	// width is zero unless out is a terminal.
	width  int
	began  time.Time
	status string
}

func (p *progress) step(host string, step drift.Step, err error) {
	line := fmt.Sprintf("%s: %s", host, step.Action)
	if step.Detail != "" {
		line += " (" + step.Detail + ")"
	}
	if err != nil {
		line += ": not done: " + err.Error()
	}
	p.print(line)
}

func (p *progress) report(report *drift.Report) {
	status := render.Progress(report)
	if status == p.status {
		return
	}
	if p.status = status; p.width == 0 {
		p.print(status)
	} else {
		_, _ = p.Write(nil)
	}
}

func (p *progress) print(line string) {
	fmt.Fprintf(p, "%6s  %s\n", time.Since(p.began).Round(time.Second), render.Line(line))
}

// Write puts whole lines above the status line.
func (p *progress) Write(lines []byte) (int, error) {
	if p.width == 0 {
		return p.out.Write(lines)
	}
	status := []rune(p.status)
	_, err := fmt.Fprintf(p.out, "\r\x1b[K%s%s", lines, strings.TrimSpace(string(status[:min(len(status), p.width-1)])))
	return len(lines), err
}

func (p *progress) clear() {
	if p.width > 0 {
		p.status = ""
		_, _ = p.Write(nil)
	}
}
