package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

// Request is one request that a BMC or Ironic received.
type Request struct {
	At                  time.Time
	Method, Path, Query string
	Body                string
	// Status is 0 while, or if, there is no answer.
	Status int
}

func newRequest(at time.Time, r *http.Request, body []byte) Request {
	return Request{At: at, Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Body: string(body)}
}

func (r Request) String() string { return r.Method + " " + r.Path + " " + r.Body }

const maxRequestBody = 64 << 20

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	errDropped = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	errTimeout = &net.OpError{Op: "read", Net: "tcp", Err: context.DeadlineExceeded}
)

// refusal is an answer of 400 or above, before a protocol has wrapped it.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return http.StatusInternalServerError
}

// reply is an answer that can go out over a socket or in process.
type reply struct {
	status int
	header http.Header
	// body is nil, bytes, or a value to encode. It shares nothing that may still change.
	body any
	// lost is the error that the client gets instead of an answer.
	lost error
	// retry, on a request that hangs, is closed when it is worth trying again.
	retry <-chan struct{}
}

var (
	accepted  = reply{status: http.StatusAccepted}
	noContent = reply{status: http.StatusNoContent}
)

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func (p reply) encode(header http.Header) []byte {
	maps.Copy(header, p.header)
	body, encoded := p.body.([]byte)
	if !encoded && p.body != nil {
		body = appendJSON(nil, p.body)
	}
	if len(body) > 0 {
		if header.Get("Content-Type") == "" {
			header.Set("Content-Type", "application/json")
		}
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return body
}

func (p reply) write(w http.ResponseWriter) {
	if p.lost != nil {
		panic(http.ErrAbortHandler) // net/http's way to drop a connection
	}
	body := p.encode(w.Header())
	w.WriteHeader(p.status)
	_, _ = w.Write(body)
}

func (p reply) response(r *http.Request) (*http.Response, error) {
	if p.lost != nil {
		return nil, p.lost
	}
	resp := &http.Response{
		Status: strconv.Itoa(p.status) + " " + http.StatusText(p.status), StatusCode: p.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Request: r,
	}
	body := p.encode(resp.Header)
	resp.ContentLength = int64(len(body))
	if r.Method == http.MethodHead {
		body = nil
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// takeBody reads and closes the body, and fails a request that its sender has given up.
func takeBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, r.Context().Err()
	}
	defer r.Body.Close()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBody))
	if err != nil {
		return nil, err
	}
	return body, r.Context().Err()
}

func appendJSON(b []byte, v any) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("sim: a seeded value is not JSON: %v", err))
	}
	return append(b, encoded...)
}
