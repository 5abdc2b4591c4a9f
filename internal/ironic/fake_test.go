package ironic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const someUUID = "00000000-0000-4000-8000-000000000001"

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// fake answers the version document itself, and leaves the rest to a test.
type fake struct {
	*httptest.Server
	newest atomic.Int64
	mu     sync.Mutex
	seen   []*http.Request
}

func unstartedFake(t testing.TB, handle http.HandlerFunc) *fake {
	f := &fake{}
	f.newest.Store(82)
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := minorOf(r.Header.Get("X-OpenStack-Ironic-API-Version"))
		switch {
		case r.URL.Path == "/v1/":
			fmt.Fprint(w, versionDocument(f.newest.Load()))
		case int64(asked) > f.newest.Load():
			w.WriteHeader(http.StatusNotAcceptable)
		default:
			f.mu.Lock()
			f.seen = append(f.seen, r)
			f.mu.Unlock()
			handle(w, r)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func versionDocument(newest int64) string {
	return fmt.Sprintf(`{"version": {"min_version": "1.1", "version": "1.%d"}}`, newest)
}

func newFake(t testing.TB, handle http.HandlerFunc) *fake {
	f := unstartedFake(t, handle)
	f.Start()
	return f
}

func (f *fake) requests() []*http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.seen)
}

func (f *fake) client(t testing.TB) *Client { return connect(t, Options{URL: f.URL}) }

func connect(t testing.TB, o Options) *Client {
	t.Helper()
	c, err := New(o)
	must(t, err)
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t testing.TB, err error, want Kind) {
	t.Helper()
	if KindOf(err) != want {
		t.Errorf("kind %q (%v), want %q", KindOf(err), err, want)
	}
}

func faultBody(text string) string {
	inner, _ := json.Marshal(object{"faultcode": "Client", "faultstring": text})
	outer, _ := json.Marshal(object{"error_message": string(inner)})
	return string(outer)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func uuidOf(i int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", i) }

func record(i int, updatedAt any) object {
	return object{"uuid": uuidOf(i), "driver": "ipmi", "provision_state": "active", "extra": object{}, "updated_at": updatedAt}
}

// servePage pages through rows as Ironic does, with a link that leads nowhere.
func servePage(w http.ResponseWriter, r *http.Request, rows []object, maxLimit int) {
	if marker := r.FormValue("marker"); marker != "" {
		at := slices.IndexFunc(rows, func(row object) bool { return row["uuid"] == marker })
		if at < 0 {
			answer(404, faultBody("Node "+marker+" could not be found."))(w, r)
			return
		}
		rows = rows[at+1:]
	}
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	limit = min(limit, maxLimit)
	body := object{strings.TrimPrefix(r.URL.Path, "/v1/"): append([]object{}, rows[:min(limit, len(rows))]...)}
	if len(rows) >= limit {
		body["next"] = "http://next.invalid/"
	}
	_ = json.NewEncoder(w).Encode(body)
}
