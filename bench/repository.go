//go:build e2e

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	mainRef   = "refs/heads/main"
	statusRef = "refs/heads/metalsync/lab"
)

// repository is the path of a bare repository, which is worked on with the real git.
type repository string

func newRepository(parent string) repository {
	r := repository(filepath.Join(parent, "fleet.git"))
	check(os.Mkdir(string(r), 0o700))
	r.git("init", "--bare", "--initial-branch=main")
	return r
}

func (r repository) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"--git-dir", string(r)}, args...)...)
	cmd.Env = gitEnvironment()
	return cmd
}

func gitEnvironment() []string {
	return append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com",
		"GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com")
}

func (r repository) git(args ...string) string { return output(r.command(args...)) }

// tip returns a ref's commit, or "". It starts no process, so it misses a ref that has been packed.
func (r repository) tip(ref string) string {
	commit, _ := os.ReadFile(filepath.Join(string(r), ref))
	return string(bytes.TrimSpace(commit))
}

// commit points a ref at a commit that changes some files of another ref, and returns it. No text removes a file.
func (r repository) commit(ref, parent string, files map[string]string) string {
	var script bytes.Buffer
	fmt.Fprintf(&script, "commit %s\nmark :1\ncommitter bench <bench@example.com> %d +0000\ndata <<END\nChange the fleet\nEND\n", ref, time.Now().Unix())
	if parent != "" {
		fmt.Fprintf(&script, "from %s^0\n", parent)
	}
	for name, text := range files {
		if text == "" {
			fmt.Fprintf(&script, "D %s\n", name)
		} else {
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", name, len(text), text)
		}
	}
	script.WriteString("\nget-mark :1\n")
	cmd := r.command("fast-import", "--quiet", "--force")
	cmd.Stdin = &script
	return output(cmd)
}
