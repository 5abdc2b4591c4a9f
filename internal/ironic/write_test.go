package ironic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/metalsync/metalsync/internal/nodespec"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestFailedWritesAreClassifiedAndSentOnce(t *testing.T) {
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    Kind
	}{
		"no workers":   {answer(503, faultBody("Requested action cannot be performed due to lack of free conductor workers.")), Busy},
		"action limit": {answer(500, faultBody("Unable to process request at this time. The concurrent action limit for unprovisioning has been reached.")), Busy},
		"rate limit":   {answer(429, ""), Busy},
		"policy":       {answer(403, faultBody("baremetal:node:delete is disallowed by policy")), Denied},
		"proxy's 404":  {answer(404, "<html>"), Refused},
		"Ironic's 404": {answer(404, faultBody("Node x could not be found.")), ""},
		"database":     {answer(500, faultBody("database is locked")), Unsure},
		"proxy's 503":  {answer(503, "<html>"), Unsure},
		"proxy's 504":  {answer(504, ""), Unsure},
		"login page":   {answer(200, "<html>"), Unsure},
		"hangs up":     {hangUp, Unsure},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, test.handler)
			wantKind(t, f.client(t).Delete(t.Context(), someUUID), test.want)
			if sent := len(f.requests()); sent != 1 {
				t.Errorf("sent %d times", sent)
			}
		})
	}
}

// silentIronic gives its version, and answers nothing else.
type silentIronic struct{ unanswered int }

func (s *silentIronic) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/v1/" {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(versionDocument(82)))}, nil
	}
	s.unanswered++
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestWriteThatTimesOutIsUnsureAndSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := &silentIronic{}
		err := connect(t, Options{URL: "http://127.0.0.1", Base: silent}).Delete(t.Context(), someUUID)
		wantKind(t, err, Unsure)
		if silent.unanswered != 1 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("sent %d times: %v", silent.unanswered, err)
		}
	})
}

func TestWritesThatNeverLeft(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusNoContent)
	})
	c := f.client(t)
	must(t, c.Delete(t.Context(), someUUID))
	for _, name := range []string{"", "a#b", "detail", someUUID + "/maintenance"} {
		wantKind(t, c.Delete(t.Context(), name), Refused)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	err := c.Delete(cancelled, someUUID)
	wantKind(t, err, Unreachable)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v is not a cancellation", err)
	}
	f.Close()
	wantKind(t, c.Delete(t.Context(), someUUID), Unreachable)
	if sent := len(f.requests()); sent != 1 {
		t.Errorf("%d requests arrived", sent)
	}
}

func TestCreateWithAHalfAnswerIsUnsure(t *testing.T) {
	_, err := newFake(t, answer(201, `{"uuid": `)).client(t).Create(t.Context(), nil)
	wantKind(t, err, Unsure)
}

func TestRedirectToAnotherServerIsNotFollowed(t *testing.T) {
	other := newFake(t, answer(204, ""))
	f := newFake(t, http.RedirectHandler(other.URL+"/v1/x", http.StatusTemporaryRedirect).ServeHTTP)
	wantKind(t, f.client(t).Delete(t.Context(), someUUID), Unreachable)
	if len(other.requests()) > 0 {
		t.Error("the other server was reached")
	}
}

func TestCheckBMCTriesOnce(t *testing.T) {
	for want, handler := range map[Kind]http.HandlerFunc{Refused: answer(500, faultBody("HTTP GET returned code 401")), Unreachable: hangUp} {
		f := newFake(t, handler)
		wantKind(t, f.client(t).CheckBMC(t.Context(), someUUID), want)
		if sent := len(f.requests()); sent != 1 {
			t.Errorf("%s: sent %d times", want, sent)
		}
	}
}

func TestRequestBodies(t *testing.T) {
	bodies := make(chan string, 1)
	c := newFake(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		w.WriteHeader(http.StatusAccepted)
	}).client(t)
	check := func(want string) {
		t.Helper()
		if got := <-bodies; got != want {
			t.Errorf("sent %s\nwant %s", got, want)
		}
	}
	steps := []Step{{Interface: "bios", Step: "reset"}}
	must(t, c.Provision(t.Context(), someUUID, Provision{Verb: "service", Steps: steps, DisableRamdisk: true}))
	check(`{"disable_ramdisk":true,"service_steps":[{"args":{},"interface":"bios","step":"reset"}],"target":"service"}`)
	must(t, c.Power(t.Context(), someUUID, "soft rebooting"))
	check(`{"target":"soft rebooting","timeout":180}`)
	wantKind(t, c.Provision(t.Context(), someUUID, Provision{Verb: "provide", Steps: steps}), Refused)

	_, _ = c.Patch(t.Context(), someUUID, []nodespec.Change{{Path: "/extra/n", Value: int64(1<<53 + 1)}, {Path: "/automated_clean"}, {Path: "/name"}})
	check(`[{"op":"add","path":"/extra/n","value":9007199254740993},{"op":"add","path":"/automated_clean","value":null},{"op":"remove","path":"/name"}]`)
	wantKind(t, c.SetRAID(t.Context(), someUUID, map[string]any{"not JSON": hangUp}), Refused)

	own := map[string]any{"a": 1}
	_, _ = c.Create(t.Context(), []nodespec.Change{{Path: "/extra", Value: own}, {Path: "/extra/b~1c", Value: false}, {Path: "/name"}})
	check(`{"extra":{"a":1,"b/c":false}}`)
	if len(own) != 1 {
		t.Error("the caller's map was changed")
	}
}

func TestMessages(t *testing.T) {
	for _, test := range []struct{ sent, fault, want string }{
		{`hun'ter\2`, `Invalid value "hun'ter\\2" for x`, `Invalid value "******" for x`},
		{"ab", "ab is a bad label", "****** is a bad label"},
		{"ab", "got ab ab,ab ab", "got ****** ******,****** ******"},
		{"hunter2", `Reason: no 'x' in {'a': {'b': 'sto}red'}}, sorry`, `Reason: no 'x' in {...}, sorry`},
		{"hunter2", `no "ipmi_password": "stored" or token=stored`, `no "ipmi_password": ****** or token=******`},
		{"hunter2", "GET http://u:stored@h/i?sig=stored failed", "GET http://******@h/i?****** failed"},
		{"hunter2", "one\n\ttwo\x1b <Conn at 0x7f12> (Request-ID: req-" + someUUID + ")\nTraceback (most recent call last): x", "one two <Conn>"},
		{"hunter2", strings.Repeat("é", 9000), strings.Repeat("é", maxMessage/2) + "..."},
	} {
		c := newFake(t, answer(400, faultBody(test.fault))).client(t)
		_, err := c.Patch(t.Context(), someUUID, []nodespec.Change{{Path: "/driver_info/redfish_password", Value: test.sent}})
		if err == nil || err.Error() != test.want {
			t.Errorf("got  %v\nwant %s", err, test.want)
		}
	}
}
