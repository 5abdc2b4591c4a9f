package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

func TestTheWorkedExampleRuns(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("the example's commands need git")
	}
	page, _, _ := strings.Cut(readFile(t, "../../docs/getting-started.md"), "\n## The lab\n")
	s := newSite(t, sim.IronicOptions{})
	m, images := s.machine(sim.MachineSpec{Name: "web-1", Password: "change-me"}), s.fleet.Images()
	const origin = "http://images.example.com/"
	page = strings.NewReplacer(
		"http://127.0.0.1:6385", s.ironic.URL(), "10.20.0.0/16", "127.0.0.1", "echo root", "echo admin",
		"redfish-virtualmedia://10.20.0.11/redfish/v1/Systems/1", m.Address(), "52:54:00:00:01:01", m.State().MACs[0],
		origin+"v1.qcow2.sha256", images.Checksum("v1.qcow2"), origin+"v1.qcow2", images.URL("v1.qcow2"),
		origin+"v2.qcow2.sha256", images.Checksum("v2.qcow2"), origin+"v2.qcow2", images.URL("v2.qcow2"),
		origin+"ipa.iso", images.DeployISO(),
	).Replace(page)

	t.Chdir(t.TempDir())
	var last result
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		first, rest, _ := strings.Cut(block[2], "\n")
		switch file := strings.TrimPrefix(first, "# "); block[1] {
		case "yaml":
			writeFile(t, file, rest)
		case "diff":
			replaceLines(t, file, rest)
		case "text":
			last.prints(strings.Split(block[2], "\n")...)
		case "sh":
			for line := range strings.Lines(block[2]) {
				last = runLine(t, line)
			}
		default:
			t.Fatalf("a block of the kind %s", block[1])
		}
		if m.State().Running == images.URL("v1.qcow2") {
			m.Change(func(state *sim.State) { state.Data = "the database" })
		}
	}
	last.prints("Move web-1 to v2", "undeploy (destructive)")
	if state := m.State(); state.Running != images.URL("v2.qcow2") || state.Data != "the database" {
		t.Errorf("the machine runs %q, and its data disk holds %q", state.Running, state.Data)
	}
}

// replaceLines applies pairs of a "-" line and a "+" line.
func replaceLines(t *testing.T, file, diff string) {
	text := readFile(t, file)
	for _, pair := range regexp.MustCompile(`(?m)^-(.*)\n\+(.*)$`).FindAllStringSubmatch(diff, -1) {
		if !strings.Contains(text, pair[1]) {
			t.Fatalf("%s lacks %q", file, pair[1])
		}
		text = strings.Replace(text, pair[1], pair[2], 1)
	}
	writeFile(t, file, text)
}

// runLine runs one line of a shell, which must succeed unless its comment says "exits 2".
func runLine(t *testing.T, line string) result {
	command, comment, _ := strings.Cut(line, " # ")
	if args, ours := strings.CutPrefix(command, "metalsync "); ours {
		done := run(t, strings.Fields(args)...)
		t.Log(line, done.stdout)
		if strings.HasPrefix(comment, "exits 2") {
			return done.exits(2)
		}
		return done.exits(0)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", command)
	shell.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=ops@example.com", "GIT_AUTHOR_NAME=ops", "GIT_COMMITTER_NAME=ops",
	}
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return result{t: t, stdout: string(out)}
}

func TestTheManualListsEveryCommand(t *testing.T) {
	_, table, _ := strings.Cut(readFile(t, "../../docs/concepts.md"), "\n## Commands\n")
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?) \\|").FindAllStringSubmatch(table, -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			listed[strings.Trim(name, "`")] = true
		}
	}
	for _, cmd := range commands() {
		if !listed[cmd.Name()] {
			t.Errorf("the manual lacks the command %s", cmd.Name())
		}
		delete(listed, cmd.Name())
	}
	if len(listed) > 0 {
		t.Errorf("the manual has commands that do not exist: %v", listed)
	}
}
