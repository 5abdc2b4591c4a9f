package ironic

import "context"

// gate is a mutex whose waiters give up with their context.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return networkError(Unreachable, "Ironic", ctx.Err())
	}
}

func (g gate) leave() { <-g }
