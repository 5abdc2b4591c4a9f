package garbage

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestGarbageFillsWhatTheFleetLeaves(t *testing.T) {
	aim := Aim{bytes: 300, least: 20, most: 100}
	for live, want := range map[int64]int64{0: 300, 200: 300, 250: 390, 2000: 3540} {
		if got := aim.limit(live, 60); got != want {
			t.Errorf("with %d in use the limit is %d, want %d", live, got, want)
		}
	}
	done := Loosen()
	loose := aim.limit(200, 60)
	if done(); loose != 540 || aim.limit(200, 60) != 300 {
		t.Errorf("the limit is %d when loosened, and then %d", loose, aim.limit(200, 60))
	}
}

func TestTheLimitFollowsAHeapThatOutgrowsTheAim(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	synctest.Test(t, func(t *testing.T) {
		before, fleet := debug.SetMemoryLimit(-1), make([]byte, 64<<20)
		runtime.GC()
		restore := Aim{bytes: 32 << 20, least: 20, most: 100}.Follow()
		time.Sleep(time.Second)
		if limit := debug.SetMemoryLimit(-1); limit == before || limit < int64(len(fleet))*120/100 {
			t.Errorf("the limit is %d with %d in use", limit, len(fleet))
		}
		if restore(); debug.SetMemoryLimit(-1) != before {
			t.Error("the limit is not restored")
		}
		runtime.KeepAlive(fleet)
	})
}
