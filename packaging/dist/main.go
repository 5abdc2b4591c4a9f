// Command dist builds a release from the current directory: an archive for each platform, the
// packaged chart, and their checksums. One source tree and Go version always give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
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

func packProgram(name, version, platform string) ([]byte, error) {
	binary, err := compile(version, platform)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{program: binary}
	extras := []string{"LICENSE", "schemas/config.json"}
	if strings.HasPrefix(platform, "linux/") {
		extras = append(extras, "packaging/systemd/metalsync.service")
	}
	for _, path := range extras {
		if files[strings.TrimPrefix(path, "packaging/")], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return archive(name, files)
}

func compile(version, platform string) ([]byte, error) {
	system, processor, ok := strings.Cut(platform, "/")
	if !ok {
		return nil, errors.New("expected a platform such as linux/amd64")
	}
	dir, err := os.MkdirTemp("", "metalsync-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, program)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -buildid= -X main.version="+version, "-o", binary, "./cmd/metalsync")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor, "GOAMD64=v1", "GOARM64=v8.0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

var chartVersions = regexp.MustCompile(`(?m)^(version|appVersion):.*$`)

// packChart does what "helm package" does, without Helm and without the time of day.
func packChart(chart fs.FS, version string) ([]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(chart, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files[path], err = fs.ReadFile(chart, path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(chartVersions.FindAll(files["Chart.yaml"], -1)) != 2 {
		return nil, errors.New("expected a version and an appVersion in Chart.yaml")
	}
	files["Chart.yaml"] = chartVersions.ReplaceAll(files["Chart.yaml"], []byte(`$1: "`+version+`"`))
	return archive("metalsync", files)
}
