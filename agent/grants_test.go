package agent

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

func TestNamedGrants(t *testing.T) {
	snapshot := &engine.Snapshot{
		Report: &drift.Report{Hosts: []drift.HostReport{
			{Name: "blue~twin"},
			{Name: "offered"},
			{Name: "red~twin"},
			{Name: "red~waits", Grant: &inventory.Grant{Token: "awaited"}},
			{Name: "well", Verdict: drift.InSync},
		}},
		Offers: map[string]inventory.Grant{"offered": {Token: "offer"}},
	}
	for names, want := range map[string]string{
		"offered waits":             "offer awaited",
		"waits red/waits red~waits": "awaited",
		"waits well":                "well waits for no grant: it is in-sync",
		"twin":                      `"twin" could be blue~twin or red~twin`,
		"ofered":                    `there is no host or node "ofered"; did you mean offered?`,
	} {
		grants, err := namedGrants(snapshot, strings.Fields(names))
		var got []string
		for _, grant := range grants {
			got = append(got, grant.Token)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %q, want %q", names, got, want)
		}
	}
}
