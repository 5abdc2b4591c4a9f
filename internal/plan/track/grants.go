package track

import (
	"slices"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// observeGrants lets the kernel see which grants are waited on, and which changes are called off.
func observeGrants(f *facts.Facts) {
	switch r, grants := &f.Record, grant.OnOffer(f); {
	case len(grants.Tokens) == 0 && !r.Disks.Watching():
	case !f.Leaving && f.Host != nil && f.Host.Contested && !f.Declared():
		whole := f.Uncontested()
		observeGrants(whole)
		r.Disks = whole.Record.Disks
	case f.Declared():
		for _, token := range grants.Tokens {
			if f.Lapsed[token] {
				r.Tell(disks.CalledOff{Token: token})
			}
		}
		observeSkippedCommits(f)
		declared := declaredBy(f)
		if declared.Grants, declared.Secrets = grants, secretVersions(f); len(grants.Tokens) > 0 {
			declared.Claim = grant.Claim(f, "")
		}
		r.Tell(declared)
	case f.Leaving || f.Removed():
		r.Tell(disks.Declared{})
	}
}

// declaredBy is what a declaration alone says, with no price.
func declaredBy(f *facts.Facts) disks.Declared {
	declared := disks.Declared{Claim: grant.UnpricedClaim(f, "")}
	declared.Reasons, declared.Partial = grant.Purposes(f)
	// Otherwise the purposes that cannot be seen soon will be.
	if !declared.Partial || !f.Awaited && provision.AtRest(f.Node) {
		declared.Spec = facts.Declaration(f)
	}
	return declared
}

// secretVersions is nil for none, as the journal gives it back.
func secretVersions(f *facts.Facts) map[string]string {
	if len(f.Secrets.Versions) == 0 {
		return nil
	}
	return f.Secrets.Versions
}

// observeSkippedCommits ends the grants and the operation whose changes were called off between two
// passes. It may be shown the same commits again after a later grant has been spent.
func observeSkippedCommits(f *facts.Facts) {
	if len(f.Earlier) == 0 {
		return
	}
	r := &f.Record
	var waiting []string
	operating, firstBeside := false, map[string]string{}
	for _, version := range append(slices.Clone(f.Earlier), facts.Version{Host: f.Host, Offers: f.Offers}) {
		then, site := *f, *f.Site
		then.Site, then.Host, then.Named, site.Offers = &site, version.Host, nil, version.Offers
		if then = *then.Uncontested(); then.Host != nil && !then.Declared() {
			continue
		}
		followTokens(f, &then, firstBeside)
		then.Record.Service.StopNeedsGrant = r.Service.StopNeedsGrant && then.WantsStop()
		if r.Node.Presence == journal.LostRunning {
			// Its grants are for the machine as it will be once it is adopted again.
			then.Record.Tell(disks.Adopted{})
		}
		// A grant that has been taken out of the inventory is still waited on.
		then.Supposed = waiting
		wanted := grant.Awaited(&then)
		for _, token := range waiting {
			if !slices.Contains(wanted, token) {
				r.Tell(disks.CalledOff{Token: token})
			}
		}
		waiting = wanted
		if r.Disks.Operating() && !r.Disks.OperatingSince(f.Commit) {
			operating = followOperation(r, &then, operating)
		}
	}
}

// followTokens notes the change that each token was first committed beside, and tells the kernel of
// those beside which this commit has another. That also holds for a token that fits no state yet.
func followTokens(f, then *facts.Facts, firstBeside map[string]string) {
	var change string
	if then.Host != nil {
		change = grant.UnpricedClaim(then, "").Change()
	}
	offered := grant.OnOffer(f)
	for _, token := range offered.Tokens {
		if first := firstBeside[token]; first == "" && slices.Contains(grant.OnOffer(then).Tokens, token) {
			firstBeside[token] = change
		} else if first != "" && first != change && !f.Record.Disks.Ended(token, offered) {
			f.Record.Tell(disks.Overtaken{Token: token, First: first, Next: change, Now: f.Now})
		}
	}
}

// followOperation ends the operation if an earlier commit had it and this one has not, and reports
// whether this one has.
func followOperation(r *journal.Record, then *facts.Facts, had bool) bool {
	var declared disks.Declared
	if then.Host != nil {
		declared = declaredBy(then)
	}
	// The readings and the secrets are not that commit's.
	declared.Partial = true
	fits, spent := r.Disks.Apply(declared).Operating(), r.Disks.Spent()
	if had && !fits {
		r.Tell(declared)
	}
	return fits && (had || len(spent) > 0 && slices.Contains(grant.OnOffer(then).Tokens, spent[len(spent)-1]))
}
