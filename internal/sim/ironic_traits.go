package sim

import (
	"regexp"
	"slices"
)

var validTrait = regexp.MustCompile(`^(CUSTOM|HW|COMPUTE|STORAGE|MISC)_[A-Z0-9_]+$`)

func (a *restAPI) putTraits(c *call) (reply, error) {
	var body struct{ Traits []string }
	if err := decode(c.body, &body); err != nil {
		return reply{}, err
	}
	for _, trait := range body.Traits {
		if !validTrait.MatchString(trait) {
			return reply{}, badRequest("Schema error for trait: '%s' is not valid under any of the given schemas", trait)
		}
	}
	slices.Sort(body.Traits)
	return noContent, a.db.edit(c.node, func(n *node) { n.Traits = slices.Compact(body.Traits) })
}
