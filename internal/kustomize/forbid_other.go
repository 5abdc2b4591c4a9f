//go:build !unix

package kustomize

// forbidOpening does nothing: there is no limit on descriptors.
func forbidOpening() {}
