package discovery

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/inventory"
)

// delivery is what the manifest says of a machine.
type delivery struct {
	// row is nil if none fits, or if it cannot be told which.
	row       *convert.Ordered
	ambiguous bool
}

// matchManifest pairs rows with machines, and notes the rows that are left.
func (c *comparison) matchManifest() map[*machine]delivery {
	if c.o.Manifest == nil {
		return nil
	}
	machines := index[*machine]{}
	for _, m := range c.machines {
		machines.add(m, append(m.marks(), "BMC "+m.address.Host))
	}
	deliveries := map[*machine]delivery{}
	for i := range c.o.Manifest.Rows {
		row := &c.o.Manifest.Rows[i]
		marks := marksOf([]string{row.Serial, row.ServiceTag}, "", []string{row.MAC})
		best := bestFits(row, machines.find(append(marks, "BMC "+row.BMC.Host)))
		for _, m := range best {
			if _, taken := deliveries[m]; taken || len(best) > 1 {
				deliveries[m] = delivery{ambiguous: true}
			} else {
				deliveries[m] = delivery{row: row}
			}
		}
		// A delivery may span several networks, and the others may have been declared already.
		elsewhere := slices.ContainsFunc(c.hosts.find(marks), func(h *inventory.Host) bool { return !c.visited[h] })
		if len(best) == 0 && !elsewhere {
			c.Missing = append(c.Missing, *row)
		}
	}
	return deliveries
}

func bestFits(row *convert.Ordered, machines []*machine) (best []*machine) {
	bestFit := 1
	for _, m := range machines {
		switch fit := fitOf(row, m); {
		case fit > bestFit:
			best, bestFit = []*machine{m}, fit
		case fit == bestFit:
			best = append(best, m)
		}
	}
	return best
}

// fitOf is 0 for a machine that is not the row's. A label counts for more than a MAC, and that for
// more than an address, which only says where the machine was meant to be.
func fitOf(row *convert.Ordered, m *machine) (fit int) {
	switch {
	case m.hasLabel(row.Serial) || m.hasLabel(row.ServiceTag):
		fit = 4
	case row.Serial+row.ServiceTag != "" && m.label() != "":
		return 0
	}
	if m.HasMAC(row.MAC) {
		fit += 2
	} else if fit == 0 && row.MAC != "" && listsAllNICs(m) {
		return 0
	}
	if row.BMC.Host == m.address.Host && (row.BMC.System == "" || strings.EqualFold(row.BMC.System, m.address.System)) {
		fit++
	}
	return fit
}
