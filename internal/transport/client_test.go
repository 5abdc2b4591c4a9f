package transport

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/internal/transport/transporttest"
)

var credentialHeaders = []string{"Authorization", "Cookie", "X-Auth-Token", "Private-Token"}

// send returns the status and the body, as in "200 text".
func send(ctx context.Context, o Options, method, address string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return "", err
	}
	for _, name := range credentialHeaders {
		req.Header.Set(name, "secret")
	}
	resp, err := NewClient(o).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body), err
}

func TestOriginsAndRedirects(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", strings.Count(fmt.Sprint(r.Header), "secret"))
	}
	other, strays := transporttest.Serve(t, echo)
	home, _ := transporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/kept":
			http.Redirect(w, r, "/", http.StatusPermanentRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		default:
			echo(w, r)
		}
	})
	for _, retries := range []int{0, 2} {
		for _, c := range []struct {
			origins               []string
			method, address, want string
			err                   error
		}{
			{[]string{home + "/v1"}, "GET", home + "/moved", "200 GET 4", nil},
			{[]string{home}, "PUT", home + "/kept", "200 PUT 4", nil},
			{[]string{home}, "PUT", home + "/moved", "", ErrRedirect},
			{[]string{home}, "GET", home + "/loop", "", ErrRedirect},
			{[]string{home}, "GET", home + "/away", "", ErrOrigin},
			{[]string{home}, "POST", other, "", ErrOrigin},
			{[]string{}, "GET", other, "", ErrOrigin},
			{[]string{"::"}, "GET", other, "", ErrOrigin},
			{[]string{home, other}, "GET", home + "/away?key=secret", "200 GET 0", nil},
			{nil, "GET", home + "/away?key=secret", "200 GET 0", nil},
		} {
			strays.Store(0)
			got, err := send(t.Context(), Options{Origins: c.origins, Retries: retries}, c.method, c.address)
			if got != c.want || !errors.Is(err, c.err) || c.err != nil && strays.Load() > 0 {
				t.Errorf("%+v: got %q, %v, and %d requests elsewhere", c, got, err, strays.Load())
			}
		}
	}
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(status int, retryAfter string) roundTrip {
	return func(*http.Request) (*http.Response, error) {
		if status == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(strings.NewReader("why"))}, nil
	}
}

func TestOnlyReadsAreRepeated(t *testing.T) {
	for _, c := range []struct {
		method        string
		status, tries int
	}{
		{"GET", 503, 3}, {"GET", 429, 3}, {"GET", 0, 3}, {"HEAD", 500, 3}, {"GET", 200, 1}, {"GET", 401, 1}, {"GET", 501, 1},
		{"POST", 503, 1}, {"PUT", 0, 1}, {"PATCH", 429, 1}, {"DELETE", 502, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			got, err := send(t.Context(), Options{Base: answering(c.status, ""), Retries: 2, Observe: func(method string, status int) {
				if method == c.method && status == c.status {
					tries++
				}
			}}, c.method, "http://127.0.0.1")
			if tries != c.tries || c.status != 0 && got != fmt.Sprint(c.status, " why") || c.status == 0 && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%+v: got %q, %v after %d tries", c, got, err, tries)
			}
		})
	}
}

func TestRetryAfterIsObeyedUpToACap(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"2": 2 * time.Second, "86400": longestWait, "9223372037": longestWait, "Fri, 31 Dec 2100 23:59:59 GMT": longestWait, "soon": firstWait,
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, _ = send(t.Context(), Options{Base: answering(429, header), Retries: 1}, "GET", "http://127.0.0.1")
			if got := time.Since(start); got != want {
				t.Errorf("%s: waited %s, want %s", header, got, want)
			}
		})
	}
}

func TestCancellingEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := send(ctx, Options{Base: answering(503, "5"), Retries: 1}, "GET", "http://127.0.0.1"); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestTimeoutCoversHeadersAndBody(t *testing.T) {
	address, _ := transporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	})
	for _, path := range []string{"/headers", "/body"} {
		_, err := send(t.Context(), Options{Timeout: 50 * time.Millisecond}, "GET", address+path)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.HasSuffix(err.Error(), "timed out after 50ms") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestBodyLimitCountsWhatIsUnpacked(t *testing.T) {
	const size = 100_000
	address, _ := transporttest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(make([]byte, size))
		packed.Close()
	})
	for limit, want := range map[int]error{size: nil, size - 1: ErrTooLarge} {
		got, err := send(t.Context(), Options{MaxBody: int64(limit)}, "GET", address)
		if !errors.Is(err, want) || len(got) != len("200 ")+limit {
			t.Errorf("limit %d: got %d bytes, %v", limit, len(got), err)
		}
	}
}
