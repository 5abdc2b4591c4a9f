package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/agent"
)

// configFlag is -c.
type configFlag struct{ path string }

func addConfigFlag(cmd *cobra.Command) *configFlag {
	f := &configFlag{}
	cmd.Flags().StringVarP(&f.path, "config", "c", "", "the agent's configuration `file`")
	// This fails only for a flag that does not exist.
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json")
	return f
}

var errNoConfig = errors.New("name the configuration with -c FILE; \"metalsync init\" writes one")

// withAgent opens the configured site for the length of a call.
func (f *configFlag) withAgent(options agent.Options, use func(*agent.Agent) error) error {
	if f.path == "" {
		return errNoConfig
	}
	options.Version = buildVersion()
	a, err := agent.Open(f.path, options)
	if err != nil {
		return err
	}
	// A cache that cannot be written only costs the next run a download.
	defer a.Close()
	return use(a)
}

// withStatus is withAgent for a command that reads only Git.
func (f *configFlag) withStatus(use func(*agent.Status) error) error {
	if f.path == "" {
		return errNoConfig
	}
	status, err := agent.OpenStatus(f.path)
	if err != nil {
		return err
	}
	defer status.Close()
	return use(status)
}

func addDirFlag(cmd *cobra.Command) *string {
	dir := cmd.Flags().String("dir", "", "read the inventory from this local `directory` instead of Git")
	_ = cmd.MarkFlagDirname("dir")
	return dir
}

// outputFlag is -o.
type outputFlag struct {
	format  string
	allowed []string
}

func addOutputFlag(cmd *cobra.Command, more ...string) *outputFlag {
	return addFormatFlag(cmd, append([]string{"text", "json"}, more...)...)
}

// addFormatFlag takes the first format for the default.
func addFormatFlag(cmd *cobra.Command, formats ...string) *outputFlag {
	f := &outputFlag{format: formats[0], allowed: formats}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *outputFlag) String() string { return f.format }
func (f *outputFlag) Type() string   { return "format" }

func (f *outputFlag) Set(format string) error {
	if !slices.Contains(f.allowed, format) {
		return fmt.Errorf("it is one of %s", strings.Join(f.allowed, ", "))
	}
	f.format = format
	return nil
}

func (f *outputFlag) json() bool { return f.format == "json" }

func addPartsFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("parts", false, "read every machine's parts afresh, and list them in JSON")
}
