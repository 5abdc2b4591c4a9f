package forge

import (
	"maps"
	"sync"
	"time"
)

const (
	// memorySize is far above the number of pull requests that are open at once.
	memorySize = 4096
	// memoryLife is how long a comment that someone deleted or edited can go unnoticed.
	memoryLife = 15 * time.Minute
)

// memory holds what the forge is known to show. Losing an entry costs a read, never a write.
type memory[K comparable, V any] struct {
	now     func() time.Time
	mu      sync.Mutex
	entries map[K]remembered[V]
}

type remembered[V any] struct {
	value V
	at    time.Time
}

func newMemory[K comparable, V any](now func() time.Time) *memory[K, V] {
	return &memory[K, V]{now: now, entries: map[K]remembered[V]{}}
}

func (m *memory[K, V]) get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.entries[key]
	return e.value, ok && m.now().Sub(e.at) < memoryLife
}

func (m *memory[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.entries) >= memorySize {
		clear(m.entries)
	}
	m.entries[key] = remembered[V]{value, m.now()}
}

func (m *memory[K, V]) drop(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

func (m *memory[K, V]) dropIf(match func(K) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.entries, func(key K, _ remembered[V]) bool { return match(key) })
}
