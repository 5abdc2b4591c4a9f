package redfish

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/drift"
)

func errorBody(id, message string) string {
	return fmt.Sprintf(`{"error": {"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo.", "@Message.ExtendedInfo": [{"MessageId": %q, "Message": %q}]}}`, id, message)
}

func TestARefusedPartKeepsItsWordsAndItsCause(t *testing.T) {
	const media = "/redfish/v1/Media"
	for _, c := range []struct {
		path       string
		status     int
		body, says string
		want       drift.Refusal
	}{
		{media, 403, errorBody("Acme.1.0.OemLicenseMissing", ""), "Acme.1.0.OemLicenseMissing", drift.RefusalLicence},
		{media, 400, errorBody("Base.1.22.LicenseRequired", "Buy Gold."), "Buy Gold.", drift.RefusalLicence},
		{media, 401, `{"Messages": [{"MessageID": "iLO.0.10.LicenseKeyRequired"}]}`, "LicenseKeyRequired", drift.RefusalLicence},
		{media, 200, errorBody("Base.1.8.InsufficientPrivilege", "This needs a licence."), "needs a licence", drift.RefusalLicence},
		{media, 403, errorBody("Base.1.8.InsufficientPrivilege", "Not you."), "Not you.", drift.RefusalPrivilege},
		{media, 403, `<html>No</html>`, "403 Forbidden", drift.RefusalPrivilege},
		{media, 503, errorBody("Base.1.11.ServiceDisabled", "Off."), "Off.", drift.RefusalNotOffered},
		{media, 501, "", "501", drift.RefusalNotOffered},
		{media, 400, errorBody("Base.1.8.ResourceInStandby", "Asleep."), "Asleep.", drift.RefusalPoweredOff},
		{media, 503, "warming up", "warming up", drift.RefusalBusy},
		{media, 500, `{"error": {"@Message.ExtendedInfo": {"Message": "Oops.", "Resolution": "Reset me."}}}`, "Oops. Reset me.", drift.RefusalFault},
		{media + "/CD", 404, "", "404", drift.RefusalMissingMember},
		{media, 400, "", "400", ""},
	} {
		b := newBMC()
		b.fail(c.path, c.status, c.body)
		m := mustRead(t, b.reader(t), target(allParts...))
		if len(m.Unread) != 1 || !strings.Contains(m.Unread[drift.PartMedia], c.says) || m.Refusals[drift.PartMedia] != c.want {
			t.Errorf("%d %s: got %q, %q", c.status, c.body, m.Unread, m.Refusals)
		}
	}
}

func TestOnlyALoginThatWasJudgedIsCounted(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		kind    Kind
		want    drift.Refusal
		counted bool
	}{
		{403, errorBody("Base.1.8.PasswordChangeRequired", "Its words."), LoginRefused, drift.RefusalPasswordChange, false},
		{401, errorBody("Base.1.8.PasswordChangeRequired", "Its words."), LoginRefused, drift.RefusalPasswordChange, false},
		{403, errorBody("Acme.1.0.LicenseMissing", "Its words."), Malformed, drift.RefusalLicence, false},
		{401, errorBody("Base.1.8.SessionLimitExceeded", "Its words."), Unreachable, drift.RefusalSessionLimit, false},
		{503, errorBody("Base.1.8.ServiceTemporarilyUnavailable", "Its words."), Unreachable, drift.RefusalBusy, false},
		{403, errorBody("Base.1.8.InsufficientPrivilege", "Its words."), LoginRefused, drift.RefusalPrivilege, true},
		{401, errorBody("Base.1.8.InsufficientPrivilege", "Its words."), LoginRefused, "", true},
		{401, errorBody("Base.1.16.AuthenticationTokenRequired", "Its words."), LoginRefused, drift.RefusalSecondFactor, true},
		{400, errorBody("Acme.1.0.No", "Its words. The maximum of failed attempts is reached."), LoginRefused, drift.RefusalLocked, true},
		{401, errorBody("Acme.1.0.No", "Its words. The account is locked; you sent "+password), LoginRefused, drift.RefusalLocked, true},
		{401, errorBody("Acme.1.0.No", "Its words. Wrong password, or too many sessions."), LoginRefused, "", true},
	} {
		for _, bySession := range []bool{false, true} {
			b, once := newBMC(), target()
			if once.LastLogin = bySession; !bySession && c.status == http.StatusBadRequest {
				continue
			}
			b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != rootPath {
					http.Error(w, c.body, c.status)
				}
				return r.URL.Path != rootPath
			}
			e := mustFail(t, b.reader(t), once, c.kind, "")
			if e.Refusal != c.want || (e.Logins > 0) != c.counted || !strings.Contains(e.Message+e.Said, "Its words.") || strings.Contains(e.Said, "m4rker") {
				t.Errorf("%d %s, by session %t: got %+v", c.status, c.body, bySession, *e)
			}
		}
	}
}

func TestAStumbleIsRepeatedWithinBounds(t *testing.T) {
	for name, c := range map[string]struct {
		parts              []drift.Part
		failures, requests int
		retryAfter         string
		reads              bool
		waited             time.Duration
	}{
		"a sweep, once":       {nil, 1, 2, "", true, time.Second},
		"a sweep, for good":   {nil, 9, 2, "", false, time.Second},
		"a full read":         {[]drift.Part{drift.PartSecureBoot}, 3, 5, "", true, 7 * time.Second},
		"a full one for good": {[]drift.Part{drift.PartSecureBoot}, 9, 4, "", false, 7 * time.Second},
		"as the BMC asks":     {nil, 1, 2, "5", true, 5 * time.Second},
		"but not for long":    {nil, 1, 1, "300", false, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, began := newBMC(), time.Now()
			b.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
				if c.failures--; c.failures >= 0 {
					w.Header().Set("Retry-After", c.retryAfter)
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				return c.failures >= 0
			}
			_, err := NewReader(Options{Allow: loopback(t), Base: b, Pause: time.Second}).Read(t.Context(), target(c.parts...))
			if got := b.drain(); (err == nil) != c.reads || len(got) != c.requests || time.Since(began) != c.waited {
				t.Errorf("%s: %v after %q and %s", name, err, got, time.Since(began))
			}
		})
	}
}

func TestABMCThatSpoilsAUsedConnectionGetsNewOnes(t *testing.T) {
	b, used, spoilt := newBMC(), map[string]bool{}, 0
	b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		if used[r.RemoteAddr] {
			spoilt++
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = conn.Write([]byte("left over\r\n\r\n"))
			return conn.Close() == nil
		}
		used[r.RemoteAddr] = !r.Close
		return false
	}
	s := serveTLS(t, b, "127.0.0.1:0")
	r := NewReader(Options{Allow: loopback(t), TLS: s.trust})
	for range 2 {
		if m := mustRead(t, r, target(allParts...).at(s.url, systemOne)); m.Unread != nil {
			t.Fatal(m.Unread)
		}
	}
	b.drain()
	if spoilt != 1 {
		t.Errorf("%d requests came second on their connection", spoilt)
	}
}
