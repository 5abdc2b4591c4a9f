package agent

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
)

// Check and Import as a whole are tested through their commands, in cmd/metalsync.

func TestSharedNeedIsTriedOnceAndReportedOnce(t *testing.T) {
	var n needs[int]
	for host := range 200 {
		n.add(host%40, fmt.Sprint("h", host))
	}
	var tries atomic.Int32
	unmet := n.unmet(func(thing int) error {
		if tries.Add(1); thing == 1 || thing == 39 {
			return errors.New("absent")
		}
		return nil
	})
	if want := []string{"h1, h41, h81 and 2 more: absent", "h39, h79, h119 and 2 more: absent"}; !slices.Equal(unmet, want) || tries.Load() != 40 {
		t.Errorf("%d tries gave %q", tries.Load(), unmet)
	}
}
