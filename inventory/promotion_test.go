package inventory

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestAPromotionIsReadAsItWasWritten(t *testing.T) {
	want := Promotion{Change: "reboot a: \"b\"\n#c", Rollout: "0123456789012345", AsOf: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	document, err := PromotionDocument(want)
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct{ old, new, problem string }{
		"as written":      {},
		"a short digest":  {"0123456789012345\"\n", "0123\"\n", "p.yaml:8: error: "},
		"no time":         {"  asOf:", "  #asOf:", "needs a rollout and an asOf"},
		"a wrong time":    {"2030-01-02T03:04:05Z", "soon", "p.yaml:11: error: "},
		"a later version": {"metalsync/v1", "metalsync/v2", "upgrade metalsync"},
	} {
		inv, err := Load(fstest.MapFS{"p.yaml": {Data: []byte(strings.Replace(string(document), tc.old, tc.new, 1))}})
		switch {
		case err != nil:
			t.Fatal(err)
		case tc.problem == "":
			wantEqual(t, inv.Problems, []Problem{})
			wantEqual(t, inv.Promotions, []Promotion{want})
		case len(inv.Promotions) > 0 || len(inv.Problems) != 1 || !strings.Contains(inv.Problems[0].String(), tc.problem):
			t.Errorf("%s: %v, %v", name, inv.Promotions, inv.Problems)
		}
	}
	if _, err := PromotionDocument(Promotion{Rollout: "../x", AsOf: want.AsOf}); err == nil {
		t.Error("a promotion without a digest was written")
	}
}
