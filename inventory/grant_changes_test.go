package inventory

import (
	"fmt"
	"strings"
	"testing"
)

func TestTwentyHostsFitOnAScreen(t *testing.T) {
	var grants []Grant
	for i := range 20 {
		disk := fmt.Sprintf("serial S3Z8NB0K1234%02d", i)
		grants = append(grants, Grant{
			Host: fmt.Sprintf("r1-%02d", i), Machine: fmt.Sprintf("serial 7EXMP%02d, UUID 4c4c4544-0000-1000-8000-0000000000%02d", i, i),
			Contents: "v1", Loses: "the root disk, " + disk, Effect: "the root disk", Disks: disk, Becomes: "v2", Token: fmt.Sprintf("g%025d", i),
		})
	}
	data, err := GroupedGrantDocument("wave", grants)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, strings.Count(string(data), "\n"), 33)
	if want := "      hosts:\n        r1-00: {serial: 7EXMP00, disk: S3Z8NB0K123400, token: g0000000000000000000000000}\n"; !strings.Contains(string(data), want) {
		t.Errorf("got:\n%s", data)
	}
	inv := load(t, files{"g.yaml": string(data)})
	wantEqual(t, len(inv.Grants), 20)
	wantEqual(t, inv.Grants[19], Grant{
		Host: "r1-19", Machine: "serial 7EXMP19", Contents: "v1", Loses: "the root disk", Becomes: "v2",
		Disks: "S3Z8NB0K123419", Token: grants[19].Token, File: "g.yaml", Line: 33,
	})

	if data, err = ShortGrantDocument("wave", grants); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, strings.Count(string(data), "\n"), 34)
	if want := `    - {<<: *c1, host: "r1-00", machine: "serial 7EXMP00", disk: "S3Z8NB0K123400", token: "g0000000000000000000000000"}`; !strings.Contains(string(data), want) {
		t.Errorf("got:\n%s", data)
	}
	for i, g := range load(t, files{"g.yaml": string(data)}).Grants {
		g.Line--
		wantEqual(t, g, inv.Grants[i])
	}
}

func TestGroupedGrantsAreReadBack(t *testing.T) {
	grants := []Grant{
		{Host: "0123", Machine: "serial 0189", Becomes: "x", Token: "12345678901234567890123456"},
		{Host: "a", Machine: "serial twin, UUID 1", Becomes: "y", Token: "1e234567890123456789012345"},
		{Host: "a", Machine: "serial twin, UUID 1", Becomes: "y", Token: "again"},
		{Host: "null", Machine: "serial twin, UUID 2", Becomes: "x", Token: "t"},
		{Host: "on", Machine: "serial Acme \"X\"\n#1: {y}", Becomes: "x", Token: "true"},
		{Host: "red~b", Machine: "BMC 127.0.0.1:623", Becomes: "x", Token: "u"},
	}
	data, err := GroupedGrantDocument("g", grants)
	if err != nil {
		t.Fatal(err)
	}
	read := load(t, files{"g.yaml": string(data)}).Grants
	for i := range read {
		read[i].File, read[i].Line = "", 0
	}
	wantEqual(t, read, grants)
	wantEqual(t, strings.Count(string(data), "becomes:"), 3)
	if _, err := GroupedGrantDocument("g", []Grant{{Token: "t"}}); err == nil {
		t.Error("a grant without a host was written")
	}
}

func TestAFaultyChangeGrantsNothing(t *testing.T) {
	for line, want := range map[string]string{
		"b: {serial: x}": `"b" needs a name and a token`,
		"b:":             `"b" needs a name and a token`,
		"b: {tokn: u}":   "tokn",
		"b: u":           "spec.changes",
		"a: {token: u}":  "twice",
	} {
		inv := load(t, files{"g.yaml": doc(APIVersion, "Grant", "g", "changes:", "- hosts:", "    a: {token: t}", "    "+line)})
		if got := fmt.Sprint(inv.Problems); inv.Grants != nil || !strings.Contains(got, "g.yaml:9: error") || !strings.Contains(got, want) {
			t.Errorf("%s gave %v and %s", line, inv.Grants, got)
		}
	}
}
