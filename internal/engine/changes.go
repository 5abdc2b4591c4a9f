package engine

import "log/slog"

// changes is what a part has learned since the last round's decisions.
type changes struct {
	// everything is set when the part has been read afresh.
	everything bool
	// keys are the part's own: host names, node UUIDs or image URLs.
	keys map[string]bool
}

func (c *changes) add(key string) {
	if c.everything {
		return
	}
	if c.keys == nil {
		c.keys = map[string]bool{}
	}
	c.keys[key] = true
}

func (c *changes) any() bool { return c.everything || len(c.keys) > 0 }

func (c *changes) count() slog.Value {
	if c.everything {
		return slog.StringValue("all")
	}
	return slog.IntValue(len(c.keys))
}

type partChanges struct {
	name string
	*changes
}

func (e *state) changesByPart() [8]partChanges {
	return [...]partChanges{
		{"inventory", &e.source.changes}, {"journal", &e.journal.changes}, {"nodes", &e.nodes.changes}, {"readings", &e.bmcs.changes},
		{"images", &e.images.changes}, {"answers", &e.questions.changes}, {"results", &e.sender.changes},
		{"origins", &e.origins.changes},
	}
}

// changed reports whether the last round was decided on facts that no longer hold.
func (e *Engine) changed() bool {
	for _, part := range e.changesByPart() {
		if part.any() {
			return true
		}
	}
	return e.unobserved != e.last.unobserved
}

// mustDecide is also true of a round with steps that could start: they start only on fresh decisions.
func (e *Engine) mustDecide() bool { return e.changed() || len(e.startable()) > 0 }

// wakeChanged has the next round decide the hosts that the parts have named. A new inventory names
// none: the planner sees which of its hosts are new.
func (e *Engine) wakeChanged() {
	for _, part := range e.changesByPart() {
		if part.everything && part.changes != &e.source.changes {
			e.resting.WakeAll()
		}
		for key := range part.keys {
			e.resting.Wake(key)
		}
	}
}

// clearChanges is called once a round has taken them all into account.
func (e *state) clearChanges() {
	var counts []any
	for _, part := range e.changesByPart() {
		if part.any() {
			counts = append(counts, part.name, part.count())
		}
		*part.changes = changes{}
	}
	e.o.Log.Debug("decided on changes", counts...)
}
