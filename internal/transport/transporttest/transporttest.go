// Package transporttest has a server for the tests of HTTP clients.
package transporttest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Serve answers on loopback until the test ends, and counts the requests.
func Serve(t *testing.T, handler http.HandlerFunc) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}
