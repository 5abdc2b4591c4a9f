package sim

import (
	"net/http"
	"regexp"
	"slices"
)

var validTrait = regexp.MustCompile(`^(CUSTOM|HW|COMPUTE|STORAGE|MISC)_[A-Z0-9_]+$`)

func (a *restAPI) getTraits(c *call) (reply, error) {
	return ok(object{"traits": append([]string{}, c.node.Traits...)}), nil
}

func (a *restAPI) putTraits(c *call) (reply, error) {
	var body struct{ Traits []string }
	if c.trait != "" {
		body.Traits = append(slices.Clone(c.node.Traits), c.trait)
	} else if err := decode(c.body, &body); err != nil {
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

func (a *restAPI) deleteTraits(c *call) (reply, error) {
	if c.trait != "" && !slices.Contains(c.node.Traits, c.trait) {
		return reply{}, refuse(http.StatusNotFound, "Node %s doesn't have a trait '%s'", c.node.UUID, c.trait)
	}
	return noContent, a.db.edit(c.node, func(n *node) {
		n.Traits = slices.DeleteFunc(n.Traits, func(trait string) bool { return c.trait == "" || trait == c.trait })
	})
}
