// Package e2e drives the built binary against a real Ironic and simulated machines. Its tests
// carry the build tag e2e, and "make e2e" runs them. Start at site_test.go.
//
// METALSYNC_BIN names a binary to test instead of building one. METALSYNC_SHOW=1 logs the output
// of every run, and not only of those in a failed test.
package e2e
