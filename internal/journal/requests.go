package journal

import (
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Requests follows the tokens by which a host asks for something once.
type Requests struct {
	// Seeded is set once the tokens that the host had at first sight have been noted. They ask for nothing.
	Seeded bool
	// Reboot is the last reboot token that was acted on.
	Reboot string
	// Served holds digests of earlier reboot and reinspect tokens, so that a revert repeats nothing.
	Served []string
}

// servedKept bounds how far back a revert can go and still repeat nothing.
const servedKept = 64

// WasServed reports whether the host has had this value in this field before.
func (r *Requests) WasServed(field, token string) bool {
	return slices.Contains(r.Served, Digest(field, token)[:8])
}

// Serve remembers a token that another is about to replace.
func (r *Requests) Serve(field, token string) {
	if token != "" && !r.WasServed(field, token) {
		r.Served = append(slices.Clone(r.Served[max(0, len(r.Served)-servedKept+1):]), Digest(field, token)[:8])
	}
}

// Inspection says whether one is still to come.
type Inspection struct {
	State InspectionState
	// Token is the last reinspect token that was seen, and After is when the last inspection had finished by then.
	Token string
	After time.Time
}

// InspectionState says why an inspection is to come, or is not.
type InspectionState uint8

// The states of an inspection.
const (
	NoInspection InspectionState = iota
	// FirstInspection is owed to a machine that is new to us.
	FirstInspection
	// Reinspection is owed to a token.
	Reinspection
)

// Owed reports whether the node is to be inspected.
func (i Inspection) Owed() bool { return i.State != NoInspection }

// Requested reports whether a token has asked for an inspection that has not been made.
func (i Inspection) Requested() bool { return i.State == Reinspection }

func inspectionState(owed, requested bool) InspectionState {
	switch {
	case requested:
		return Reinspection
	case owed:
		return FirstInspection
	}
	return NoInspection
}

// Owe is for a machine that is new to us.
func (i *Inspection) Owe() { i.State = inspectionState(true, i.Requested()) }

// Drop is for a machine that may be in use. One that a person asked for stays owed.
func (i *Inspection) Drop() { i.State = inspectionState(false, i.Requested()) }

// Request is for a new token.
func (i *Inspection) Request(token string, node *drift.Node) {
	*i = Inspection{State: Reinspection, Token: token, After: node.InspectionFinishedAt}
}

// End is for an inspection that has been made, or is no longer wanted.
func (i *Inspection) End() { *i = Inspection{Token: i.Token} }
