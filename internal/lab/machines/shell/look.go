//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/lab/machines"
)

// bootTime is ample for an emulated processor on a busy host.
const bootTime = 5 * time.Minute

// commands are this program's other names, by which the shell runs it to look at the machines.
var commands = map[string]func() error{
	"disks":  func() error { return each("m*/*.raw", printDisk) },
	"guests": func() error { return each("m*/console.log", printGuest) },
}

func each(pattern string, show func(file string) error) error {
	files, _ := filepath.Glob(pattern) // it fails only for a bad pattern
	if len(files) == 0 {
		return errors.New("there are no machines here: go to the lab's directory")
	}
	for _, file := range files {
		if err := show(file); err != nil {
			return err
		}
	}
	return nil
}

func printDisk(file string) error {
	contents, err := machines.Disk(file).Read()
	if err == nil {
		fmt.Printf("%s  %s\n", file, contents)
	}
	return err
}

// printGuest waits, since Ironic calls a node active before its machine has booted.
func printGuest(file string) error {
	name := filepath.Dir(file)
	for began := time.Now(); time.Since(began) < bootTime; time.Sleep(time.Second) {
		console, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		said, booting := lastGuest(machines.Lines(string(console)))
		if booting {
			continue
		}
		for _, line := range said {
			fmt.Printf("%s  %s\n", name, line)
		}
		return nil
	}
	return fmt.Errorf("%s has booted no guest: see %s", name, file)
}

// lastGuest picks from a machine's lines those of the guest that runs now. A guest says first
// which image it is, and last that it is ready.
func lastGuest(lines []string) (said []string, booting bool) {
	switch {
	case len(lines) == 0:
		return []string{"has never booted"}, false
	case lines[len(lines)-1] == "guest shut down":
		return lines[len(lines)-1:], false
	case lines[len(lines)-1] != "guest ready":
		return nil, true
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "guest image ") {
			said = nil
		}
		said = append(said, line)
	}
	return said, false
}
