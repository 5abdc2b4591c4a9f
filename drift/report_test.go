package drift

import "testing"

func TestNamedHidesNoEntry(t *testing.T) {
	r := Report{Hosts: []HostReport{{Name: "a"}, {Name: "b", Verdict: Blocked}, {Name: "b", Verdict: Orphan}, {Name: "c"}}}
	if b := r.Named("b"); len(b) != 2 || b[0] != r.Host("b") || b[1].Verdict != Orphan || len(r.Named("c")) != 1 || r.Named("bb") != nil {
		t.Errorf("b is %+v", b)
	}
}
