package action

import "testing"

func TestEveryRowSaysHowItIsSentAndFollowed(t *testing.T) {
	for name, row := range table {
		provisions := row.Request == Provision
		switch {
		case row.Request == Unknown:
			t.Errorf("%s has no request", name)
		case (row.Verb != "") != (provisions || row.Request == Power):
			t.Errorf("%s has the verb %q", name, row.Verb)
		case (row.Rule == "") != (row.Request == PatchNode || row.Request.Hook()):
			t.Errorf("%s has the rule %q", name, row.Rule)
		case (len(row.Ends) > 0 && len(row.Through) > 0) != provisions:
			t.Errorf("%s passes %v and ends in %v", name, row.Through, row.Ends)
		}
	}
}
