// Package sleep is time.Sleep that a context cuts short.
package sleep

import (
	"context"
	"time"
)

// For returns after d, or when the context ends.
func For(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
