package plan

import (
	"fmt"
	"reflect"

	"github.com/metalsync/metalsync/internal/plan/forecast"
	"github.com/metalsync/metalsync/internal/plan/report"
)

// Audit says how a round in which hosts rested differs from one that decided them all, or is nil.
func (out *Output) Audit(full *Output) error {
	whole := func(o *Output) []any { return []any{len(o.Hosts), *o.Site, o.Notices, o.Rollouts, o.Unresolved} }
	if err := differs("the site", whole(out), whole(full)); err != nil {
		return err
	}
	for i, f := range full.Hosts {
		host := func(o *Output) []any {
			f := o.Hosts[i]
			return []any{f.Key, f.Node, f.Record, f.Neighbours, f.CanaryOf, *o.Decisions[i]}
		}
		got, want := host(out), host(full)
		if h := out.restingAt(i); h != nil {
			d := *full.Decisions[i]
			got, want = append(got, h.entry), append(want, report.Host(f, d, forecast.From(f, d, decide)))
		}
		if err := differs(f.Key, got, want); err != nil {
			return err
		}
	}
	return nil
}

func differs(subject string, got, want []any) error {
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			return fmt.Errorf("%s has the %T\n%+v\nbut a full round gives\n%+v", subject, got[i], got[i], want[i])
		}
	}
	return nil
}
