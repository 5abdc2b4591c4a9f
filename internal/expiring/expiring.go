// Package expiring remembers answers for a while. It gives types to the cache of Kubernetes.
package expiring

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

// Map forgets each value a fixed time after it was set. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	values *cache.Expiring
	life   time.Duration
}

// New returns an empty map that tells the time by now.
func New[K comparable, V any](life time.Duration, now func() time.Time) Map[K, V] {
	return Map[K, V]{cache.NewExpiringWithClock(clockAt{now: now}), life}
}

// Get returns the value, unless it was never set or has expired.
func (m Map[K, V]) Get(key K) (V, bool) {
	held, _ := m.values.Get(key)
	value, ok := held.(V)
	return value, ok
}

// Set also frees whatever has expired.
func (m Map[K, V]) Set(key K, value V) { m.values.Set(key, value, m.life) }

// Delete forgets a value before its time.
func (m Map[K, V]) Delete(key K) { m.values.Delete(key) }

type clockAt struct {
	clock.RealClock
	now func() time.Time
}

func (c clockAt) Now() time.Time { return c.now() }
