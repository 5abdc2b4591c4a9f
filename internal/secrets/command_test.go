//go:build unix

package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// script makes a command that notes its arguments, and returns a way to list its runs.
func script(t *testing.T, name, body string) (path string, runs func() []string) {
	t.Helper()
	path = write(t, t.TempDir(), name, "#!/bin/sh\necho \"$*\" >>\"$0.runs\"\n"+body)
	return path, func() []string {
		data, _ := os.ReadFile(path + ".runs")
		return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	}
}

const printLogin = `echo '{"username": "root", "password": "` + marker + `"}'`

func TestCommandRunsOnceAMinute(t *testing.T) {
	path, runs := script(t, "get", `[ "$2" = r1 ] || exit 44; `+printLogin)
	now := time.Now()
	s := newStore(t, Options{Command: []string{path, "$HOME;"}, Now: func() time.Time { return now }})
	v := s.View(nil, nil)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { _, _ = v.Credentials(t.Context(), "metal3", "r1") })
	}
	group.Wait()
	wantPassword(t, s.View(nil, nil), "metal3", "r1", marker)
	if got := fmt.Sprint(runs()); got != "[$HOME; metal3/r1 $HOME; r1]" {
		t.Errorf("ran %s", got)
	}
	now = now.Add(time.Minute)
	wantPassword(t, s.View(nil, nil), "metal3", "r1", marker)
	if len(runs()) != 4 {
		t.Errorf("ran %q", runs())
	}
}

func TestCommandComesAfterAgeAndBeforeTheInventory(t *testing.T) {
	identity, keyFile := newIdentity(t)
	path, _ := script(t, "get", `[ "$1" = r3 ] && exit 44; `+printLogin)
	repo := fstest.MapFS{"vault/r1.age": {Data: []byte(encrypt(t, identity, "{username: root, password: aged}"))}}
	v := newStore(t, Options{Command: []string{path}, AgeIdentityFile: keyFile, AgeDir: "./vault/"}).
		View(repo, []inventory.Secret{declare("", "r2", "declared"), declare("", "r3", "declared")})
	for name, want := range map[string]string{"r1": "aged", "r2": marker, "r3": "declared"} {
		wantPassword(t, v, "", name, want)
	}
}

func TestFailedCommandIsNotAMissingSecret(t *testing.T) {
	for want, body := range map[string]string{
		"exit status 2":        printLogin + "; echo " + marker + " >&2; exit 2",
		"expected one mapping": "true",
		"larger than 2 MiB":    "yes " + marker,
	} {
		path, _ := script(t, "get", body)
		v := newStore(t, Options{Command: []string{path}}).View(nil, []inventory.Secret{declare("", "r1", "stale")})
		if err := wantFailure(t, v, "", "r1", want); errors.Is(err, ErrNotFound) {
			t.Errorf("%v is ErrNotFound", err)
		}
	}
}

func TestHangingCommandIsRested(t *testing.T) {
	path, _ := script(t, "get", `[ "$1" = good ] || sleep 60; `+printLogin)
	now := time.Now()
	s := newStore(t, Options{Command: []string{path}, Now: func() time.Time { return now }})
	s.command.timeout = 20 * time.Millisecond
	for i := range commandsAtOnce {
		_ = wantFailure(t, s.View(nil, nil), "", fmt.Sprint("r", i), "timed out")
	}
	s.command.timeout = time.Minute
	_ = wantFailure(t, s.View(nil, nil), "", "good", "timed out")
	now = now.Add(time.Minute)
	wantPassword(t, s.View(nil, nil), "", "good", marker)
}

func TestOneCallerGivingUpSpoilsNothing(t *testing.T) {
	path, _ := script(t, "get", `[ -e "$0.go" ] || sleep 60; `+printLogin)
	v := newStore(t, Options{Command: []string{path}}).View(nil, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := v.Credentials(ctx, "", "r1"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	write(t, "", path+".go", "")
	wantPassword(t, v, "", "r1", marker)
}

func standIn(t *testing.T, name, body string) (runs func() []string) {
	t.Helper()
	path, runs := script(t, name, body)
	t.Setenv("PATH", strings.TrimSuffix(path, name)+":"+os.Getenv("PATH"))
	return runs
}

func TestSOPSExample(t *testing.T) {
	runs := standIn(t, "sops", `grep -q good "$4" || exit 128; echo '{"kind": "Secret", "stringData": {"username": "root", "password": "`+marker+`"}}'`)
	dir := t.TempDir()
	file := write(t, dir, "r1.yaml", "good")
	write(t, dir, "locked.yaml", "another key")
	v := newStore(t, Options{Command: []string{"../../examples/secrets/sops.sh", dir}}).View(nil, nil)
	wantPassword(t, v, "metal3", "r1", marker)
	if got := fmt.Sprint(runs()); got != "[--decrypt --output-type json "+file+"]" {
		t.Errorf("ran %s", got)
	}
	_ = wantFailure(t, v, "", "absent", "not found")
	_ = wantFailure(t, v, "", "locked", "exit status 128")
}

func TestVaultExample(t *testing.T) {
	runs := standIn(t, "vault", `case $5 in
		secret/lab/r1) echo 'a warning' >&2; `+printLogin+` ;;
		*/locked) echo 'Code: 403. Errors: * permission denied' >&2; exit 2 ;;
		*) echo "No value found at $5" >&2; exit 2 ;;
	esac`)
	v := newStore(t, Options{Command: []string{"../../examples/secrets/vault.sh", "secret/lab"}}).View(nil, nil)
	wantPassword(t, v, "metal3", "r1", marker)
	if got := runs(); len(got) != 2 || got[0] != "kv get -format=json -field=data secret/lab/metal3/r1" {
		t.Errorf("ran %q", got)
	}
	_ = wantFailure(t, v, "", "absent", "not found")
	_ = wantFailure(t, v, "", "locked", "exit status 1")
}
