// Command dist builds a release from the current directory: an archive for each platform, the
// packaged chart, and their checksums. One source tree and Go version always give the same bytes.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	version := flag.String("version", "", "a semantic version, such as 1.2.3")
	out := flag.String("out", "dist", "the directory to write to")
	flag.Parse()
	if err := release(strings.TrimPrefix(*version, "v"), *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// Helm needs a semantic version, and an image tag cannot hold its "+" part.
var semanticVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func release(version, out string, platforms []string) error {
	if !semanticVersion.MatchString(version) {
		return fmt.Errorf("the version %q is not like 1.2.3 or 1.2.3-rc.1", version)
	}
	chart, err := packChart(os.DirFS("charts/metalsync"), version)
	if err != nil {
		return fmt.Errorf("package the chart: %w", err)
	}
	archives := map[string][]byte{"metalsync-" + version + ".tgz": chart}
	for _, platform := range platforms {
		name := "metalsync_" + version + "_" + strings.ReplaceAll(platform, "/", "_")
		if archives[name+".tar.gz"], err = packProgram(name, version, platform); err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
	}
	return write(out, archives)
}

func write(out string, archives map[string][]byte) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		if err := os.WriteFile(filepath.Join(out, name), archives[name], 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archives[name]), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
