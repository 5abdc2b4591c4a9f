package forge

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// testClient counts its writes, and has a clock that only the test moves.
type testClient struct {
	*Client
	writes, seconds atomic.Int64
}

func connect(t *testing.T, o Options) *testClient {
	t.Helper()
	c := &testClient{}
	o.Now = c.now
	o.Observe = func(method string, _ int) {
		if method != http.MethodGet {
			c.writes.Add(1)
		}
	}
	c.Client = must(New(o))(t)
	c.gate.writeGap = min(c.gate.writeGap, time.Nanosecond)
	return c
}

func (c *testClient) now() time.Time { return time.Unix(c.seconds.Load(), 0) }

// wrote checks the number of writes since it was last called.
func (c *testClient) wrote(t *testing.T, want int64) {
	t.Helper()
	if got := c.writes.Swap(0); got != want {
		t.Errorf("%d writes, want %d", got, want)
	}
}

func fixed(text string) func() (string, error) {
	return func() (string, error) { return text, nil }
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func bodies(comments []forgetest.Comment) []string {
	return convertAll(comments, func(c forgetest.Comment) string { return c.Body })
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("gave up waiting for " + what)
		}
	}
}
