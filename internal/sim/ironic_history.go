package sim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// historyEntry is one event in a node's history.
type historyEntry struct {
	uuid, severity, kind, text string
	at                         time.Time
}

// failureKinds gives the event_type of the error with which a job ends in a state.
var failureKinds = map[string]string{
	enroll: "verify", inspectFailed: "introspection", cleanFailed: "cleaning", manageable: "cleaning", deployFailed: "deploying",
	errorState: "unprovision", adoptFailed: "adoption", serviceFailed: "servicing", rescueFailed: "rescue", unrescueFailed: "rescue",
}

// noteError sets last_error, and keeps it in the history.
func (db *store) noteError(n *node, kind, message string) {
	n.LastError = message
	db.noteEvent(n, "ERROR", kind, message)
}

func (db *store) noteEvent(n *node, severity, kind, message string) {
	if db.config.options.NoHistory || message == "" {
		return
	}
	var previous time.Time
	if len(n.history) > 0 {
		previous = n.history[len(n.history)-1].at
	}
	db.lastEvent++
	n.history = append(slices.Clip(n.history), historyEntry{
		numberedUUID(eventUUIDs, db.lastEvent), severity, cmp.Or(kind, "UNKNOWN"), message, db.stamp(previous),
	})
}

func (e historyEntry) document(detailed bool) object {
	doc := object{"uuid": e.uuid, "created_at": timestamp(e.at), "severity": e.severity, "event": e.text}
	if detailed {
		return merged(doc, object{"event_type": e.kind, "conductor": conductorName, "user": nil})
	}
	if letters := []rune(e.text); len(letters) > 255 {
		doc["event"] = string(letters[:251]) + "..."
	}
	return doc
}

func (a *restAPI) listHistory(c *call) (reply, error) {
	limit, err := c.limit()
	if err != nil {
		return reply{}, err
	}
	entries := slices.Clone(c.node.history)
	if c.query.Get("sort_dir") == "desc" {
		slices.Reverse(entries)
	}
	if marker := c.query.Get("marker"); marker != "" {
		at := slices.IndexFunc(entries, func(e historyEntry) bool { return e.uuid == marker })
		if at < 0 {
			return reply{}, refuse(http.StatusNotFound, "Node history record %s could not be found.", marker)
		}
		entries = entries[at+1:]
	}
	page := []object{}
	for _, e := range entries[:min(limit, len(entries))] {
		page = append(page, e.document(c.detailed()))
	}
	if len(page) == limit {
		return ok(object{"history": page, "next": c.next(limit, entries[limit-1].uuid)}), nil
	}
	return ok(object{"history": page}), nil
}
