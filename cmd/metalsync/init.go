package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/config"
)

// firstSettings are the keys that a configuration must have.
type firstSettings struct {
	site, git, ironic string
	allow             []string
}

// standIns are the flags whose defaults cannot be right.
var standIns = []struct{ flag, key string }{{"git", "git.url"}, {"ironic", "ironic.url"}, {"allow", "bmc.allow"}}

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [-c FILE] [--git URL] [--ironic URL] [--allow NETWORK]",
		Short: "Write a commented first configuration, in observe mode",
		Long: `Writes a configuration that reports to Git and never writes to Ironic. A flag that is left out
gets a placeholder to edit. It never overwrites a file, and "-c -" prints instead.`,
		Example: `  metalsync init
  metalsync init --site lab --git https://git.example.com/infra/fleet.git \
    --ironic https://ironic.example.com:6385 --allow 10.20.0.0/16`,
		Args: cobra.NoArgs,
	}
	var s firstSettings
	flags := cmd.Flags()
	path := flags.StringP("config", "c", "metalsync.yaml", "the `file` to write")
	flags.StringVar(&s.site, "site", "lab", "the site's `name`, which also names its status branch")
	flags.StringVar(&s.git, "git", "fleet.git", "the inventory's repository: a `URL` or a local path")
	flags.StringVar(&s.ironic, "ironic", "http://127.0.0.1:6385", "Ironic's `URL`")
	flags.StringSliceVar(&s.allow, "allow", []string{"127.0.0.1"}, "the `networks` or names that BMC credentials may go to")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		text, err := s.configuration(*path)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if *path == "-" {
			_, err = out.Write(text)
			return err
		}
		if err := writeNewFile(*path, text); err != nil {
			return err
		}
		fmt.Fprintf(out, "Wrote %s, in observe mode.\n", *path)
		for _, setting := range standIns {
			if !flags.Changed(setting.flag) {
				fmt.Fprintf(out, "Edit %s, which is a stand-in.\n", setting.key)
			}
		}
		fmt.Fprintf(out, "Next: metalsync check -c %s\n", *path)
		return nil
	}
	return cmd
}

var (
	urlPassword = regexp.MustCompile(`^(?i:https?)://[^/]*@`)
	problemLine = regexp.MustCompile(`(?m)^.*?:\d+: `)
)

// configuration returns the text of the file at path, once it is known to load.
func (s firstSettings) configuration(path string) ([]byte, error) {
	if urlPassword.MatchString(s.git) || urlPassword.MatchString(s.ironic) {
		return nil, errors.New("leave the login out of the URL, and then set git.tokenFile or ironic.passwordFile in the file")
	}
	// A typed path starts at the working directory, and one in the file at the file's.
	if filepath.Dir(path) != "." && s.git != "" && !strings.Contains(s.git, ":") {
		var err error
		if s.git, err = filepath.Abs(s.git); err != nil {
			return nil, err
		}
	}
	text := config.Template(s.site, s.git, s.ironic, s.allow)
	if _, err := config.Parse(path, text); err != nil {
		// The lines are those of a file that nobody will see.
		return nil, errors.New(problemLine.ReplaceAllString(err.Error(), ""))
	}
	return text, nil
}

func writeNewFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; name another file with -c", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
