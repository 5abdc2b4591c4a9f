package grantfile

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

const host = "# Rack one.\napiVersion: metalsync/v1\nkind: Host\nmetadata: {name: a}\nspec: {bmc: {address: 'redfish://127.0.0.1', credentialsName: bmc}}\n"

// document takes tokens whose first letter is their host, and whose last is their change.
func document(t *testing.T, form func(string, []inventory.Grant) ([]byte, error), tokens ...string) string {
	var grants []inventory.Grant
	for _, token := range tokens {
		grants = append(grants, inventory.Grant{Host: token[:1], Becomes: token[len(token)-1:], Token: token})
	}
	data, err := form("old", grants)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// add grants "a-new", with each token that says "spent" reported so. It returns the files and tokens after that.
func add(t *testing.T, before map[string]string, hosts ...drift.HostReport) (Edit, fstest.MapFS, string) {
	t.Helper()
	files := fstest.MapFS{}
	for name, text := range before {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	load := func() *inventory.Inventory {
		inv, err := inventory.Load(files, "hosts")
		if err != nil || inv.HasErrors() {
			t.Fatal(err, inv)
		}
		return inv
	}
	inv, report := load(), &drift.Report{Hosts: hosts}
	for _, g := range inv.Grants {
		if strings.Contains(g.Token, "spent") {
			report.StaleGrants = append(report.StaleGrants, drift.StaleGrant{Host: g.Host, File: g.File, Line: g.Line, Status: "spent"})
		}
	}
	edit, err := Add(Source{files, "hosts", inv}, []inventory.Grant{{Host: "a", Token: "a-new"}}, report)
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range edit.Files {
		if files[name] = (&fstest.MapFile{Data: data}); data == nil {
			delete(files, name)
		}
	}
	var tokens []string
	for _, g := range load().Grants {
		tokens = append(tokens, g.Token)
	}
	slices.Sort(tokens)
	return edit, files, strings.Join(tokens, " ")
}

func TestSpentGrantsGoWithTheNext(t *testing.T) {
	for _, form := range []func(string, []inventory.Grant) ([]byte, error){inventory.GrantDocument, inventory.GroupedGrantDocument} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			saved := func(text string) string { return strings.ReplaceAll(text, "\n", lineEnd) }
			edit, files, tokens := add(t, map[string]string{
				"hosts/a.yaml":     saved(host + document(t, form, "a-spent-1")),
				"hosts/whole.yaml": saved(document(t, form, "b-spent-1", "c-spent-1")),
				"hosts/part.yaml":  saved(document(t, form, "d-spent-1", "e-lives-2", "f-spent-2", "g-spent-3")),
			})
			if tokens != "a-new e-lives-2" || edit.Cleared != 6 || len(edit.Kept) > 0 || files["hosts/whole.yaml"] != nil || !strings.HasPrefix(edit.Path, "hosts/grants/") {
				t.Fatalf("left %q, by %+v", tokens, edit)
			}
			for name, want := range map[string]string{"hosts/a.yaml": host, "hosts/part.yaml": document(t, form, "e-lives-2")} {
				if got := string(files[name].Data); got != saved(want) {
					t.Errorf("%s is now:\n%s", name, got)
				}
			}
		}
	}
}

func TestHostsThatShareAChangeByAMergeKeyGoOneByOne(t *testing.T) {
	short := func(tokens ...string) string { return document(t, inventory.ShortGrantDocument, tokens...) }
	edit, files, tokens := add(t, map[string]string{
		"hosts/a.yaml":    host + short("a-spent-1", "b-spent-1"),
		"hosts/part.yaml": short("c-spent-1", "d-lives-1", "e-spent-2", "f-lives-1"),
	})
	if tokens != "a-new d-lives-1 f-lives-1" || len(edit.Kept) > 0 || string(files["hosts/a.yaml"].Data) != host {
		t.Fatalf("left %q, by %+v", tokens, edit)
	}
	if got := string(files["hosts/part.yaml"].Data); got != short("d-lives-1", "f-lives-1") {
		t.Errorf("the file is now:\n%s", got)
	}
	_, _, tokens = add(t, map[string]string{"hosts/kustomization.yaml": "resources: [a.yaml]\n", "hosts/a.yaml": host + short("b-lives-1", "c-lives-1")})
	if tokens != "a-new b-lives-1 c-lives-1" {
		t.Errorf("under a kustomization there are %q", tokens)
	}
}

func TestAGrantStaysWhileItsOperationLasts(t *testing.T) {
	_, _, tokens := add(t, map[string]string{"hosts/a.yaml": host + document(t, inventory.GroupedGrantDocument, "b-spent-1", "c-spent-1")},
		drift.HostReport{Name: "b", Verdict: drift.Working}, drift.HostReport{Name: "c", Verdict: drift.InSync})
	if tokens != "a-new b-spent-1" {
		t.Errorf("left %q", tokens)
	}
}

func TestGrantsThatShareALineAreKeptAndNamed(t *testing.T) {
	edit, _, tokens := add(t, map[string]string{
		"hosts/a.yaml": host,
		"hosts/g.yaml": "apiVersion: metalsync/v1\nkind: Grant\nspec: {hosts: [{host: b, token: spent}, {host: c, token: lives}]}\n",
	})
	if tokens != "a-new lives spent" || len(edit.Kept) != 1 || !strings.HasPrefix(edit.Kept[0], "hosts/g.yaml: ") {
		t.Errorf("left %q, by %+v", tokens, edit)
	}
}

func TestAKustomizationReadsTheNewGrantAndKeepsItsFiles(t *testing.T) {
	edit, _, tokens := add(t, map[string]string{
		"hosts/kustomization.yaml": "resources: [a.yaml, g.yaml]\n",
		"hosts/a.yaml":             strings.TrimSpace(host),
		"hosts/g.yaml":             document(t, inventory.GroupedGrantDocument, "a-spent-1"),
	})
	if tokens != "a-new" || edit.Path != "hosts/a.yaml" {
		t.Errorf("left %q, by %+v", tokens, edit)
	}
}
