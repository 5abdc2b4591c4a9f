// Package simulation holds the seeded simulation. Two agents work on a small fleet under a
// virtual clock while edits, grants, crashes, lost replies, outages and lost state come at random.
// An oracle that shares nothing with the planner checks every request against the ground truth.
//
//	go test ./internal/simulation -seeds 10000 -timeout 0   # what "make simulate" runs
//	go test ./internal/simulation -seed 42 -v               # replays one, with its story
package simulation
