package secrets

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/metalsync/metalsync/inventory"
)

const login = "username: root\npassword: " + marker + "\n"

func newIdentity(t *testing.T) (*age.X25519Identity, string) {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return identity, write(t, t.TempDir(), "key.txt", "\ufeff# created: today\r\n"+identity.String()+" \r\n")
}

func encrypt(t *testing.T, to *age.X25519Identity, text string) string {
	t.Helper()
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, to.Recipient())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot encrypt")
	}
	return sealed.String()
}

func armoured(sealed string) string {
	var text strings.Builder
	w := armor.NewWriter(&text)
	_, _ = io.WriteString(w, sealed)
	_ = w.Close()
	return text.String()
}

func TestAgeFiles(t *testing.T) {
	identity, keyFile := newIdentity(t)
	stranger, _ := newIdentity(t)
	sealed := encrypt(t, identity, login)
	repo := fstest.MapFS{}
	for name, data := range map[string]string{
		"binary": sealed, "metal3/armoured": armoured(sealed), "windows": inUTF16(strings.ReplaceAll(armoured(sealed), "\n", "\r\n")),
		"stranger": encrypt(t, stranger, login), "clear": marker + "\n", "cut": sealed[:len(sealed)-3], "bare": encrypt(t, identity, marker),
	} {
		repo["secrets/"+name+".age"] = &fstest.MapFile{Data: []byte(data)}
	}
	v := newStore(t, Options{AgeIdentityFile: keyFile}).View(repo, []inventory.Secret{declare("", "stranger", "stale"), declare("", "binary", "stale")})
	for _, name := range []string{"binary", "armoured", "windows"} {
		wantPassword(t, v, "metal3", name, marker)
	}
	for name, want := range map[string]string{
		"stranger": "not encrypted to the agent's", "clear": "not an age file", "cut": "damaged", "bare": "expected one mapping", "absent": "secrets/absent.age",
	} {
		_ = wantFailure(t, v, "", name, want)
	}
	for _, name := range []string{"binary", "bare"} {
		if got, _, err := v.Data(t.Context(), "", name, "userData", "value"); err == nil {
			t.Errorf("%s passed for user data: %q", name, got.Reveal())
		}
	}
}

var documents = map[string]string{
	"password: 0123":                  "0123",
	"password: 1e5 # rotated in June": "1e5",
	`password: "!a #b"`:               "!a #b",
	"\ufeffpassword: on\r\n":          "on",
	inUTF16("password: pä"):           "pä",
	"{\n\t\"password\": \"a\\/b\"\n}": "a/b",
	`{"password": 1234}`:              "1234",

	"kind: Secret\ndata: {password: YWJj}":                              "abc",
	"kind: Secret\ndata: {password: YWJj}\nstringData: {password: def}": "def",
}

func TestDocuments(t *testing.T) {
	for text, want := range documents {
		if got, err := parseDocument([]byte(text), []string{"password"}); string(got["password"]) != want {
			t.Errorf("%q: got %q, %v; want %q", text, got["password"], err, want)
		}
	}
	for _, text := range []string{
		"", "password:", "password: !@", "password: !x @", "password: &x @", "password: *@", "password: x #@", "password: #@",
		"password: [@]", "password: “@”", "password: @\npassword: x", `{"password": @}x`, "password: @\n---\npassword: x",
		"kind: Secret\ndata: {password: @}", "password: @\nsops: {mac: x}", "kind: SealedSecret",
	} {
		text = strings.ReplaceAll(text, "@", marker)
		if got, err := parseDocument([]byte(text), []string{"password"}); err == nil || strings.Contains(err.Error(), marker) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(login)
	for text := range documents {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found, err := parseDocument([]byte(text), []string{"password"})
		if err != nil && strings.Contains(err.Error(), marker) || len(found) > 1 {
			t.Errorf("got %q, %v", found, err)
		}
	})
}
