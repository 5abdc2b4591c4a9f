package agent

import (
	"errors"

	"github.com/metalsync/metalsync/internal/engine"
)

// The kinds of error that an Agent returns, for errors.Is. Their words may change.
var (
	// ErrConfig means that the configuration, or a file that it names, cannot be used.
	ErrConfig = errors.New("the configuration cannot be used")
	// ErrGit means that the repository, or the journal in it, could not be read.
	ErrGit = engine.ErrGit
	// ErrIronic means that Ironic could not be read.
	ErrIronic = engine.ErrIronic
	// ErrUnpushed means that the status branch lacks the latest report.
	ErrUnpushed = engine.ErrUnpushed
	// ErrNoSuchHost means that a name is no host's or node's.
	ErrNoSuchHost = errors.New("there is no such host")
	// ErrAmbiguousName means that a name without its namespace fits several hosts.
	ErrAmbiguousName = errors.New("the name fits several hosts")
	// ErrNoGrantNeeded means that a host which was named waits for no grant.
	ErrNoGrantNeeded = errors.New("the host waits for no grant")
)

// kindError gives an error a kind, and leaves its words alone.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }
