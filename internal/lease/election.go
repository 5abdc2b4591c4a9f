package lease

import (
	"context"
	"errors"
	"log/slog"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/metalsync/metalsync/internal/sleep"
)

var (
	errHeld = errors.New("another agent holds the lease")
	errLost = errors.New("another agent has taken the lease")
)

// election is one candidate. It keeps to the rules of client-go's leader election, so that the two
// can share a Lease during an upgrade.
type election struct {
	client   *client
	identity string
	duration time.Duration
	log      *slog.Logger

	// Clocks differ, so a holder's silence is timed here, from when a version was first read.
	version     string
	versionRead time.Time
	// mayHold is set by any write of our name: one that ctx cut short may have landed all the same.
	mayHold bool
}

func (e *election) retryPeriod() time.Duration { return e.duration * 2 / 15 }

// renewDeadline leaves out a second, because client-go's standbys compare renewal times in whole seconds.
func (e *election) renewDeadline() time.Duration { return (e.duration - time.Second) * 2 / 3 }

// term campaigns, leads once if it wins, and gives the Lease back.
func (e *election) term(ctx context.Context, lead func(context.Context)) {
	defer e.release(context.WithoutCancel(ctx))
	won, err := e.retry(ctx, e.claim)
	if err != nil {
		return
	}
	e.log.Info("acquired the lease", "lease", e.client.String())

	leading, stopLeading := context.WithCancel(ctx)
	// Renewal outlasts ctx, so that no standby starts while lead is finishing.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer stopLeading()
		if err := e.keep(renewing, won); renewing.Err() == nil {
			e.log.Warn("lost the lease", "lease", e.client.String(), "error", err)
		}
	}()
	lead(leading)
	stopRenewing()
	<-stopped
}

// keep renews until it reads another holder's name, or a renewal is overdue.
func (e *election) keep(ctx context.Context, renewed time.Time) (err error) {
	for err == nil {
		inTime, cancel := context.WithDeadline(ctx, renewed.Add(e.retryPeriod()+e.renewDeadline()))
		sleep.For(inTime, e.retryPeriod())
		renewed, err = e.retry(inTime, e.renew)
		cancel()
	}
	return err
}

// retry returns when the attempt that succeeded began. It gives up when ctx ends, or on errLost.
func (e *election) retry(ctx context.Context, attempt func(context.Context) error) (time.Time, error) {
	for ; ctx.Err() == nil; sleep.For(ctx, e.retryPeriod()) {
		began := time.Now()
		switch err := attempt(ctx); {
		case err == nil, errors.Is(err, errLost):
			return began, err
		case !errors.Is(err, errHeld) && !apierrors.IsConflict(err) && ctx.Err() == nil:
			e.log.Error("could not take or renew the lease", "lease", e.client.String(), "error", err)
		}
	}
	return time.Time{}, ctx.Err()
}

// claim takes the Lease if it is free, or its holder has been silent for as long as it asked.
func (e *election) claim(ctx context.Context) error {
	lease, err := e.read(ctx)
	if err != nil {
		return err
	}
	patience := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if e.heldByAnother(lease) && time.Since(e.versionRead) < patience {
		return errHeld
	}
	return e.hold(ctx, lease)
}

func (e *election) renew(ctx context.Context) error {
	lease, err := e.read(ctx)
	if err != nil {
		return err
	}
	if e.heldByAnother(lease) {
		return errLost
	}
	return e.hold(ctx, lease)
}

// read returns an empty Lease if there is none.
func (e *election) read(ctx context.Context) (*coordination.Lease, error) {
	lease, err := e.client.get(ctx)
	if apierrors.IsNotFound(err) {
		return new(coordination.Lease), nil
	}
	if err == nil && lease.ResourceVersion != e.version {
		e.version, e.versionRead = lease.ResourceVersion, time.Now()
	}
	return lease, err
}

func (e *election) hold(ctx context.Context, lease *coordination.Lease) error {
	spec, now := &lease.Spec, new(metav1.NowMicro())
	if holderOf(lease) != e.identity {
		spec.HolderIdentity, spec.AcquireTime = &e.identity, now
		spec.LeaseTransitions = new(ptr.Deref(spec.LeaseTransitions, -1) + 1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = now, new(int32(e.duration/time.Second))
	e.mayHold = true
	_, err := e.client.put(ctx, lease)
	return err
}

// release clears the holder, unless that is someone else by now.
func (e *election) release(ctx context.Context) {
	if !e.mayHold {
		return
	}
	e.mayHold = false
	ctx, cancel := context.WithTimeout(ctx, e.renewDeadline())
	defer cancel()
	for {
		lease, err := e.read(ctx)
		if err == nil && holderOf(lease) == e.identity {
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
			_, err = e.client.put(ctx, lease)
		}
		// A renewal that was cancelled may still land between the read and the write.
		if apierrors.IsConflict(err) {
			continue
		}
		if err != nil {
			e.log.Warn("could not release the lease, so it will expire", "lease", e.client.String(), "error", err)
		}
		return
	}
}

func (e *election) heldByAnother(lease *coordination.Lease) bool {
	return holderOf(lease) != "" && holderOf(lease) != e.identity
}

func holderOf(lease *coordination.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
