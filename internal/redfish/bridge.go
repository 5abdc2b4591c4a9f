package redfish

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"
)

const maxErrorBody = 64 << 10

// bridge sits between gofish and the transport, and changes what gofish has no option for.
type bridge struct {
	next http.RoundTripper
	// connecting is set while gofish fetches the service root. It does so for each client, without
	// credentials and into strict types, so it gets an empty one and we read the real one on demand.
	connecting bool
	// closes has each request close its connection. reused says that the last one came second on its own.
	closes, reused bool
}

func (b *bridge) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.connecting {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}")), Request: req}, nil
	}
	b.reused = false
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { b.reused = info.Reused }}
	kept := req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	kept.Close = b.closes // gofish asks for a new connection each time
	resp, err := b.next.RoundTrip(kept)
	if err == nil && req.Method == http.MethodPost && resp.StatusCode < http.StatusMultipleChoices {
		locateSession(req.URL.RequestURI(), resp) // the only POST is a login
	}
	if err != nil || resp.StatusCode < http.StatusBadRequest {
		return resp, err
	}
	// The errors of gofish lose the headers, and the cause of a failed read.
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	if err != nil && resp.StatusCode != http.StatusUnauthorized {
		return nil, err
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16) // a date counts as no advice
	return nil, &statusError{
		path:        req.URL.Path,
		code:        resp.StatusCode,
		complaint:   complaintOf(body),
		retryAfter:  time.Duration(seconds) * time.Second,
		offersBasic: offersBasic(resp.Header),
	}
}
