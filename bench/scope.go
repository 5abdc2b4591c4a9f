//go:build e2e

package main

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// failure is the panic that ends a row.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

// await polls a condition, and fails the row if it does not come true in time.
func await(what string, patience, every time.Duration, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(every) {
		require(time.Now().Before(deadline), "gave up after %v waiting for %s", patience, what)
	}
}

// scope owns processes and directories. It is as much of a testing.TB as the project's fakes use.
type scope struct {
	testing.TB
	// keep leaves the directories behind.
	keep     bool
	cleanups []func()
}

// within runs work in an inner scope, cleans that up, and returns the work's failure.
func (s *scope) within(work func(*scope)) (err error) {
	inner := &scope{keep: s.keep}
	defer func() {
		for _, cleanup := range slices.Backward(inner.cleanups) {
			cleanup()
		}
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work(inner)
	return nil
}

func (s *scope) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *scope) TempDir() string {
	dir := must(os.MkdirTemp("", "metalsync-bench-"))
	if s.keep {
		show("kept", dir)
	} else {
		s.Cleanup(func() { os.RemoveAll(dir) })
	}
	return dir
}

func (*scope) Failed() bool                      { return false }
func (*scope) Helper()                           {}
func (*scope) Fatal(args ...any)                 { require(false, "%s", fmt.Sprint(args...)) }
func (*scope) Fatalf(format string, args ...any) { require(false, format, args...) }
func (*scope) Errorf(format string, args ...any) { require(false, format, args...) }
