// Package e2e drives the built binary against a real Ironic and simulated machines. Its tests
// carry the build tag e2e, and "make e2e" runs them. Start at site_test.go.
package e2e
