// Package simulation holds the seeded simulation. Agents work on three machines under a virtual
// clock while edits, grants, changes by hand, crashes, outages and restores come at random.
//
// The oracle (oracle*_test.go) knows what the machines hold and what Git says, and reads nothing that
// the agent stores. It has no exceptions. What no observer could foresee is never injected, and
// rules_test.go says what that is.
//
//	go test ./internal/simulation -seeds 10000 -timeout 0   # what "make simulate" runs
//	go test ./internal/simulation -run TestSeeds -seed 42 -v # replays one, and cuts a failure down
package simulation
