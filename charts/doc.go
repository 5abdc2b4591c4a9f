// Package charts holds the Helm chart, and has no code but its tests.
package charts
