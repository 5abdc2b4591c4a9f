package redfish

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/drift"
)

func sessionBMC() *fakeBMC {
	b := newBMC()
	b.sessionsOnly = true
	return b
}

// slow makes each request take a second of the test's own clock.
func (b *fakeBMC) slow() {
	b.intercept = func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(time.Second)
		return false
	}
}

func readTogether(t *testing.T, r *Reader, target Target) []error {
	errs := make([]error, 10)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { _, errs[i] = r.Read(t.Context(), target) })
	}
	group.Wait()
	return errs
}

func TestSessionOnlyBMCIsLearntOnce(t *testing.T) {
	for _, protectsRoot := range []bool{false, true} {
		b := sessionBMC()
		b.protectsRoot = protectsRoot
		r := b.reader(t)
		for reads := 1; reads <= 3; reads++ {
			m := mustRead(t, r, target(allParts...))
			if m.Unread != nil || b.opened != reads || len(b.sessions) != 0 || b.refused != 1 {
				t.Errorf("read %d: %v, with %d sessions opened, %d left and %d refusals", reads, m.Unread, b.opened, len(b.sessions), b.refused)
			}
		}
	}
}

func TestBMCThatOffersBasicButTakesOnlySessionsIsReadAtOnce(t *testing.T) {
	b := sessionBMC()
	b.offersBasicAnyway = true
	r := b.reader(t)
	mustRead(t, r, target())
	mustRead(t, r, target())
	if b.refused != 1 || len(b.sessions) != 0 {
		t.Errorf("%d refusals, %d sessions left", b.refused, len(b.sessions))
	}
}

func TestLastLoginCostsOneRefusalAndReadsEveryKindOfBMC(t *testing.T) {
	for name, shape := range map[string]func(*fakeBMC){
		"both":          func(*fakeBMC) {},
		"sessions only": func(b *fakeBMC) { b.sessionsOnly = true },
		"false offer":   func(b *fakeBMC) { b.sessionsOnly, b.offersBasicAnyway = true, true },
		"basic only":    func(b *fakeBMC) { b.fail(sessionsLink, http.StatusMethodNotAllowed, "") },
	} {
		b, last := newBMC(), target()
		shape(b)
		last.LastLogin = true
		mustRead(t, b.reader(t), last)
		last.Password = "m4rker of old"
		if e := mustFail(t, b.reader(t), last, LoginRefused, "refused the credentials"); e.Logins != 1 || b.refused != 1 {
			t.Errorf("%s: counted %d refusals, and the BMC has seen %d", name, e.Logins, b.refused)
		}
	}
}

func TestWrongPasswordIsNamedThoughNoSessionIsFree(t *testing.T) {
	b, stale := newBMC(), target()
	b.fail(sessionsLink, http.StatusServiceUnavailable, "")
	stale.Password = "m4rker of old"
	if e := mustFail(t, b.reader(t), stale, LoginRefused, "refused the credentials"); e.Logins != 1 {
		t.Errorf("%d failed logins", e.Logins)
	}
}

func TestSessionIsClosedAfterEveryFailure(t *testing.T) {
	for name, spoil := range map[string]func(*fakeBMC){
		"no system":     func(b *fakeBMC) { delete(b.tree, systemOne) },
		"not JSON":      func(b *fakeBMC) { b.set(systemOne, "<html>") },
		"forbidden":     func(b *fakeBMC) { b.fail(systemOne, http.StatusForbidden, "") },
		"stray refusal": func(b *fakeBMC) { b.fail(nics, http.StatusUnauthorized, "") },
		"system hangs":  func(b *fakeBMC) { b.hang(systemOne) },
		"part hangs":    func(b *fakeBMC) { b.hang(nics) },
		"logout is busy": func(b *fakeBMC) {
			b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodDelete {
					b.intercept = nil
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				return r.Method == http.MethodDelete
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := sessionBMC()
			r := b.reader(t)
			mustRead(t, r, target())
			spoil(b)
			_, _ = r.Read(t.Context(), target(allParts...))
			if b.opened != 2 || len(b.sessions) != 0 {
				t.Errorf("%s: %d sessions opened, %d left", name, b.opened, len(b.sessions))
			}
		})
	}
}

func TestIncident17CancelledScansLeakNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := sessionBMC()
		b.maxSessions, b.sessions = 2, map[string]bool{"ironic": true}
		b.slow()
		r := b.reader(t)
		cancelled := 0
		for scan := range 100 {
			// The steps pass through every request of a read, the login and logout included.
			ctx, cancel := context.WithCancel(t.Context())
			timer := time.AfterFunc(time.Duration(scan)*110*time.Millisecond, cancel)
			_, err := r.Read(ctx, target(drift.PartNICs))
			timer.Stop()
			cancel()
			if errors.Is(err, context.Canceled) {
				cancelled++
			} else if err != nil {
				t.Fatalf("scan %d: %v", scan, err)
			}
			if len(b.sessions) != 1 || !b.sessions["ironic"] {
				t.Fatalf("scan %d left %v", scan, b.sessions)
			}
		}
		if cancelled < 20 || cancelled > 80 {
			t.Errorf("%d scans were cancelled", cancelled)
		}
	})
}

func TestFullSessionTableIsNoWrongPassword(t *testing.T) {
	b := sessionBMC()
	b.maxSessions = 0
	r := b.reader(t)
	_ = mustFail(t, r, target(), Unreachable, "no free session")
	if e := mustFail(t, r, target(), Unreachable, "no free session"); e.Logins != 0 {
		t.Errorf("%d failed logins", e.Logins)
	}
	b.maxSessions = 1
	mustRead(t, r, target())
}

func TestErrorAfterAByteOrderMarkIsUnderstood(t *testing.T) {
	b := sessionBMC()
	b.fail(sessionsLink, http.StatusBadRequest, "\ufeff"+`{"error": {"message": "The maximum number of sessions is reached."}}`)
	_ = mustFail(t, b.reader(t), target(), Unreachable, "no free session")
}

func TestIncident18EveryFailedLoginIsCounted(t *testing.T) {
	const firstCost = 2
	for _, sessionsOnly := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := newBMC()
			b.sessionsOnly = sessionsOnly
			b.slow()
			r, stale := b.reader(t), target(allParts...)
			stale.Password = "m4rker of old"
			counted := 0
			for _, err := range readTogether(t, r, stale) {
				e, ok := errors.AsType[*Error](err)
				if !ok || e.Kind != LoginRefused {
					t.Fatal(err)
				}
				counted += e.Logins
			}
			if b.refused != firstCost || counted != firstCost {
				t.Errorf("ten hosts of one BMC cost %d logins, and counted %d; want %d", b.refused, counted, firstCost)
			}
			for retry := 1; retry <= 2; retry++ {
				if e := mustFail(t, r, stale, LoginRefused, "refused the credentials"); e.Logins != 1 || b.refused != firstCost+retry {
					t.Errorf("retry %d counted %d, and the BMC has seen %d", retry, e.Logins, b.refused)
				}
			}
			mustRead(t, r, target())
		})
	}
}

func TestIncident18StrayRefusalPasses(t *testing.T) {
	for _, b := range []*fakeBMC{newBMC(), sessionBMC()} {
		r := b.reader(t)
		mustRead(t, r, target())
		b.fail(systemOne, http.StatusUnauthorized, "")
		if e := mustFail(t, r, target(), LoginRefused, ""); e.Logins > 1 {
			t.Errorf("%d failed logins", e.Logins)
		}
		b.intercept = nil
		mustRead(t, r, target())
	}
}

func TestRefusalHalfWayEndsTheRequests(t *testing.T) {
	b := newBMC()
	b.fail(nics, http.StatusUnauthorized, "")
	m := mustRead(t, b.reader(t), target(allParts...))
	if got := b.drain(); got[len(got)-1] != "GET "+nics || len(m.Unread) != len(allParts) {
		t.Errorf("sent %q, and left %v unread", got, m.Unread)
	}
}

func TestOnlyASessionIsEverDeleted(t *testing.T) {
	b := sessionBMC()
	b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.Header().Set("X-Auth-Token", "token")
			w.Header().Set("Location", sessionsLink+"/../../Storage/1")
			http.Error(w, `{"@odata.id": "`+systemOne+`"}`, http.StatusCreated)
		}
		return r.Method == http.MethodPost
	}
	_ = mustFail(t, b.reader(t), target(), Malformed, "no address for the session")
	if got := strings.Join(b.drain(), ", "); strings.Contains(got, "DELETE") {
		t.Error(got)
	}
}

func TestOneRequestAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := sessionBMC()
		b.maxSessions = 1
		b.slow()
		if err := errors.Join(readTogether(t, b.reader(t), target(allParts...))...); err != nil || b.peak != 1 {
			t.Errorf("%d requests at once, %v", b.peak, err)
		}
	})
}

func TestDeadBMCCostsOneTimeoutAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBMC()
		b.set("~/Systems/2", `{"Id": "2"}`)
		b.hang(systemOne)
		r, start := b.reader(t), time.Now()
		time.AfterFunc(time.Second, func() {
			if _, err := r.Read(t.Context(), target().at("https://127.0.0.2", "/redfish/v1/Systems/2")); err != nil || time.Since(start) != time.Second {
				t.Errorf("the other BMC gave %v after %s", err, time.Since(start))
			}
		})
		for _, err := range readTogether(t, r, target()) {
			if KindOf(err) != Unreachable || err.Error() != "no answer: timed out after 10s" {
				t.Error(err)
			}
		}
		if time.Since(start) != defaultTimeout {
			t.Errorf("took %s", time.Since(start))
		}
	})
}

func TestCollectionPastTheLimitIsUnread(t *testing.T) {
	b := newBMC()
	b.set(nics, `{"Members": [`+strings.Repeat(`{"@odata.id": "~/x"}, `, maxMembers)+`"~/y"]}`)
	m := mustRead(t, b.reader(t), target(drift.PartNICs))
	if !strings.Contains(m.Unread[drift.PartNICs], "over 1000 members") {
		t.Errorf("got %v", m.Unread)
	}
}

func TestBMCThatAnswersJustInTimeIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBMC()
		var links []string
		for i := range 100 {
			links = append(links, nics+"/"+strings.Repeat("x", i+1))
		}
		b.set(nics, listing(links...))
		b.slow()
		start := time.Now()
		m := mustRead(t, NewReader(Options{Allow: loopback(t), Base: b, Timeout: 1100 * time.Millisecond}), target(allParts...))
		if !strings.Contains(m.Unread[drift.PartDisks], "too slow") || time.Since(start) > 23*time.Second {
			t.Errorf("got %v after %s", m.Unread, time.Since(start))
		}
	})
}
