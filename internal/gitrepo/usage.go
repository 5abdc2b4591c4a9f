package gitrepo

import (
	"maps"
	"slices"
	"sync"
)

const (
	// defaultSlack is how far the store may grow beyond one and a half times what it needs.
	defaultSlack  = 16 << 20
	maxSharedTips = 32
)

// usage remembers what was done with commits: it decides what Trim keeps, what a push sends and
// what a fetch says that it has.
type usage struct {
	mu                 sync.Mutex
	thisPass, lastPass map[id]extent
	unpushed           map[id]bool
	tips               []id // fetched or pushed, newest last
	// branches names the ref that FetchBranch found a commit on.
	branches map[id]string
	// floor is the bytes that the store is known to need, and memoryFloor what of them is in memory.
	floor, memoryFloor, slack int
}

func newUsage() usage {
	return usage{thisPass: map[id]extent{}, unpushed: map[id]bool{}, branches: map[id]string{}, slack: defaultSlack}
}

func (u *usage) use(commit id, e extent) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.thisPass[commit] = max(e, u.thisPass[commit], u.lastPass[commit])
}

func (u *usage) endPass() map[id]extent {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastPass, u.thisPass = u.thisPass, map[id]extent{}
	return u.lastPass
}

func (u *usage) recent() map[id]extent {
	u.mu.Lock()
	defer u.mu.Unlock()
	both := map[id]extent{}
	maps.Copy(both, u.lastPass)
	maps.Copy(both, u.thisPass)
	return both
}

func (u *usage) onBranch(commit id, ref string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.branches[commit] = ref
}

func (u *usage) branchOf(commit id) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.branches[commit]
}

func (u *usage) made(commit id) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unpushed[commit] = true
}

func (u *usage) isUnpushed(commit id) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.unpushed[commit]
}

// pushed replaces the commit's ancestors among the tips, so that a busy branch does not crowd
// out a quiet one.
func (u *usage) pushed(s *store, commit id) {
	u.mu.Lock()
	for c := s.find(commit); c != nil && u.unpushed[c.id]; {
		delete(u.unpushed, c.id)
		if len(c.parents) == 0 {
			break
		}
		parent := c.parents[0]
		u.tips = slices.DeleteFunc(u.tips, func(tip id) bool { return tip == parent })
		c = s.find(parent)
	}
	u.mu.Unlock()
	u.shared(commit)
}

func (u *usage) shared(commits ...id) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tips = append(u.tips, commits...)
	u.tips = u.tips[max(0, len(u.tips)-maxSharedTips):]
}

// sharedTips includes what is in use, however long ago it was fetched.
func (u *usage) sharedTips() []id {
	used := u.recent()
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.AppendSeq(slices.Clone(u.tips), maps.Keys(used))
}

// needed raises the floor by what had to be fetched again.
func (u *usage) needed(s *store) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.floor += s.bytes()
	u.memoryFloor += s.bytesInMemory()
}

// outgrown judges memory by itself too. Old versions of directories stay there, and are little beside
// the files in the spool.
func (u *usage) outgrown(s *store) (inAll, inMemory bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return s.bytes() > u.floor+u.floor/2+u.slack, s.bytesInMemory() > u.memoryFloor+u.memoryFloor/4+u.slack/4
}

func (u *usage) trimmed(s *store) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.floor, u.memoryFloor = s.bytes(), s.bytesInMemory()
	maps.DeleteFunc(u.unpushed, func(commit id, _ bool) bool { return !s.has(commit) })
	maps.DeleteFunc(u.branches, func(commit id, _ string) bool { return !s.has(commit) })
}
