package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

func newConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert FILE [--secrets DIR]",
		Short: "Print another tool's inventory as Host documents",
		Long: `Reads an OpenShift install-config, SiteConfig or ClusterInstance, a Bifrost inventory, an
instackenv or "baremetal create" file, or a CSV. The contents decide the format, and "-" is
standard input. No password is ever printed.

A bad value is an error with its line, and a field that is not carried over is a warning.
So is a login that is ciphertext or a placeholder, which is not written. --secrets writes files of
mode 0600, and none if one of them already holds another value.

OpenShift's roles and cluster names become labels. A SiteConfig or ClusterInstance gets what the standard
templates add: no certificate check, and UEFI and no cleaning unless it says otherwise. Its secrets keep
their names, in the cluster's namespace, and a name that two sites use becomes namespace~name.

A CSV is UTF-8 or UTF-16, of up to 128 MiB, separated by commas, semicolons, tabs, bars or what a "sep="
line names. Its header is in the first 50 lines, with a BMC address and one more of these columns.
Case, spaces and punctuation do not count, but a remark such as "IP (iDRAC)" does.

  bmc (BMC address, IPMI IP, iDRAC IP)   a bare address means IPMI, and https:// means Redfish
  protocol, bmc port, system id          complete the address; a system ID means Redfish
  name (hostname, host, node, server), mac (boot MAC, PXE MAC), serial (SN), service tag
  username, password, credentials        the last names the secret, by default NAME-bmc
  online, insecure                       true or false
  profile, state, boot mode, image, checksum, format, root device
  label:KEY, rack, role, site, row, zone, cluster, labels (as in "rack=r1 gpu=yes")

A column named address, URL or IP may be the host's own, so it counts only where the rows show that it
is a BMC's. Format columns as text: a rounded number is refused, but a lost leading zero cannot be seen.`,
		Example: `  metalsync convert install-config.yaml > hosts/cluster.yaml
  metalsync convert servers.csv --secrets secrets/ > hosts/servers.yaml`,
		Args: cobra.ExactArgs(1),
	}
	secrets := cmd.Flags().String("secrets", "", "write the BMC logins to this `directory`, which should be outside Git")
	_ = cmd.MarkFlagDirname("secrets")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := convertFile(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		if result.Secrets > 0 && *secrets != "" {
			if err := result.WriteSecrets(*secrets); err != nil {
				return err
			}
		}
		if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
			return err
		}
		log := cmd.ErrOrStderr()
		err = render.Problems(log, result.Warnings, styleOf(log))
		fmt.Fprintln(log, conversionSummary(result, *secrets))
		return err
	}
	return cmd
}

func conversionSummary(result *convert.Result, secretsDir string) string {
	summary := fmt.Sprintf("Converted %s (%s).", phrase.Plain.Count(result.Hosts, "host"), result.Format)
	logins := phrase.Plain.Count(result.Secrets, "login")
	switch {
	case result.Secrets > 0 && secretsDir == "":
		summary += fmt.Sprintf(" Left out %s; --secrets DIR writes them to files.", logins)
	case result.Secrets > 0:
		summary += fmt.Sprintf(" Wrote %s to %s.", logins, secretsDir)
	case secretsDir != "":
		summary += " The file has no login to write."
	}
	return summary
}

func convertFile(name string, input io.Reader) (*convert.Result, error) {
	if name == "-" {
		name = "(standard input)"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	// One byte more than the limit is enough for Read to refuse it.
	data, err := io.ReadAll(io.LimitReader(input, yamldoc.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return convert.Read(name, data)
}
