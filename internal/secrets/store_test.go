package secrets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/metalsync/metalsync/inventory"
)

const marker = "m4rker-s3cret"

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

func writeLogin(t testing.TB, dir, name, password string) {
	t.Helper()
	write(t, dir, name+"/username", "root")
	write(t, dir, name+"/password", password)
}

func newStore(t testing.TB, o Options) *Store {
	t.Helper()
	s, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func declare(namespace, name, password string) inventory.Secret {
	return inventory.Secret{Namespace: namespace, Name: name, File: "hosts.yaml", Line: 7,
		Data: inventory.SecretData{"username": []byte("root"), "password": []byte(password)}}
}

func wantPassword(t testing.TB, v *View, namespace, name, want string) Credentials {
	t.Helper()
	got, err := v.Credentials(t.Context(), namespace, name)
	if err != nil || got.Username != "root" || got.Password.Reveal() != want {
		t.Fatalf("got %q, %q, %v; want root, %q", got.Username, got.Password.Reveal(), err, want)
	}
	return got
}

// wantFailure also checks that the error gives nothing away.
func wantFailure(t testing.TB, v *View, namespace, name, want string) error {
	t.Helper()
	_, err := v.Credentials(t.Context(), namespace, name)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), marker) {
		t.Fatalf("got %v; want an error with %q and no secret", err, want)
	}
	return err
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestDirectoryBeforeEnvironmentBeforeInventory(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, Options{Dir: dir, EnvPrefix: "MS"})
	view := func() *View { return s.View(nil, []inventory.Secret{declare("metal3", "r1-bmc", "declared")}) }
	wantPassword(t, view(), "metal3", "r1-bmc", "declared")
	for _, stem := range []string{"MS_R1_BMC_", "MS_METAL3__R1_BMC_"} {
		t.Setenv(stem+"USERNAME", "root")
		t.Setenv(stem+"PASSWORD", stem)
		wantPassword(t, view(), "metal3", "r1-bmc", stem)
	}
	for _, name := range []string{"r1-bmc", "metal3/r1-bmc"} {
		writeLogin(t, dir, name, name)
		wantPassword(t, view(), "metal3", "r1-bmc", name)
	}
	err := wantFailure(t, view(), "", "other", "no username or password in "+filepath.Join(dir, "other")+" or in $MS_OTHER_* or in the inventory")
	if !errors.Is(err, ErrNotFound) {
		t.Errorf("%v is not ErrNotFound", err)
	}
}

func TestHalfASecretIsNotCompletedFromElsewhere(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "r1/password", marker)
	v := newStore(t, Options{Dir: dir}).View(nil, []inventory.Secret{declare("", "r1", "other")})
	if err := wantFailure(t, v, "", "r1", "the key username is missing"); errors.Is(err, ErrNotFound) {
		t.Errorf("%v is ErrNotFound", err)
	}
}

func TestKubernetesMountRotatesWithANewView(t *testing.T) {
	dir := t.TempDir()
	writeLogin(t, dir, "r1/..first", "old")
	writeLogin(t, dir, "r1/..second", "new")
	link := func(target, name string) {
		if err := errors.Join(os.Symlink(target, dir+"/r1/tmp"), os.Rename(dir+"/r1/tmp", dir+"/r1/"+name)); err != nil {
			t.Fatal(err)
		}
	}
	link("..first", "..data")
	link("..data/username", "username")
	link("..data/password", "password")
	s := newStore(t, Options{Dir: dir})
	v := s.View(nil, nil)
	before := wantPassword(t, v, "", "r1", "old")
	_ = wantFailure(t, v, "", "r2", "not found")

	link("..second", "..data")
	writeLogin(t, dir, "r2", "added")
	wantPassword(t, v, "", "r1", "old")
	_ = wantFailure(t, v, "", "r2", "not found")
	wantPassword(t, s.View(nil, nil), "", "r2", "added")
	if after := wantPassword(t, s.View(nil, nil), "", "r1", "new"); after.Version == before.Version {
		t.Error("the version did not change")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `pä ss"#`
	for _, saved := range []string{want, want + "\n", want + "\r\n\r\n", "\ufeff" + want, want + " \r\n", inUTF16(want + "\r\n")} {
		dir := t.TempDir()
		writeLogin(t, dir, "r1", saved)
		wantPassword(t, newStore(t, Options{Dir: dir}).View(nil, nil), "", "r1", want)
		if got, err := File(dir + "/r1/password")(); got != want || err != nil {
			t.Errorf("File(%q) = %q, %v", saved, got, err)
		}
	}
	for want, saved := range map[string]string{
		"is empty": "\n", "more than one line": marker + "\nx", "not UTF-8": marker + "\xe4",
		"still encrypted": "ENC[AES256_GCM,data:" + marker + "]", "larger than 2 MiB": strings.Repeat("x", maxSize+1),
	} {
		dir := t.TempDir()
		writeLogin(t, dir, "r1", saved)
		_ = wantFailure(t, newStore(t, Options{Dir: dir}).View(nil, nil), "", "r1", want)
		if _, err := File(dir + "/r1/password")(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("File: got %v, want %q", err, want)
		}
	}
}

func TestFileRereads(t *testing.T) {
	dir := t.TempDir()
	token := File(dir + "/token")
	if _, err := token(); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, want := range []string{"one", "two"} {
		write(t, dir, "token", want)
		if got, err := token(); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestNamesReachNothingElse(t *testing.T) {
	top := t.TempDir()
	writeLogin(t, top, "outside", marker)
	writeLogin(t, top, "secrets/r1", marker)
	write(t, top, "secrets/value", marker)
	write(t, top, "secrets/forge-token", marker)
	t.Setenv("MS_R1_PASSWORD", marker)
	t.Setenv("R1_VALUE", marker)
	v := newStore(t, Options{Dir: top + "/secrets", EnvPrefix: "MS_"}).View(nil, []inventory.Secret{declare("", "r1", marker)})
	for _, ref := range []reference{
		{"", "../outside"}, {"..", "outside"}, {"", top + "/outside"}, {"", `..\outside`}, {"", "."}, {"", ""},
		{"", "-r1"}, {"", "r1\n"}, {"", "r1\x00"}, {"", "!" + marker}, {"", strings.Repeat("a", 254)},
	} {
		_ = wantFailure(t, v, ref.namespace, ref.name, "a secret's name")
	}
	for _, ref := range []reference{{"", "r1"}, {"", "forge-token"}, {"r1", "password"}, {"", "r1_password"}, {"", "value"}} {
		if got, _, err := v.Data(t.Context(), ref.namespace, ref.name, "userData", "value"); !errors.Is(err, ErrNotFound) {
			t.Errorf("%v gave %q, %v", ref, got.Reveal(), err)
		}
	}
	if got, _, err := v.Data(t.Context(), "", "r1", "../forge-token"); err == nil {
		t.Errorf("a key with a path gave %q", got.Reveal())
	}
}

func TestDataTakesTheFirstKeyAsStored(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "both/value", "second")
	write(t, dir, "both/userData", "#cloud-config\r\n")
	write(t, dir, "binary/value", "\x1f\x8b\x00\r\n")
	write(t, dir, "notepad/value", inUTF16("#cloud-config\r\n"))
	write(t, dir, "empty/userData", "")
	t.Setenv("MS_PULL_DOCKERCONFIGJSON", "{}")
	v := newStore(t, Options{Dir: dir, EnvPrefix: "MS"}).View(nil, nil)
	for name, want := range map[string]string{
		"both": "#cloud-config\r\n", "binary": "\x1f\x8b\x00\r\n", "notepad": "#cloud-config\n", "empty": "", "pull": "{}",
	} {
		got, version, err := v.Data(t.Context(), "", name, "userData", "value", ".dockerconfigjson")
		if got.Reveal() != want || len(version) != 8 || err != nil {
			t.Errorf("%s: got %q, %q, %v; want %q", name, got.Reveal(), version, err, want)
		}
	}
}

func TestDeclaredSecrets(t *testing.T) {
	sealed := func(name, how string) inventory.Secret {
		return inventory.Secret{Name: name, File: "sealed.yaml", Line: 3, Encryption: how}
	}
	dir := t.TempDir()
	writeLogin(t, dir, "mounted", "unsealed")
	v := newStore(t, Options{Dir: dir}).View(nil, []inventory.Secret{
		declare("a", "r1", "of-a"), declare("b", "r1", "of-b"), declare("", "bare", "of-none"), declare("a", "only", "of-a"),
		sealed("sops", "SOPS"), sealed("sealed", "SealedSecret"), sealed("mounted", "SOPS"),
	})
	wantPassword(t, v, "b", "r1", "of-b")
	wantPassword(t, v, "a", "bare", "of-none")
	wantPassword(t, v, "", "only", "of-a")
	wantPassword(t, v, "", "mounted", "unsealed")
	_ = wantFailure(t, v, "c", "only", "not found")
	_ = wantFailure(t, v, "", "r1", "different values")
	_ = wantFailure(t, v, "", "sops", "sealed.yaml:3 is encrypted (SOPS)")
	_ = wantFailure(t, v, "", "sealed", "is encrypted (SealedSecret)")
}

func TestBadOptions(t *testing.T) {
	dir := t.TempDir()
	for want, o := range map[string]Options{
		"environment prefix":    {EnvPrefix: "MS-"},
		"needs an age identity": {AgeDir: "secrets"},
		"inside the repository": {AgeDir: "../x", AgeIdentityFile: "key"},
		"not an age identity":   {AgeIdentityFile: write(t, dir, "key", marker)},
		"names no program":      {Command: []string{""}},
		"at least 16 bytes":     {VersionKeyFile: write(t, dir, "short", marker)},
		"not a regular file":    {VersionKeyFile: dir},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), marker) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValuesNeverPrint(t *testing.T) {
	c := Credentials{Username: "root", Password: newValue(marker)}
	var out bytes.Buffer
	for _, subject := range []any{c, &c, c.Password, struct{ hidden Credentials }{c}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, subject)
		}
		_ = json.NewEncoder(&out).Encode(subject)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "subject", subject)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "subject", subject)
	}
	if strings.Contains(out.String(), marker) || !strings.Contains(out.String(), `"Password":"[redacted]"`) {
		t.Error(out.String())
	}
}

func TestVersions(t *testing.T) {
	dir := t.TempDir()
	key := write(t, dir, "key", "0123456789abcdef\n")
	version := func(o Options, name, password string) string {
		return wantPassword(t, newStore(t, o).View(nil, []inventory.Secret{declare("", name, password)}), "", name, password).Version
	}
	// A change to these would send every password to Ironic again. They are from Python's hashlib.
	plain, keyed := version(Options{Site: "lab"}, "r1", "calvin"), version(Options{Site: "lab", VersionKeyFile: key}, "r1", "calvin")
	if plain != "7a841cf1" || keyed != "19a72493" {
		t.Errorf("got %s and %s", plain, keyed)
	}
	seen := map[string]bool{plain: true, keyed: true}
	for _, other := range []string{
		version(Options{Site: "other"}, "r1", "calvin"),
		version(Options{Site: "lab"}, "r2", "calvin"),
		version(Options{Site: "lab"}, "r1", "hobbes"),
		version(Options{Site: "lab", VersionKeyFile: key}, "r1", "hobbes"),
		version(Options{Site: "lab", VersionKeyFile: write(t, dir, "other", "fedcba9876543210")}, "r1", "calvin"),
	} {
		if seen[other] || !regexp.MustCompile(`^[0-9a-f]{8}$`).MatchString(other) {
			t.Errorf("%q is a repeat, or not 8 hex digits", other)
		}
		seen[other] = true
	}
}

func BenchmarkColdCredentials10000(b *testing.B) {
	dir := b.TempDir()
	for i := range 10_000 {
		writeLogin(b, dir, fmt.Sprint("host-", i), fmt.Sprint("password-", i))
	}
	for b.Loop() {
		v := newStore(b, Options{Dir: dir}).View(nil, nil)
		for i := range 10_000 {
			wantPassword(b, v, "", fmt.Sprint("host-", i), fmt.Sprint("password-", i))
		}
	}
}

func TestAVerbatimSecretMayLookLikeAPlaceholder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"odd", "edge/odder", "unfilled"} {
		writeLogin(t, dir, name, "${a}")
	}
	writeLogin(t, dir, "sealed", "$ANSIBLE_VAULT;1.1")
	const userData = "#cloud-config\nhostname: '{{ .Random }}'"
	write(t, dir, "odd/userData", userData)
	marked := declare("edge", "marked", "{{a}}")
	marked.Verbatim = true
	v := newStore(t, Options{Dir: dir, Verbatim: []string{"odd", "edge/odder", "sealed"}}).View(nil, []inventory.Secret{marked})
	wantPassword(t, v, "edge", "odd", "${a}")
	wantPassword(t, v, "edge", "odder", "${a}")
	wantPassword(t, v, "edge", "marked", "{{a}}")
	_ = wantFailure(t, v, "edge", "unfilled", "secrets.verbatim")
	_ = wantFailure(t, v, "edge", "sealed", "still encrypted")
	if value, _, err := v.Data(t.Context(), "", "odd", "userData"); err != nil || value.Reveal() != userData {
		t.Errorf("the user data was not given as it is: %v", err)
	}
}
