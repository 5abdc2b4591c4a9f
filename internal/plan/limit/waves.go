package limit

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/plan/facts"
)

// Waves gives each host that a rollout will take down its place, as if every host took as long.
type Waves struct {
	site    *facts.Site
	aliases aliases
	// proven counts, by change, the hosts that have come through it or are placed as its canaries,
	// and canaryWave is the last wave with one of those.
	proven, canaryWave map[string]int

	size map[int]int
	down map[waveLabel]int
	// firstOpen is the first wave that is not full, and open that for one change and set of labels.
	firstOpen int
	open      map[string]int
}

type waveLabel struct {
	wave int
	labelValue
}

// NewWaves returns waves in which no host has a place yet.
func NewWaves(site *facts.Site, hosts []*facts.Facts) *Waves {
	w := &Waves{
		site: site, aliases: aliasesOf(hosts), proven: map[string]int{}, canaryWave: map[string]int{},
		size: map[int]int{}, down: map[waveLabel]int{}, firstOpen: 1, open: map[string]int{},
	}
	for i := range hosts {
		if r := &hosts[i].Record.Service; r.Completed != "" && r.Outage == nil {
			w.proven[w.aliases.of(r.Completed)]++
		}
	}
	for change, g := range gatesOf(site, hosts, w.aliases) {
		w.proven[change] = g.proven(site)
	}
	return w
}

// limitsOn returns the labels by which a host is limited, and the tightest limit of each.
func (w *Waves) limitsOn(f *facts.Facts) (labels []labelValue, limits []int) {
	for _, limit := range w.site.PerLabel {
		label, ok := limitedBy(f, limit)
		if i := slices.Index(labels, label); ok && i >= 0 {
			limits[i] = min(limits[i], limit.AtOnce)
		} else if ok {
			labels = append(labels, label)
			limits = append(limits, limit.AtOnce)
		}
	}
	return labels, limits
}

func (w *Waves) full(wave int, labels []labelValue, limits []int) bool {
	for i, label := range labels {
		if w.down[waveLabel{wave, label}] >= max(limits[i], 1) {
			return true
		}
	}
	return w.size[wave] >= max(w.site.AtOnce, 1)
}

// Place returns the wave of a host, and whether it is a canary. One that is down already is in the first.
func (w *Waves) Place(f *facts.Facts, change string) (wave int, canary bool) {
	change = w.aliases.of(change)
	labels, limits := w.limitsOn(f)
	wave, canary = 1, w.proven[change] < w.site.Canary
	if f.Record.Service.Outage == nil {
		key := fmt.Sprint(change, labels)
		wave = max(w.open[key], w.firstOpen)
		if !canary {
			wave = max(wave, w.canaryWave[change]+1)
		}
		for w.full(wave, labels, limits) {
			wave++
		}
		w.open[key] = wave
	}
	if canary {
		w.proven[change]++
		w.canaryWave[change] = max(w.canaryWave[change], wave)
	}
	w.size[wave]++
	for w.full(w.firstOpen, nil, nil) {
		w.firstOpen++
	}
	for _, label := range labels {
		w.down[waveLabel{wave, label}]++
	}
	return wave, canary
}
