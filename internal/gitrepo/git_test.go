//go:build e2e

package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func gitCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Operator", "-c", "user.email=operator@example.com"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	return cmd
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := gitCommand(dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestGitAndWeShareARepository(t *testing.T) {
	bare, work, ctx := bareDir(t), filepath.Join(t.TempDir(), "work"), t.Context()
	r, hosts := open(t, Options{URL: bare}), fleet(200)
	hosts["hosts.d/x"], hosts["hosts-old"], hosts["hosts0"] = "1", "2", ""
	packed := advance(t, r, mainRef, "", hosts)
	loose := advance(t, r, mainRef, packed, files{"hosts0": "3"})
	status := advance(t, r, statusRef, "", files{"report": "1"})
	check(t, InitWorkTree(work, bare, "main"))
	for _, dir := range []string{bare, work} {
		if out := runGit(t, dir, "fsck", "--strict", "--full"); out != "" {
			t.Errorf("git fsck: %s", out)
		}
	}
	if out := runGit(t, work, "status", "--short", "--branch"); out != "## main...origin/main" {
		t.Errorf("git status: %s", out)
	}

	hosts["hosts0"] = "4"
	writeFile(t, filepath.Join(work, "hosts0"), "4")
	runGit(t, work, "commit", "-am", "Edit")
	runGit(t, work, "tag", "-am", "Annotated", "v1", loose)
	runGit(t, work, "push", "--follow-tags")
	runGit(t, bare, "gc")
	edited := runGit(t, work, "rev-parse", "HEAD")
	wantRefs(t, r, map[string]string{mainRef: edited, statusRef: status, "refs/tags/v1": loose})

	check(t, r.Push(ctx, "refs/tags/v1", loose, ""))
	status = advance(t, r, statusRef, status, files{"report": "2"})
	check(t, r.Push(ctx, statusRef, status, ""))
	if out := runGit(t, bare, "show-ref", "-d"); out != edited+" "+mainRef {
		t.Errorf("git show-ref: %s", out)
	}

	others := t.TempDir()
	runGit(t, others, "clone", "--depth=1", "file://"+bare, "shallow")
	runGit(t, others, "clone", "--shared", bare, "borrowing")
	runGit(t, work, "worktree", "add", filepath.Join(others, "linked"))
	for _, dir := range []string{bare, work, others + "/shallow", others + "/borrowing", others + "/linked"} {
		reader := open(t, Options{URL: dir})
		check(t, reader.Fetch(ctx, edited))
		wantFiles(t, reader, edited, hosts)
	}
}

func TestLinkCommittedByGit(t *testing.T) {
	work := t.TempDir()
	runGit(t, work, "init")
	check(t, os.Mkdir(filepath.Join(work, "hosts"), 0o700))
	writeFile(t, filepath.Join(work, "shared.yaml"), "shared")
	check(t, os.Symlink("../shared.yaml", filepath.Join(work, "hosts", "a.yaml")))
	runGit(t, work, "add", ".")
	runGit(t, work, "commit", "-m", "Link")
	r, tip := open(t, Options{URL: work}), runGit(t, work, "rev-parse", "HEAD")
	check(t, r.FetchTip(t.Context(), tip))
	if content, err := treeOf(t, r, tip).ReadFile("hosts/a.yaml"); string(content) != "shared" {
		t.Errorf("read %q, %v", content, err)
	}
}

func TestCommitSignedBySSHKeygen(t *testing.T) {
	work := t.TempDir()
	runGit(t, work, "init")
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		key := filepath.Join(t.TempDir(), "key")
		check(t, exec.Command("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", key).Run())
		signers, err := LoadSigners("", key+".pub")
		check(t, err)
		r := open(t, Options{URL: work})
		runGit(t, work, "-c", "gpg.format=ssh", "commit", "--allow-empty", "-S"+key, "-m", "Subject", "-m", "gpgsig in the body\n more")
		signed := runGit(t, work, "rev-parse", "HEAD")
		check(t, r.Fetch(t.Context(), signed))
		check(t, r.Verify(signed, signers))
	}
}

func TestLineMergeAgreesWithGit(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var ancestor []string
	for i := range 20 {
		ancestor = append(ancestor, fmt.Sprintln("line", i))
	}
	edited := func() string {
		lines := slices.Clone(ancestor)
		for range 2 {
			at := random.IntN(len(lines) - 1)
			added := []string{fmt.Sprintln("new", random.Int())}[:random.IntN(2)]
			lines = slices.Replace(lines, at, at+random.IntN(3), added...)
		}
		return strings.Join(lines, "")
	}
	outcomes := map[bool]int{}
	for range 200 {
		texts := []string{edited(), strings.Join(ancestor, ""), edited()}
		for i, text := range texts {
			writeFile(t, filepath.Join(dir, fmt.Sprint(i)), text)
		}
		want, conflict := gitCommand(dir, "merge-file", "-p", "0", "1", "2").Output()
		got, ok := mergeLines(texts[1], texts[0], texts[2])
		outcomes[ok]++
		if ok != (conflict == nil) || ok && got != string(want) {
			t.Fatalf("merged %v: %q\ngit: %q", ok, got, want)
		}
	}
	if outcomes[true] < 20 || outcomes[false] < 20 {
		t.Errorf("too few of one outcome: %v", outcomes)
	}
}

func TestGitAcceptsOurSignature(t *testing.T) {
	bare, dir := bareDir(t), t.TempDir()
	private, public := sshKeyPair(t)
	r := open(t, Options{URL: bare, Author: Author{Email: "agent@example.com", SigningKeyFile: writeFile(t, filepath.Join(dir, "key"), private)}})
	made := advance(t, r, mainRef, "", files{"report": "1"})
	allowed := "gpg.ssh.allowedSignersFile=" + writeFile(t, filepath.Join(dir, "allowed"), "agent@example.com "+public)
	if out := runGit(t, bare, "-c", allowed, "log", "--format=%G? %GS %ce", made); out != "G agent@example.com agent@example.com" {
		t.Errorf("git log: %s", out)
	}
	runGit(t, bare, "fsck", "--strict")
}
