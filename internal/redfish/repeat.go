package redfish

import (
	"errors"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// The repeats that may fail in one read. A read without parts has one, so that a sweep stays at
// two requests.
const (
	briefRepeats = 1
	fullRepeats  = 3
)

// fetch is a GET that is repeated where a BMC has stumbled. A repeat that works is not counted.
func (c *connection) fetch(path string) ([]byte, error) {
	body, err := c.request(path)
	for pause := c.pause; err != nil && c.repeats > 0 && c.ctx.Err() == nil; pause *= 2 {
		answer, answered := errors.AsType[*statusError](err)
		// Weak BMCs drop, or never answer, the second request on a connection.
		reconnect := !answered && c.bridge.reused
		switch {
		case reconnect:
			c.bridge.closes = true
		case answered && answer.mayPass() && answer.retryAfter <= c.timeout:
			c.wait(max(pause, answer.retryAfter))
		case dropped(err):
			c.wait(pause)
		default:
			return nil, err
		}
		if body, err = c.request(path); err != nil {
			c.repeats--
		} else if reconnect {
			c.needsClosing = true
		}
	}
	return body, err
}

func (c *connection) request(path string) ([]byte, error) {
	resp, err := c.client.Get(path)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	c.bytes += len(body)
	return body, err
}

func (c *connection) wait(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

// mayPass is never true of an answer that may have counted as a failed login.
func (e *statusError) mayPass() bool {
	r := e.refusal()
	return (r == drift.RefusalBusy || r == drift.RefusalFault) && e.code != http.StatusUnauthorized && e.code != http.StatusForbidden
}

func dropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}
