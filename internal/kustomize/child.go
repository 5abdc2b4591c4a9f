package kustomize

import (
	"encoding/gob"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"
)

func init() {
	if memory, err := strconv.ParseInt(os.Getenv(childVariable), 10, 64); err == nil {
		serve(memory)
	}
}

// serve answers requests, and never returns to the program's own main.
func serve(memory int64) {
	// A signal to the whole group or service is the parent's to handle, and must not fail a build.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	out := os.Stdout
	os.Stdout = os.Stderr // what the library prints must not get among the replies
	debug.SetMemoryLimit(memory / 4 * 3)
	go watchMemory(memory)
	forbidOpening()

	requests := make(chan request)
	go receive(requests)
	_, err := io.WriteString(out, greeting)
	for replies := gob.NewEncoder(out); err == nil; {
		err = replies.Encode(build(<-requests))
	}
	os.Exit(1)
}

// receive goes on reading during a build, so that the child does not outlive its parent.
func receive(requests chan<- request) {
	for decoder := gob.NewDecoder(os.Stdin); ; {
		var r request
		if decoder.Decode(&r) != nil {
			os.Exit(1)
		}
		requests <- r
	}
}

// watchMemory asks the runtime, since macOS enforces no limit of this kind. A large allocation
// counts from when it is made, before its pages are written.
func watchMemory(limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(samples)
		if int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) > limit {
			os.Exit(exitOutOfMemory)
		}
	}
}
