package secrets

import (
	"context"
	"sync"
)

// memo computes each key's answer once, however many ask for it at the same time.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	lock  chan struct{} // a channel, so that waiting can be cancelled
	done  bool
	value V
	err   error
}

func (m *memo[K, V]) get(ctx context.Context, key K, compute func() (V, error)) (V, error) {
	e := m.entry(key)
	select {
	case e.lock <- struct{}{}:
	case <-ctx.Done():
		var zero V
		return zero, ctx.Err()
	}
	defer func() { <-e.lock }()
	if !e.done {
		e.value, e.err = compute()
		// That one caller gave up says nothing about the secret.
		e.done = e.err == nil || ctx.Err() == nil
	}
	return e.value, e.err
}

func (m *memo[K, V]) entry(key K) *memoEntry[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	if m.entries[key] == nil {
		m.entries[key] = &memoEntry[V]{lock: make(chan struct{}, 1)}
	}
	return m.entries[key]
}
