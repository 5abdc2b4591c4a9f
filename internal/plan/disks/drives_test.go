package disks

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestANewDrive(t *testing.T) {
	onRoot := Installed{Deployment: image, Root: "serial abc"}
	for name, c := range map[string]struct {
		state State
		want  Contents
	}{
		"in an erased machine": {after(fresh, wipe, erased, NewDrive{}), Contents{Kind: Unknown, Generation: 1}},
		"beside a system":      {after(onRoot, NewDrive{noon, []string{"DATA"}}), Contents{Kind: Deployed, Generation: 2, Deployment: image, Root: "serial abc"}},
		"in place of the root": {after(onRoot, NewDrive{noon, []string{"DATA", "ABC"}}), Contents{Kind: Unknown, Generation: 2, Origin: noon}},
	} {
		if diff := cmp.Diff(c.want, c.state.Contents()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
