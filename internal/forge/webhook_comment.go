package forge

import (
	"cmp"
	"encoding/json"
	"net/url"
)

// CommentEvent is about a comment on a pull request.
const CommentEvent EventKind = "comment"

// Delivered is a comment as a webhook told of it.
type Delivered struct {
	Pull int
	ID   int64
	Body string
	// New is false for a comment that was edited or deleted.
	New bool
}

func commentEvent(body []byte) Event {
	if !json.Valid(body) {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var payload struct {
		Action string
		Issue  struct {
			Number      int
			PullRequest *struct{} `json:"pull_request"`
		}
		Comment struct {
			ID   int64
			Body string
		}
		// These are GitLab's. Older versions name no action.
		MergeRequest struct{ IID int } `json:"merge_request"`
		Note         struct {
			ID           int64
			Note, Action string
		} `json:"object_attributes"`
	}
	err := json.Unmarshal(body, &payload)
	switch note := payload.Note; {
	case err != nil:
	case payload.Issue.PullRequest != nil:
		return Event{Kind: CommentEvent, Comment: Delivered{payload.Issue.Number, payload.Comment.ID, payload.Comment.Body, payload.Action == "created"}}
	case payload.MergeRequest.IID != 0:
		return Event{Kind: CommentEvent, Comment: Delivered{payload.MergeRequest.IID, note.ID, note.Note, cmp.Or(note.Action, "create") == "create"}}
	}
	return Event{Kind: Other}
}
