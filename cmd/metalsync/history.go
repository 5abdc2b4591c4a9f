package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

func newHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history -c FILE [--since WHEN] [--until WHEN] [HOST...]",
		Short: "Show what was changed and done, and who approved it",
		Long: `Shows, oldest first, each edit of the inventory with the steps that followed, trouble and repairs that
followed no edit, and each part that failed or was replaced.

A configured forge is asked who approved each pull request in its last 20 pages of closed ones. If it
cannot be, history says so and goes on from Git alone; with --ask-forge it fails instead. Git knows who
approved a grant that was spent, and otherwise what a merge's message says. Whoever can push can write
a Reviewed-by line, so each entry's source (status, commit or forge) says where its approvers come from.

Steps are grouped with edits by time, which is no proof of cause. With --since, edits are looked for up to
30 days earlier. Every commit in the period is read, so give --since on a large fleet.`,
		Example: `  metalsync history -c metalsync.yaml --since 7d
  metalsync history -c metalsync.yaml --since 2030-01-08 --until 2030-01-08 --ask-forge=false
  metalsync history -c metalsync.yaml -o json r1-01`,
	}
	config, output := addConfigFlag(cmd), addOutputFlag(cmd)
	since := cmd.Flags().String("since", "", "from this `time`: 2030-01-08, 2030-01-08T18:00:00Z, or 36h, 7d or 2w ago")
	until := cmd.Flags().String("until", "", "up to this `time`; a date is in UTC, and counts whole")
	askForge := cmd.Flags().Bool("ask-forge", false, "require the forge's word on approvals; =false reads only Git (default: ask it if possible)")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		options := agent.ChangeOptions{Hosts: hosts, AskForge: *askForge}
		var err error
		if options.Since, options.Until, err = parsePeriod(*since, *until, time.Now()); err != nil {
			return err
		}
		return config.withStatus(func(status *agent.Status) error {
			changes, err := readChanges(cmd, status, options)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if output.json() {
				return writeJSON(out, map[string]any{"changes": append([]*drift.Change{}, changes...)})
			}
			return render.Changes(out, changes, styleOf(out))
		})
	}
	return cmd
}

// readChanges prefers the forge's word unless the flag decides, since Git knows few approvers.
func readChanges(cmd *cobra.Command, status *agent.Status, options agent.ChangeOptions) ([]*drift.Change, error) {
	if cmd.Flags().Changed("ask-forge") || !status.HasForge() {
		return status.Changes(cmd.Context(), options)
	}
	asking := options
	asking.AskForge = true
	changes, forgeErr := status.Changes(cmd.Context(), asking)
	if forgeErr == nil {
		return changes, nil
	}
	changes, err := status.Changes(cmd.Context(), options)
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "The forge could not be asked, so approvers are only those that Git knows: %s\n", render.Line(forgeErr.Error()))
	}
	return changes, err
}

const day = 24 * time.Hour

func parsePeriod(since, until string, now time.Time) (from, to time.Time, err error) {
	if from, err = parseMoment(since, now); err != nil {
		return from, to, fmt.Errorf("--since %w", err)
	}
	if to, err = parseMoment(until, now); err != nil {
		return from, to, fmt.Errorf("--until %w", err)
	}
	if _, err := time.Parse(time.DateOnly, until); err == nil {
		to = to.Add(day - time.Nanosecond)
	}
	if !to.IsZero() && to.Before(from) {
		return from, to, errors.New("--until is before --since")
	}
	return from, to, nil
}

var daysAgo = regexp.MustCompile(`^(\d{1,4})([dw])$`)

// parseMoment gives the zero time for no text. A time without a zone is in UTC, as all that is printed.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if m := daysAgo.FindStringSubmatch(text); m != nil {
		n, _ := strconv.Atoi(m[1]) // it has only digits
		return now.Add(-time.Duration(n) * map[string]time.Duration{"d": day, "w": 7 * day}[m[2]]), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04", "2006-01-02 15:04 UTC"} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q: expected a date such as 2030-01-08, a time such as 2030-01-08T18:00:00Z, or an age such as 36h, 7d or 2w", text)
}
