package compare

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// machineFindings are those in which the BMC has a say. The node may be nil.
func machineFindings(f *facts.Facts, node *drift.Node) []drift.Finding {
	findings := drift.CompareMachine(f.Host, node, f.Machine)
	if f.Machine == nil || f.Record.Parts == nil {
		return findings
	}
	for _, p := range f.Record.Parts.Failed {
		finding := drift.Finding{Code: drift.FindingPart, Field: string(p.Kind) + " " + p.Slot, BMC: p.Health}
		if p.Serial != "" {
			finding.BMC += ", serial " + p.Serial
		}
		findings = append(findings, finding)
	}
	return findings
}
