//go:build e2e

package main

import (
	"fmt"
	"time"
)

// show prints a measurement.
func show(what string, value any) { fmt.Printf("  %-42s%v\n", what, value) }

// atMost prints a figure beside its target.
func (b *bench) atMost(what string, value, target float64, unit string) {
	b.judge(what, value <= target, fmt.Sprintf("%.2f%s, target %g%[2]s or less", value, unit, target))
}

// judge counts a missed target, unless the work was scaled.
func (b *bench) judge(what string, met bool, figures string) {
	switch {
	case b.scale != 1:
		show(what, figures)
	case met:
		show(what, figures+": met")
	default:
		show(what, figures+": MISSED")
		b.missed++
	}
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
