package secrets

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

func TestScrub(t *testing.T) {
	encode := func(s string) string { return base64.RawStdEncoding.EncodeToString([]byte(s)) }
	const odd = `p@ss w/ö"r'd\<`
	s := newStore(t, Options{})
	for _, password := range []string{odd, "on", "admin", "first-half", "half-second"} { // one rotation after another
		wantPassword(t, s.View(nil, []inventory.Secret{declare("", "r1", password)}), "", "r1", password)
	}
	v := s.View(nil, []inventory.Secret{
		{Name: "pull", Data: inventory.SecretData{"value": []byte(`{"auths": {"r": {"auth": "` + encode("robot:pull-token1234x") + `"}}}`)}},
		{Name: "user", Data: inventory.SecretData{"value": []byte("#cloud-config\npassword: x\n")}},
	})
	for _, name := range []string{"pull", "user"} {
		if _, _, err := v.Data(t.Context(), "", name, "value"); err != nil {
			t.Fatal(err)
		}
	}
	for _, form := range []string{
		odd, `p%40ss+w%2F%C3%B6%22r%27d%5C%3C`, `p%40ss%20w%2F%C3%B6%22r%27d%5C%3C`, `p@ss w/ö\"r'd\\\u003c`, `p@ss w/\u00f6\"r'd\\<`,
		`p@ss w/ö"r\'d\\<`, encode(odd), encode("root:" + odd), encode("root:on"), "admin", "first-half-second",
		"pull-token1234x", encode("robot:pull-token1234x"), `#cloud-config\npassword: x\n`,
	} {
		if got := s.Scrub("got '" + form + "' and " + form); got != "got '[redacted]' and [redacted]" {
			t.Errorf("%s: got %s", form, got)
		}
	}
	if got := s.Scrub("root%3Aadmin xfirst-halfx"); got != "root%3A[redacted] x[redacted]x" {
		t.Error(got)
	}
	const ordinary = "the administrator root turned the power on; ask a sysadmin"
	if got := s.Scrub(ordinary); got != ordinary {
		t.Error(got)
	}
}

func TestScrubKnowsSecretBIOSAttributesByName(t *testing.T) {
	s := newStore(t, Options{})
	for text, want := range map[string]string{
		`Attributes {'AdminPwd': 'a\'b', 'Turbo': 'On', 'SysPassword': "it's"} are not updated`: `Attributes {'AdminPwd': [redacted], 'Turbo': 'On', 'SysPassword': [redacted]} are not updated`,
		`{"Pwd":1234,"Cores":8}`:   `{"Pwd":[redacted],"Cores":8}`,
		`{'SetupPassword': 'cut s`: `{'SetupPassword': [redacted]`,
		`The value 'a b' for the property Attributes/SetupPassword is of a different format`: `The value [redacted] for the property Attributes/SetupPassword is of a different format`,
		`The value Maybe for the property Turbo is not in the list`:                          `The value Maybe for the property Turbo is not in the list`,
	} {
		if got := s.Scrub(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkScrubAmong100000(b *testing.B) {
	s := newScrubber()
	for i := range 100_000 {
		s.addLogin("root", fmt.Sprint("password/", i))
	}
	text := strings.Repeat("Redfish refused the password/4711 of this node. ", 21)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		s.Hide(text)
	}
}
