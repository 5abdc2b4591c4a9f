package pass

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/journal"
)

// ownRepository reports whether a repository that a journal or a tag names is this one.
func (e *Engine) ownRepository(name string) bool {
	if name == "" || e.o.Repository == "" || name == e.o.Repository || name == e.o.RepositoryWas {
		return true
	}
	return e.ledger.stored != nil && e.ledger.stored.Site.Repository == e.o.Repository && slices.Contains(e.ledger.stored.Site.Former, name)
}

// rivalClaim says how another repository claims this site, or is empty. Two agents that each keep
// a journal would undo one another's work without end.
func (e *Engine) rivalClaim() string {
	if e.o.Repository == "" {
		return ""
	}
	if j := e.ledger.stored; j != nil && !e.ownRepository(j.Site.Repository) {
		return fmt.Sprintf("the journal of the site %s was written in %s, and this is %s", e.o.Policy.Site, j.Site.Repository, e.o.Repository)
	}
	for _, node := range e.nodes.list() {
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Site == e.o.Policy.Site && !e.ownRepository(tag.Repository) {
			return fmt.Sprintf("nodes of the site %s are managed from %s, and this is %s", e.o.Policy.Site, tag.Repository, e.o.Repository)
		}
	}
	return ""
}

// noteRepository remembers a move, since not every tag is written again at once.
func (e *Engine) noteRepository(site *journal.Site) {
	if was := e.o.RepositoryWas; was != "" && !slices.Contains(site.Former, was) {
		site.Former = append(slices.Clone(site.Former), was)
	}
	if e.o.Repository != "" {
		site.Repository = e.o.Repository
	}
}
