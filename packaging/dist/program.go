package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	program     = "metalsync"
	mainPackage = "./cmd/metalsync"
)

// platform is what a binary runs on, in Go's words.
type platform struct{ system, processor string }

func parsePlatform(text string) (platform, error) {
	system, processor, _ := strings.Cut(text, "/")
	if system == "" || processor == "" {
		return platform{}, errors.New("expected a platform such as linux/amd64")
	}
	return platform{system, processor}, nil
}

// runGo runs the go command for the platform, and returns its standard output.
func (p platform) runGo(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.system, "GOARCH="+p.processor, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

// packProgram makes the archive of one platform, with its files below the directory dir.
func packProgram(dir, version, platformName string) ([]byte, error) {
	target, err := parsePlatform(platformName)
	if err != nil {
		return nil, err
	}
	binary, err := compile(version, target)
	if err != nil {
		return nil, err
	}
	libraries, err := linkedLibraries(target)
	if err != nil {
		return nil, err
	}
	licences, err := collectLicences(libraries)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{program: binary, "THIRD_PARTY_LICENSES": licences}
	sources := map[string]string{"LICENSE": "LICENSE", "schemas/config.json": "schemas/config.json"}
	if target.system == "linux" {
		sources["systemd/metalsync.service"] = "packaging/systemd/metalsync.service"
	}
	for name, source := range sources {
		if files[name], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	return archive(dir, files)
}

func compile(version string, target platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "metalsync-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, program)
	linkerFlags := "-s -w -buildid= -X main.version=" + version
	if _, err := target.runGo("build", "-trimpath", "-buildvcs=false", "-ldflags", linkerFlags, "-o", binary, mainPackage); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}
