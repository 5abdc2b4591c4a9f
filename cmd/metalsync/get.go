package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/garbage"
	"github.com/metalsync/metalsync/internal/parallel"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/query"
	"github.com/metalsync/metalsync/internal/render"
)

// getGCPercent is high, since nearly all that get reads is needed until it ends.
const getGCPercent = 400

func newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get -c FILE [HOST...] [-l SELECTOR] [--where CONDITION]",
		Short: "List hosts as they were last reported",
		Long: `Answers from the status branch alone, so it needs no secret, Ironic or BMC.

A condition is a field, one of = != < <= > >= =~ !~, and a value. A field is a path in the JSON, such as
verdict, machine.model, firmware.bmc or labels.rack; "machine.", "node." and "wanted." can be left out.
state, bmc and power are short for wanted.state, wanted.bmc and machine.powerState. bmcVersion is the
firmware of the BMC, whether or not the host declares it.

= and != ignore case: "model=" finds hosts without one, and "health!=OK" includes unknown health. =~ and !~
look for a regular expression. The others order numbers, times and versions, so 2.9 is below 2.10; hosts
whose value has no order are left out, and named on standard error. A list meets a condition if one item
does, and all conditions on parts must be met by one part.

  -o wide, csv    more columns; in CSV, a ' precedes what a spreadsheet would take for a formula
  -o json         {"hosts": [...]}, each as in the report, with its parts
  -o ansible      an inventory with groups such as rack_r1, metalsync_state_active and
                  metalsync_verdict_stuck, and variables such as metalsync_serial
  -o prometheus   a file for file_sd_configs; to scrape BMCs, relabel from __meta_metalsync_bmc_host

The last two leave out orphans, and address a host by its name without the namespace. A host whose BMC
is dead has its last known facts, except power and health. Exits 0 even if no host is found.`,
		Example: `  metalsync get -c metalsync.yaml -l rack=r1 -o wide
  metalsync get -c metalsync.yaml --where 'biosVersion<2.10.0' --where 'model=~R650'
  metalsync get -c metalsync.yaml --where state=active -o ansible > inventory.json`,
	}
	config := addConfigFlag(cmd)
	output := addFormatFlag(cmd, "table", "wide", "json", "csv", "ansible", "prometheus")
	selectors := cmd.Flags().StringArrayP("selector", "l", nil, "only hosts whose labels match this Kubernetes `selector`")
	where := cmd.Flags().StringArray("where", nil, "only hosts that meet this `condition`, and any other that is given")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		defer garbage.CollectAt(getGCPercent)()
		selector, err := parseSelectors(*selectors)
		if err != nil {
			return err
		}
		return config.withStatus(func(status *agent.Status) error {
			report, err := status.Report(cmd.Context(), names...)
			if err != nil {
				return err
			}
			q, err := query.Parse(*where, report.Hosts)
			if err != nil {
				return fmt.Errorf("--where %w", err)
			}
			hosts, undecided, err := selectHosts(status, labelled(report, selector), q, output)
			if err != nil {
				return err
			}
			if len(undecided) > 0 {
				const named = 10
				fmt.Fprintf(cmd.ErrOrStderr(), "Left out %s whose value is unknown or cannot be compared: %s\n",
					phrase.Plain.Count(len(undecided), "host"), phrase.Plain.ListAs(undecided, named, render.Line))
			}
			return printHosts(cmd.OutOrStdout(), report, hosts, q, output.format)
		})
	}
	return cmd
}

func parseSelectors(texts []string) (labels.Selector, error) {
	all := labels.NewSelector()
	for _, text := range texts {
		requirements, err := labels.ParseToRequirements(text)
		if err != nil {
			return nil, fmt.Errorf(`-l %q: expected a Kubernetes label selector, such as "rack in (r1, r2), role != storage"`, text)
		}
		all = all.Add(requirements...)
	}
	return all, nil
}

func labelled(report *drift.Report, selector labels.Selector) (hosts []*drift.HostReport) {
	for i := range report.Hosts {
		if h := &report.Hosts[i]; selector.Matches(labels.Set(h.Labels)) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// selectHosts reads parts, which are most of the branch, only for the hosts whose parts are asked about or printed.
func selectHosts(status *agent.Status, hosts []*drift.HostReport, q *query.Query, output *outputFlag) (selected []*drift.HostReport, undecided []string, err error) {
	if q.AsksOfParts() {
		if err := status.AddParts(hosts); err != nil {
			return nil, nil, err
		}
	}
	if selected, undecided = q.Select(hosts); output.json() && !q.AsksOfParts() {
		err = status.AddParts(selected)
	}
	return selected, undecided, err
}

func printHosts(out io.Writer, report *drift.Report, hosts []*drift.HostReport, q *query.Query, format string) error {
	switch format {
	case "json":
		return writeHostsJSON(out, hosts)
	case "ansible":
		return encoderFor(out, len(hosts), "").Encode(query.Ansible(report.Site, hosts))
	case "prometheus":
		return encoderFor(out, len(hosts), "").Encode(query.Prometheus(report.Site, hosts))
	case "table":
		return render.Table(out, q.Rows(hosts, query.Narrow), styleOf(out))
	}
	columns := slices.Clone(query.Wide)
	for _, key := range query.LabelKeys(report.Hosts) {
		columns = append(columns, "labels."+key)
	}
	if format == "csv" {
		return render.CSV(out, q.Rows(hosts, columns))
	}
	return render.Table(out, q.Rows(hosts, columns), styleOf(out))
}

// encoderFor indents only an answer that a person may read. For a fleet that takes longer than the encoding.
func encoderFor(w io.Writer, hosts int, prefix string) *json.Encoder {
	const mostIndented = 100
	encoder := newEncoder(w, prefix)
	if hosts > mostIndented {
		encoder.SetIndent("", "")
	}
	return encoder
}

// writeHostsJSON encodes a batch at a time, on every core. With their parts, a fleet's hosts are very long.
func writeHostsJSON(out io.Writer, hosts []*drift.HostReport) error {
	const batchSize, indent = 256, "    "
	// The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(out, 64<<10)
	_, _ = w.WriteString("{\n  \"hosts\": [")
	texts, errs, separator := make([]bytes.Buffer, batchSize), make([]error, batchSize), ""
	for batch := range slices.Chunk(hosts, batchSize) {
		parallel.Each(len(batch), runtime.GOMAXPROCS(0), func(i int) {
			texts[i].Reset()
			errs[i] = encoderFor(&texts[i], len(hosts), indent).Encode(batch[i])
		})
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		for i := range batch {
			_, _ = w.WriteString(separator + "\n" + indent)
			_, _ = w.Write(bytes.TrimSuffix(texts[i].Bytes(), []byte("\n")))
			separator = ","
		}
	}
	_, _ = w.WriteString("\n  ]\n}\n")
	return w.Flush()
}
