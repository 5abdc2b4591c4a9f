package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

func init() { commands = append(commands, newValidate) }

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
		out := cmd.OutOrStdout()
		if output.json() {
			inv.Hosts, inv.Problems = append([]inventory.Host{}, inv.Hosts...), append([]inventory.Problem{}, inv.Problems...)
			err = writeJSON(out, inv)
		} else if err = render.Problems(out, inv.Problems, styleOf(out)); err == nil {
			_, err = fmt.Fprintln(out, summarise(inv))
		}
		if err == nil && inv.HasErrors() {
			return exitFailed
		}
		return err
	}
	return cmd
}

func summarise(inv *inventory.Inventory) string {
	count := map[inventory.Severity]int{}
	for _, problem := range inv.Problems {
		count[problem.Severity]++
	}
	return fmt.Sprintf("%s, %s, %s", plural(len(inv.Hosts), "host"), plural(count[inventory.Error], "error"), plural(count[inventory.Warning], "warning"))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// loadPaths reads paths of the local file system, and names their files as the user did.
func loadPaths(paths []string) (*inventory.Inventory, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	// From the root, a kustomization reaches bases that lie above the paths.
	inner, pairs := make([]string, len(paths)), make([][]string, len(paths))
	for i, path := range paths {
		real, err := filepath.Abs(path)
		if err == nil {
			real, err = filepath.EvalSymlinks(real)
		}
		if err != nil {
			return nil, err
		}
		inner[i] = filepath.Clean(strings.TrimPrefix(filepath.ToSlash(real), "/"))
		if clean := filepath.Clean(path); clean == "." {
			pairs[i] = []string{inner[i] + "/", ""}
		} else {
			pairs[i] = []string{inner[i], clean}
		}
	}
	inv, err := inventory.Load(os.DirFS("/"), inner...)
	if err != nil {
		return nil, err
	}
	// The longest first, or "hosts" would claim the start of "hosts-2".
	slices.SortStableFunc(pairs, func(a, b []string) int { return len(b[0]) - len(a[0]) })
	typed := slices.Concat(pairs...)
	asTyped := strings.NewReplacer(typed...)
	rename := func(file string) string {
		for i := 0; i < len(typed); i += 2 {
			if rest, ok := strings.CutPrefix(file, typed[i]); ok && (rest == "" || rest[0] == '/' || typed[i+1] == "") {
				return typed[i+1] + rest
			}
		}
		return "/" + file
	}
	for i := range inv.Hosts {
		inv.Hosts[i].File = rename(inv.Hosts[i].File)
	}
	for i := range inv.Problems {
		problem := &inv.Problems[i]
		problem.File, problem.Message = rename(problem.File), asTyped.Replace(problem.Message)
	}
	return inv, nil
}
