package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal returns what a command writes to a pseudo-terminal.
func onTerminal(t *testing.T, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	go func() {
		defer terminal.Close()
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(terminal)
		execute(t.Context(), root)
	}()
	// Linux ends the reading with an error once the other side has closed.
	shown, _ := io.ReadAll(screen)
	return string(shown)
}

func TestColourNeedsATerminalThatWantsIt(t *testing.T) {
	dir := t.TempDir()
	broken := writeFile(t, filepath.Join(dir, "a.yaml"), hostDocument("a", "ipmi://10.20.0.11", "onlin: true"))
	toFile := func(t *testing.T, args ...string) string {
		file, err := os.Create(filepath.Join(dir, "output"))
		must(t, err)
		defer file.Close()
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(file)
		execute(t.Context(), root)
		return readFile(t, file.Name())
	}
	for name, c := range map[string]struct {
		show                  func(*testing.T, ...string) string
		noColor, term, format string
		coloured              bool
	}{
		"terminal":      {onTerminal, "", "xterm", "text", true},
		"NO_COLOR":      {onTerminal, "1", "xterm", "text", false},
		"dumb terminal": {onTerminal, "", "dumb", "text", false},
		"JSON":          {onTerminal, "", "xterm", "json", false},
		"file":          {toFile, "", "xterm", "text", false},
	} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if shown := c.show(t, "validate", "-o", c.format, broken); !strings.Contains(shown, "onlin") || strings.Contains(shown, "\x1b[") != c.coloured {
			t.Errorf("%s: %q", name, shown)
		}
	}
}
