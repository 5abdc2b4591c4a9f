package engine

import (
	"context"
	"sync"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// allNodes is what Ironic offers, and every node of the site's conductor group and shard.
type allNodes struct {
	began        time.Time
	capabilities nodespec.Capabilities
	nodes        []*drift.Node
}

func (o *Options) listNodes(ctx context.Context, began time.Time, known map[string]*drift.Node) (all allNodes, err error) {
	all.began = began
	if all.capabilities, err = o.Ironic.Capabilities(ctx); err == nil {
		all.nodes, err = o.Ironic.Nodes(ctx, sharingWith(known))
	}
	return all, err
}

// earlyListing is the first listing, made while Git is read. Ironic would otherwise stand idle for that.
type earlyListing struct {
	tried bool
	began time.Time
	// cancel and wait are nil unless a listing is there to be taken.
	cancel func()
	wait   func() (allNodes, error)
}

// start lists once. A further look at Git may show a later journal, so it drops that listing, and
// starts no other, or an outage of Git would load Ironic.
func (l *earlyListing) start(ctx context.Context, o *Options) {
	l.drop()
	if !o.ListAhead || l.tried {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	began := o.Now()
	list := sync.OnceValues(func() (allNodes, error) { return o.listNodes(ctx, began, nil) })
	*l = earlyListing{tried: true, began: began, cancel: cancel, wait: list}
	go func() { _, _ = list() }()
}

// take returns the early listing, or makes one now.
func (l *earlyListing) take(ctx context.Context, o *Options, now time.Time, known map[string]*drift.Node) (allNodes, error) {
	if l.wait == nil {
		return o.listNodes(ctx, now, known)
	}
	defer l.drop()
	return l.wait()
}

// drop ends a listing that has not been taken, so that no later round takes it for fresh.
func (l *earlyListing) drop() {
	if l.wait != nil {
		l.cancel()
		_, _ = l.wait()
		l.cancel, l.wait = nil, nil
	}
}
