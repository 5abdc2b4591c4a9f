package lease

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

type election struct {
	lock     resourcelock.LeaseLock
	duration time.Duration
	log      *slog.Logger
}

func (e *election) retryPeriod() time.Duration { return e.duration * 2 / 15 }

// renewDeadline leaves out a second, because standbys compare renewal times in whole seconds.
func (e *election) renewDeadline() time.Duration { return (e.duration - time.Second) * 2 / 3 }

// term campaigns, leads once if it wins, and gives the Lease back.
func (e *election) term(ctx context.Context, lead func(context.Context)) error {
	// Renewal outlasts ctx, so that no standby starts while lead is finishing.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	lock := &watchedLock{LeaseLock: e.lock, taken: stopRenewing}
	won := make(chan context.Context, 1)
	// ReleaseOnCancel is of no use: after a failed renewal it releases before it tells the leader.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: e.lock.LeaseMeta.Name,
		LeaseDuration: e.duration, RenewDeadline: e.renewDeadline(), RetryPeriod: e.retryPeriod(),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { won <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(renewing)
	}()

	select {
	case <-ctx.Done():
	case leading := <-won:
		leading, stopLeading := context.WithCancel(leading)
		defer stopLeading()
		defer context.AfterFunc(ctx, stopLeading)()
		lead(leading)
	}
	stopRenewing()
	<-stopped
	if lock.held {
		if err := e.release(context.WithoutCancel(ctx)); err != nil {
			e.log.Warn("could not release the lease, so it will expire", "lease", lock.Describe(), "error", err)
		}
	}
	return nil
}

// release clears the holder, unless that is someone else by now.
func (e *election) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.renewDeadline())
	defer cancel()
	for {
		record, _, err := e.lock.Get(ctx)
		if err != nil || record.HolderIdentity != e.lock.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		// A renewal that was cancelled may still land between the read and the write.
		if err := e.lock.Update(ctx, *record); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// watchedLock ends a term as soon as it reads another holder's name. Left alone, client-go lets a
// leader that wakes from a pause carry on until the renewal deadline.
type watchedLock struct {
	resourcelock.LeaseLock
	held  bool
	taken func()
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil && l.held && record.HolderIdentity != l.Identity() {
		l.taken()
	}
	return record, raw, err
}

func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.noteWrite(l.LeaseLock.Create(ctx, record))
}

func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.noteWrite(l.LeaseLock.Update(ctx, record))
}

func (l *watchedLock) noteWrite(err error) error {
	l.held = l.held || err == nil
	return err
}
