package imagetest

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Digest is what the checksum file lists.
const Digest = "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"

// NewWeb starts a web server that ends with the test, and returns its URL. /SUMS lists os.img alone.
// Any other file is served as its directory says:
//
//	/plain/      as it should be
//	/get-only/   403 to HEAD, as with a URL that is signed for GET
//	/head-only/  403 to GET
//	/html/       as text/html
//	/unsized/    with no Content-Length
//	/301/, /302/ by a redirect to /plain/os.img
//	/relative/   by a 301 whose Location has no host
//	/twice/      by a 301 to /301/
func NewWeb(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(serveFile))
	t.Cleanup(server.Close)
	return server.URL
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	body, origin := "disk", "http://"+r.Host
	switch dir := path.Base(path.Dir(r.URL.Path)); {
	case r.URL.Path == "/SUMS":
		body = Digest + "  os.img\n"
	case dir == "get-only" && r.Method != http.MethodGet, dir == "head-only" && r.Method != http.MethodHead:
		w.WriteHeader(http.StatusForbidden)
		return
	case dir == "301", dir == "302":
		code, _ := strconv.Atoi(dir)
		http.Redirect(w, r, origin+"/plain/os.img", code)
		return
	case dir == "relative":
		http.Redirect(w, r, "/plain/os.img", http.StatusMovedPermanently)
		return
	case dir == "twice":
		http.Redirect(w, r, origin+"/301/os.img", http.StatusMovedPermanently)
		return
	case dir == "html":
		w.Header().Set("Content-Type", "text/html")
	case dir == "unsized" && r.Method == http.MethodHead:
		return
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
}
