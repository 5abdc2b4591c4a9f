package engine

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// ownRepository reports whether a repository that a journal or a tag names is this one.
func (s *journalStore) ownRepository(name string) bool {
	if name == "" || s.o.Repository == "" || name == s.o.Repository || name == s.o.RepositoryWas {
		return true
	}
	return s.stored != nil && s.stored.Site.Repository == s.o.Repository && slices.Contains(s.stored.Site.Former, name)
}

// rivalClaim says how another repository claims this site, or is empty. Two agents that each keep
// a journal would undo one another's work without end.
func (s *journalStore) rivalClaim(nodes *nodeCache) string {
	if s.o.Repository == "" {
		return ""
	}
	if j := s.stored; j != nil && !s.ownRepository(j.Site.Repository) {
		return fmt.Sprintf("the journal of the site %s was written in %s, and this is %s", s.o.Policy.Site, j.Site.Repository, s.o.Repository)
	}
	for _, node := range nodes.list() {
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Site == s.o.Policy.Site && !s.ownRepository(tag.Repository) {
			return fmt.Sprintf("nodes of the site %s are managed from %s, and this is %s", s.o.Policy.Site, tag.Repository, s.o.Repository)
		}
	}
	return ""
}

// bindRepository names this repository in the journal. It remembers a move, since not every tag is written again at once.
func (s *journalStore) bindRepository() {
	site := &s.working.Site
	if was := s.o.RepositoryWas; was != "" && !slices.Contains(site.Former, was) {
		site.Former = append(slices.Clone(site.Former), was)
	}
	if s.o.Repository != "" {
		site.Repository = s.o.Repository
	}
}

// bindIronic names this Ironic in the journal, unless the site's nodes were seen in another.
func (s *journalStore) bindIronic(address string) *reason.Status {
	site := &s.working.Site
	if site.Ironic != address && site.Ironic != "" && site.Ironic != s.o.MovedFrom {
		for _, record := range s.working.Records {
			if record.Node.UUID != "" {
				return &reason.Status{Reason: drift.ReasonIronicMoved, Message: fmt.Sprintf("this site's nodes were seen at %s, and ironic.url is now %s", site.Ironic, address)}
			}
		}
	}
	site.Ironic = address
	return nil
}
