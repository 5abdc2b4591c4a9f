package gitrepo

import (
	"context"
	"maps"
	"sync"
)

// MemoryRemote is a remote inside the process, for simulations. Like a server, it leaves history
// out of a FetchTip and offers only the commits that its refs are at.
type MemoryRemote struct {
	mu      sync.Mutex
	refs    refs
	objects *store
	hook    func(Event) error
}

// Event is a moment in an operation on a MemoryRemote.
type Event struct {
	Repo *Repo
	// Operation is "refs", "fetch" or "push". Only a push has a Ref.
	Operation, Ref string
	// Done is false before the operation, and true after it has taken effect.
	Done bool
}

// NewMemoryRemote returns an empty remote.
func NewMemoryRemote() *MemoryRemote {
	return &MemoryRemote{refs: refs{}, objects: newStore(nil)}
}

// Open returns a new client, which has fetched nothing.
func (m *MemoryRemote) Open() *Repo {
	client := &memoryClient{remote: m}
	client.repo = newRepo(client, "memory")
	return client.repo
}

// SetHook has a function called before each operation, and after each that worked. Its error
// fails the operation: an outage before, a lost reply after. It may use the remote. Nil removes it.
func (m *MemoryRemote) SetHook(hook func(Event) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

type memoryClient struct {
	remote *MemoryRemote
	repo   *Repo
}

func (c *memoryClient) do(operation, ref string, effect func(*MemoryRemote) error) error {
	m := c.remote
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	if hook == nil {
		hook = func(Event) error { return nil }
	}
	if err := hook(Event{c.repo, operation, ref, false}); err != nil {
		return err
	}
	m.mu.Lock()
	err := effect(m)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return hook(Event{c.repo, operation, ref, true})
}

func (*memoryClient) close() {}

func (c *memoryClient) refs(context.Context) (listed refs, err error) {
	err = c.do("refs", "", func(m *MemoryRemote) error {
		listed = maps.Clone(m.refs)
		return nil
	})
	return listed, err
}

func (c *memoryClient) fetch(ctx context.Context, req *fetchRequest) error {
	return c.do("fetch", "", func(m *MemoryRemote) error { return req.copyFrom(ctx, m.refs, m.objects) })
}

func (c *memoryClient) push(_ context.Context, u update) error {
	return c.do("push", u.ref, func(m *MemoryRemote) error {
		if err := m.refs.admit(u); err != nil {
			return err
		}
		objects, err := u.objects(m.objects.has)
		if err != nil {
			return err
		}
		m.objects.addAll(objects)
		if u.new.IsZero() {
			delete(m.refs, u.ref)
		} else {
			m.refs[u.ref] = ref{u.new, u.new}
		}
		return nil
	})
}
