package hooks

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/internal/transport/transporttest"
	"github.com/metalsync/metalsync/inventory"
)

var sha256Digest = strings.Repeat("a1", 32)

func newChecker(t *testing.T, base http.RoundTripper, allow ...string) *ImageChecker {
	t.Helper()
	c, err := NewImageChecker(allow, nil, base)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCheck(t *testing.T) {
	elsewhere, strayRequests := transporttest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "disk") })
	address, _ := transporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/os.img", "/other.img":
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("disk"))
		case "/empty.img":
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(""))
		case "/endless.img": // ignores the range
			for r.Method == http.MethodGet && r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 4096))
			}
		case "/SUMS":
			_, _ = io.WriteString(w, sha256Digest+"  os.img\n")
		case "/huge":
			_, _ = w.Write(make([]byte, maxChecksumFile+1))
		case "/here.img":
			http.Redirect(w, r, "/os.img", http.StatusFound)
		case "/away.img":
			http.Redirect(w, r, elsewhere+"/"+marker, http.StatusFound)
		default:
			http.Error(w, marker, http.StatusNotFound)
		}
	})
	c := newChecker(t, nil, address)
	for image, want := range map[inventory.Image]string{
		{URL: "/os.img", Checksum: "/SUMS"}:                            "",
		{URL: "/os.img", Checksum: "/gone", Format: inventory.LiveISO}: "",
		{URL: "/endless.img"}:                                          "",
		{URL: "/here.img"}:                                             "",
		{URL: "/empty.img"}:                                            "it is empty",
		{URL: "/gone.img?sig=" + marker}:                               "/gone.img?sig=redacted: the server answered 404",
		{URL: "/away.img"}:                                             "not permitted: " + elsewhere,
		{URL: "/os.img", Checksum: "/away.img"}:                        "not permitted",
		{URL: "/os.img", Checksum: "/gone"}:                            "the checksum file",
		{URL: "/os.img", Checksum: "/huge"}:                            "too large",
		{URL: "/other.img", Checksum: "/SUMS"}:                         `digest for "other.img"`,
		{URL: "/os.img", Checksum: "/SUMS", ChecksumType: "md5"}:       "is sha256, but checksumType is md5",
	} {
		image.URL = address + image.URL
		if image.Checksum != "" {
			image.Checksum = address + image.Checksum
		}
		wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), want)
	}
	if strayRequests.Load() != 0 {
		t.Error("an origin that is not permitted got a request")
	}
	wantError(t, newChecker(t, nil).Check(t.Context(), Use{Image: inventory.Image{URL: address + "/away.img"}, Microversion: newest}), "")
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestPolicyNeedsNoRequest(t *testing.T) {
	never := roundTrip(func(r *http.Request) (*http.Response, error) {
		t.Errorf("requested %s", r.URL)
		return nil, io.EOF
	})
	c := newChecker(t, never, "https://Images.example.com/", "oci://registry.example.com")
	for address, want := range map[string]string{
		"https://images.example.com:443/a":                  "",
		"oci://registry.example.com/os:1":                   "",
		"http://images.example.com/a":                       "not at a permitted origin",
		"https://images.example.com.example.net/a":          "not at a permitted origin",
		"https://images.example.com:" + marker + "@other/a": "not at a permitted origin",
		"https://u:" + marker + "%@images.example.com/a":    "not a valid URL",
	} {
		wantError(t, c.Permitted(inventory.Image{URL: address, Checksum: sha256Digest}), want)
	}
	wantError(t, c.Permitted(inventory.Image{URL: "https://images.example.com/a", Checksum: "https://other/SUMS"}), "the checksum file")
	for _, address := range []string{"file:///srv/os.img", "0b1c2d3e-0000-4000-8000-123456789abc"} {
		image := inventory.Image{URL: address}
		wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), "not at a permitted origin")
		wantError(t, newChecker(t, never).Check(t.Context(), Use{Image: image, Microversion: newest}), "")
		wantError(t, newChecker(t, never, "file://", "glance://").Check(t.Context(), Use{Image: image, Microversion: newest}), "")
	}
	wantError(t, c.Check(t.Context(), Use{Image: inventory.Image{URL: "oci://other.example.com/os"}}), "not at a permitted origin")
	for _, entry := range []string{"", "images.example.com", "images:8080", "https://", "https://a/path", "https://*.example.com", "file:///srv", "https://u:" + marker + "@a"} {
		_, err := NewImageChecker([]string{entry}, nil, never)
		wantError(t, err, "is not an origin")
	}
}

func TestChecksAreSharedAndOnlySuccessIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests, code atomic.Int32
		code.Store(http.StatusOK)
		c := newChecker(t, roundTrip(func(*http.Request) (*http.Response, error) {
			requests.Add(1)
			time.Sleep(time.Second)
			return &http.Response{StatusCode: int(code.Load()), Body: io.NopCloser(strings.NewReader("disk"))}, nil
		}))
		image := inventory.Image{URL: "http://127.0.0.1/os.img"}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := c.Check(impatient, Use{Image: image, Microversion: newest}); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() { wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), "") })
		}
		group.Wait()
		code.Store(http.StatusNotFound)
		wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), "")
		if requests.Load() != 2 { // one HEAD and one GET
			t.Errorf("%d requests", requests.Load())
		}
		time.Sleep(time.Minute)
		wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), "404")
		code.Store(http.StatusOK)
		wantError(t, c.Check(t.Context(), Use{Image: image, Microversion: newest}), "")
	})
}

func TestChecksumFiles(t *testing.T) {
	image, _ := url.Parse("https://images.example.com/a/os.img?sig=1")
	for text, want := range map[string]string{
		"@\n":                                 "",
		"# note\r\n@  other\r\n@ *os.img\r\n": "",
		"SHA256 (os.img) = @":                 "",
		"":                                    "lists no",
		"<html>os.img</html>":                 "lists no",
		"@  other-os.img":                     "lists no",
		"@  ./os.img":                         "lists no",
		"@\tos.img":                           "lists no",
		"@\tother\n@\tos.img":                 "",
		strings.ToUpper(sha256Digest) + "  os.img": "upper case",
		"#@  os.img":      "lists no",
		"@00  os.img":     "lists no",
		"\ufeff@  os.img": "byte order mark",
	} {
		wantError(t, listsDigest(strings.ReplaceAll(text, "@", sha256Digest), image, "auto"), want)
	}
}

func TestANameThatIronicTakesForAPattern(t *testing.T) {
	for _, name := range []string{"os-1.30+k3s1.img", "os(1.img"} {
		image, _ := url.Parse("https://images.example.com/" + name)
		wantError(t, listsDigest(sha256Digest+"  "+name, image, ""), "declare the digest itself")
		wantError(t, listsDigest(sha256Digest, image, ""), "")
	}
}
