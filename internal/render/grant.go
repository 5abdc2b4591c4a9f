package render

import (
	"strings"

	"github.com/metalsync/metalsync/internal/grantfile"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// maxGrantsInView is the most hosts whose grant is not folded away.
	maxGrantsInView = 25
	grantHint       = "metalsync grant -c FILE --all"
)

func (r Review) grantSection(c change) section {
	if r.WithoutGrant {
		return section{}
	}
	return grantSection(c.ungranted)
}

// grantSection has the document as one item, because half a grant would pass for a whole one.
func grantSection(hosts hostList) section {
	if len(hosts) == 0 {
		return section{}
	}
	grants := make([]inventory.Grant, len(hosts))
	for i, h := range hosts {
		g := h.Grant
		grants[i] = inventory.Grant{
			Host: inert(g.Host), Machine: inert(g.Machine), Contents: inert(g.Contents),
			Loses: inert(g.Loses), Becomes: inert(g.Becomes), Token: inert(g.Token), Effect: inert(g.Effect), Disks: inert(g.Disks),
		}
	}
	s := section{head: "### " + grantsNeeded(len(hosts)) + "\n\n"}
	text, err := inventory.GroupedGrantDocument(grantfile.Name(grants), grants)
	if err != nil {
		s.items = []string{"The grant could not be written here (" + code(err.Error()) + "). Run `" + grantHint + "`.\n\n"}
		return s
	}
	block := "```yaml\n" + strings.TrimRight(string(text), "\n") + "\n```"
	if len(hosts) > maxGrantsInView {
		block = folded("The grant", block)
	} else {
		block += "\n\n"
	}
	s.items = []string{"If this loss is intended, commit the following as a new file in the inventory.\n\n" + block}
	return s
}

func grantsNeeded(n int) string {
	return count(n, "host") + phrase.Agree(n, " needs", " need") + " a grant"
}

func staleTitle(n int) string {
	return count(n, "grant") + phrase.Agree(n, " authorises", " authorise") + " nothing and can be removed"
}
