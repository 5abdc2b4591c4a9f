package facts

import (
	"reflect"

	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// digests are those of one declaration, as far as they have been asked for.
type digests struct {
	host                         *inventory.Host
	intent, details, declaration string
	// attempt was made of the host and of attemptOf.
	attempt   string
	attemptOf [3]any
}

// KeepDigests has the facts and their copies work out each digest of the host once, which pays in a
// forecast. They must then stay with one goroutine.
func KeepDigests(f *Facts) { f.digests = &digests{host: f.Host} }

func digestsOf(f *Facts) *digests {
	if f.digests != nil && f.digests.host == f.Host {
		return f.digests
	}
	return &digests{}
}

// Intent is hostfield.Intent of the host.
func Intent(f *Facts) (intent, details string) {
	d := digestsOf(f)
	if d.intent == "" {
		d.intent, d.details = hostfield.Intent(f.Spec(), f.WantedImage())
	}
	return d.intent, d.details
}

// Declaration is hostfield.Declaration of the host.
func Declaration(f *Facts) string {
	d := digestsOf(f)
	if d.declaration == "" {
		d.declaration = hostfield.Declaration(f.Host)
	}
	return d.declaration
}

// AttemptKey changes with anything that could cure a failure.
func (f *Facts) AttemptKey() string {
	d, info := digestsOf(f), f.SiteDriverInfo()
	if of := [...]any{journal.ShortVersion(f.Secrets.Version), info["deploy_iso"], info["deploy_ramdisk"]}; d.attempt == "" || !reflect.DeepEqual(of, d.attemptOf) {
		values := append([]any{hostfield.Attempt(*f.Spec()), f.Host.Name}, of[:]...)
		d.attempt, d.attemptOf = journal.Digest(append(values, hostfield.Rendered(f.Host)...)...), of
	}
	return d.attempt
}
