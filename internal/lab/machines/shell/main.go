//go:build linux

// Shell brings up the lab of virtual machines, and opens a shell in it. Leaving the shell removes
// the lab. docs/getting-started.md says what to do there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/metalsync/metalsync/internal/lab/machines"
)

func main() {
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	os.Exit(code)
}

func run() (int, error) {
	if command, found := commands[filepath.Base(os.Args[0])]; found {
		return 0, command()
	}
	binary := flag.String("metalsync", "bin/metalsync", "the `program` that the shell knows as metalsync")
	count := flag.Int("machines", 1, "how many machines to make")
	flag.Parse()
	if _, err := os.Stat(*binary); err != nil {
		return 0, fmt.Errorf("%w: run make build", err)
	}
	if flag.NArg() > 0 || *count < 1 || *count > 200 {
		return 0, errors.New("give only flags, and from 1 to 200 machines")
	}
	if !machines.Isolated() {
		if err := machines.BuildImages(); err != nil {
			return 0, err
		}
		return machines.Isolate()
	}
	return 0, open(*binary, *count)
}

func open(binary string, count int) (err error) {
	// An interrupt is meant for whatever runs in the shell.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := os.MkdirTemp("", "metalsync-lab-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Println("Starting Ironic...")
	lab, err := machines.Start(dir, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Close()) }()
	site, err := furnish(lab, dir, binary, count)
	if err != nil {
		return err
	}

	fmt.Printf("The lab is up in %s. \"The lab\" in docs/getting-started.md says what to type, and exit removes it.\n", dir)
	shell := exec.CommandContext(ctx, "bash", "--norc")
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	shell.Env = append(os.Environ(), "PATH="+site.Path("bin")+":"+os.Getenv("PATH"), `PS1=lab \W # `, "NO_PROXY=*", "no_proxy=*", "GIT_PAGER=cat")
	// The shell's exit code is only that of its last command.
	if err := shell.Run(); shell.ProcessState == nil {
		return err
	}
	return nil
}
