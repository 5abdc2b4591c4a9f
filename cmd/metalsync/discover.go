package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/render"
)

func newDiscover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover -c FILE --credentials NAME [--manifest CSV] [--profile P] NETWORK...",
		Short: "Print a Host for each machine in some networks that no host declares",
		Long: `Probes each address over Redfish, within bmc.allow, and up to ` + phrase.Grouped.Number(redfish.MaxScan) + ` in all. Credentials go only to
what has answered as a Redfish service, once in a run, and within limits.logins over all runs.
Nothing is enrolled or committed.

The hosts go to standard output. Standard error lists declared machines at new addresses, BMCs that
refuse, and with --manifest what is missing and what was not ordered. What is left out here is taken
from the configuration's discovery section.

A host is named "node-" and its service tag or serial, or else after its BMC. Each blade is a host.
GPU trays, empty bays, second addresses and DPUs that the sheet lacks are skipped. The boot MAC is the
sheet's, unless the BMC shows that the machine lacks it. Otherwise it is that of a NIC with a link,
then the first in the boot order, then the first that is enabled. A comment says why.

The sheet is a CSV as for convert, with a serial, service tag, MAC or BMC address to match by. It gives
names, labels and profiles. Up to 256 addresses are probed at once, and an empty one takes up to 2.5 s.
It needs Git and no Ironic, and exits 0 whatever it finds.`,
		Example: `  metalsync discover -c metalsync.yaml --credentials factory --insecure 10.20.3.0/24 > hosts/r3.yaml
  metalsync discover -c metalsync.yaml --credentials factory --manifest order.csv --profile worker 10.20.3.0/24`,
	}
	var o agent.DiscoverOptions
	config, dir, output, flags := addConfigFlag(cmd), addDirFlag(cmd), addOutputFlag(cmd), cmd.Flags()
	flags.StringSliceVar(&o.Credentials, "credentials", nil, "the `name` of the secret that a new BMC takes; several are tried in turn")
	flags.StringVar(&o.Manifest, "manifest", "", "the vendor's sheet, as a CSV `file`, for names, racks and labels")
	flags.StringVar(&o.Profile, "profile", "", "the hosts' `profile`")
	flags.IntVar(&o.Port, "port", 0, "the BMCs' port (default 443, or 80 with --http)")
	flags.BoolVar(&o.HTTP, "http", false, "use plain HTTP")
	flags.BoolVar(&o.Insecure, "insecure", false, "accept any certificate, and give the hosts disableCertificateVerification")
	flags.StringVar(&o.Scheme, "scheme", "", "the `scheme` of the addresses (default redfish-virtualmedia, or redfish for a BMC without virtual media)")
	_ = cmd.MarkFlagFilename("manifest", "csv", "tsv")
	cmd.RunE = func(cmd *cobra.Command, networks []string) error {
		if flags.Changed("port") && o.Port == 0 {
			return errors.New("the port must be between 1 and 65535")
		}
		o.Networks, o.Dir = networks, *dir
		return config.withAgent(agent.Options{}, func(a *agent.Agent) error {
			found, err := a.Discover(cmd.Context(), o)
			if err != nil {
				return err
			}
			if output.json() {
				return writeJSON(cmd.OutOrStdout(), found)
			}
			_, err = cmd.OutOrStdout().Write(found.YAML())
			printDiscovered(cmd.ErrOrStderr(), found, o.Manifest)
			return err
		})
	}
	return cmd
}

// printDiscovered gives all but the hosts, with what needs a person last.
func printDiscovered(log io.Writer, found *agent.Discovered, manifest string) {
	line := func(format string, args ...any) { fmt.Fprintln(log, render.Line(fmt.Sprintf(format, args...))) }
	notes := func(kind string, notes []agent.DiscoveredNote) {
		for _, note := range notes {
			line("%s: %s: %s", kind, note.Address, note.Message)
		}
	}
	for _, warning := range found.Warnings {
		line("warning: %s", warning)
	}
	notes("skipped", found.PassedOver)
	for _, move := range found.Moves {
		line("moved: %s: change bmc.address from %s to %s", move.Host, move.From, move.To)
	}
	notes("conflict", found.Conflicts)
	notes("not read", found.Unread)
	unordered := 0
	for _, h := range found.Hosts {
		if h.Unordered {
			unordered++
			line("not ordered: %s: %s", h.Address, cmp.Or(h.ServiceTag, h.Serial, h.Name))
		}
	}
	for _, row := range found.Missing {
		line("missing: %s:%d: %s was ordered, and not found", manifest, row.Line, strings.TrimSpace(row.Name+" "+row.ID))
	}
	counts := []string{phrase.Plain.Count(len(found.Hosts), "new host")}
	for _, c := range []struct {
		count int
		words string
	}{
		{found.Declared, "declared already"}, {len(found.Moves), "moved"}, {len(found.Conflicts), "in conflict"},
		{len(found.Unread), "not read"}, {unordered, "not ordered"}, {len(found.Missing), "missing"},
	} {
		if c.count > 0 {
			counts = append(counts, fmt.Sprint(c.count, " ", c.words))
		}
	}
	line("Probed %d %s: %s.", found.Addresses, phrase.Agree(found.Addresses, "address", "addresses"), strings.Join(counts, ", "))
}
