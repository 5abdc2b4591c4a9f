package inventory

import (
	"cmp"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/kustomize"
	"github.com/metalsync/metalsync/internal/parallel"
)

// Load reads the files and directories at paths, or all of fsys if there are none. It returns an
// error only when a path does not exist or a directory cannot be listed. Everything else is a
// Problem, and a file that cannot be read is listed in Unparsed.
//
// Where paths hold BareMetalHosts or variables, it also looks through the rest of their repository for
// the documents by which Flux or Argo CD apply them.
//
// It never uses fsys from two goroutines at once.
//
// To render kustomizations it starts the running program once more, with no environment, and ends
// that process before it returns. The child never reaches main, but other packages may be
// initialised in it. A Go plug-in or a C library has no program to start, and cannot render them.
func Load(fsys fs.FS, paths ...string) (*Inventory, error) {
	return new(Loader).Load(fsys, paths...)
}

// Loader remembers what it parsed, for a file system that has the method
//
//	Hash(path string) (string, bool)
//
// whose result changes whenever the file does. If the file system has the method
//
//	GivenUp() error
//
// then no more templates are rendered once that fails, and Load returns its error. The zero value is
// ready, and safe for concurrent use.
type Loader struct {
	// KustomizeTimeout bounds the rendering of one kustomization. The default is ten minutes.
	KustomizeTimeout time.Duration
	// KustomizeMemory bounds the process that renders it, in bytes. The default is 1 GiB.
	KustomizeMemory int64
	// Base, if set, is a loader of similar files, such as another branch's. What that remembers is
	// used, and left as it is.
	Base *Loader
	// OnlyStable leaves Hosts nil in its results, which spares a copy of every host. All gives them.
	OnlyStable bool

	mu    sync.Mutex
	loads int
	cache map[cacheKey]*cacheEntry
	// settled is the last load's, unless there is a Base.
	settled settledHosts
}

// keptLoads is how many loads an unused entry outlives, so that previews do not evict the main branch.
const keptLoads = 8

// cacheKey has an empty hash for what cannot be cached.
type cacheKey struct{ path, hash string }

type cacheEntry struct {
	declared *declarations
	lastLoad int
}

// job is a file to parse or a kustomization to render.
type job struct {
	key      cacheKey
	run      func() *declarations
	declared *declarations
}

// Load is like the function Load, but parses only the files that it has not seen lately.
func (l *Loader) Load(fsys fs.FS, paths ...string) (*Inventory, error) {
	t := newTree(fsys)
	if err := t.list(paths); err != nil {
		return nil, err
	}
	overlays := findOverlays(t)
	runner := &kustomize.Runner{Timeout: cmp.Or(l.KustomizeTimeout, 10*time.Minute), Memory: cmp.Or(l.KustomizeMemory, 1<<30)}
	defer runner.Close()
	jobs := slices.Grow(overlays.jobs(runner), len(t.files))
	firstFile := len(jobs)
	for _, name := range t.files {
		if !overlays.used[name] {
			jobs = append(jobs, job{key: cacheKey{name, t.hash(name)}, run: func() *declarations { return t.parse(name) }})
		}
	}
	l.run(jobs)

	all := t.skipped
	var settled settledHosts
	add := func(declared, taken *declarations) {
		all.add(taken)
		if declared.isContext() {
			settled.context = append(settled.context, contextFile{declared, taken != declared})
		}
	}
	for i, j := range jobs {
		taken := j.declared
		if i >= firstFile && !t.named[j.key.path] {
			taken = overlays.unlessLeftOut(j.key.path, taken)
		}
		add(j.declared, taken)
	}
	if len(all.hosts) == 0 && t.template != "" {
		all.problems = append(all.problems, Problem{t.template, 1, Warning, "no host was found: templates are not rendered; commit what they give"})
	}
	if all.dependsOnAppliers() {
		outside := t.outside()
		l.run(outside)
		for _, j := range outside {
			add(j.declared, j.declared)
		}
	}
	l.forgetUnused()
	givenUp := func() error { return nil }
	if stoppable, ok := fsys.(interface{ GivenUp() error }); ok {
		givenUp = stoppable.GivenUp
	}
	inv := resolve(&all, &hiddenFiles{t, map[string]hiddenIn{}}, cmp.Or(l.Base, l).lastSettled(), &settled, givenUp)
	if err := givenUp(); err != nil {
		return nil, err
	}
	if !l.OnlyStable {
		inv.Hosts = make([]Host, len(inv.Stable))
		for i, host := range inv.Stable {
			inv.Hosts[i] = *host
		}
	}
	l.keepSettled(settled)
	return inv, nil
}

func (l *Loader) lastSettled() *settledHosts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return new(l.settled)
}

func (l *Loader) keepSettled(settled settledHosts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Base == nil {
		l.settled = settled
	}
}

func (l *Loader) run(jobs []job) {
	unknown := make([]*job, len(jobs))
	for i := range jobs {
		unknown[i] = &jobs[i]
	}
	if l.Base != nil {
		unknown = l.Base.recall(unknown)
	}
	unknown = l.recall(unknown)
	parallel.Each(len(unknown), runtime.GOMAXPROCS(0), func(i int) { unknown[i].declared = unknown[i].run() })
	l.remember(unknown)
}

// recall returns the jobs whose results it does not have.
func (l *Loader) recall(jobs []*job) []*job {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(jobs, func(j *job) bool {
		entry := l.cache[j.key]
		if entry != nil {
			j.declared, entry.lastLoad = entry.declared, l.loads
		}
		return entry != nil
	})
}

func (l *Loader) remember(jobs []*job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cache == nil {
		l.cache = map[cacheKey]*cacheEntry{}
	}
	for _, j := range jobs {
		if j.key.hash != "" && !j.declared.readFailed {
			l.cache[j.key] = &cacheEntry{j.declared, l.loads}
		}
	}
}

// forgetUnused ends a load.
func (l *Loader) forgetUnused() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loads++
	maps.DeleteFunc(l.cache, func(_ cacheKey, entry *cacheEntry) bool { return l.loads-entry.lastLoad > keptLoads })
}
