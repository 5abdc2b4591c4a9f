package redfish

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxMembers = 1000
	maxPages   = 200
)

// members lists a collection through all its pages, each member once. With an error it returns
// those found so far.
func (v *visit) members(link string) ([]document, error) {
	var members []document
	pages, seen := map[string]bool{}, map[string]bool{}
	for next := link; ; {
		if pages[next] || len(pages) == maxPages {
			return members, failf(Malformed, "the pages of %s do not end", link)
		}
		pages[next] = true
		page, err := v.get(next)
		if err != nil {
			return members, err
		}
		listed := page.objects("Members")
		if len(members)+len(listed) > maxMembers {
			return members, failf(Malformed, "%s has over %d members", link, maxMembers)
		}
		for _, member := range listed {
			if id := strings.TrimSuffix(member.self(), "/"); id == "" || !seen[id] {
				seen[id] = true
				members = append(members, member)
			}
		}
		if next, err = nextPage(page, link); err != nil {
			return members, err
		}
		if next != "" {
			continue
		}
		if len(members) == 0 && !saysEmpty(page) || len(pages) > 1 && !page.has("Members") {
			return members, failf(Malformed, "%s does not list its members", link)
		}
		return members, nil
	}
}

// nextPage returns "" after the last page. A link that makes no sense is an error, or part of a
// collection would pass for the whole.
func nextPage(page document, collection string) (string, error) {
	for _, key := range []string{"Members@odata.nextLink", "@odata.nextLink"} {
		switch next := page.link(key); {
		case strings.HasPrefix(next, "?"):
			path, _, _ := strings.Cut(collection, "?")
			return path + next, nil
		case next != "":
			return next, nil
		case page.has(key) && string(page[key]) != `""`:
			return "", failf(Malformed, "the link to the next page of %s makes no sense", collection)
		}
	}
	return "", nil
}

// saysEmpty is the only use of the count, which is too often wrong to check a list against.
func saysEmpty(page document) bool {
	const count = "Members@odata.count"
	return page.count(count) == 0 && (page.has("Members") || page.has(count))
}

// expandedMembers is members, in one request where the BMC offers $expand and gets it right.
func (v *visit) expandedMembers(link string) ([]document, error) {
	// A root that cannot be read only costs the short cut.
	root, _ := v.rootFacts()
	if root.expand == "" || v.turn.botchesExpand || v.halt != nil || link == "" || strings.ContainsAny(link, "?#") {
		return v.members(link)
	}
	expanded, expandErr := v.members(link + "?" + root.expand)
	if expandErr == nil && len(expanded) > 0 && !slices.ContainsFunc(expanded, func(d document) bool { return d.self() == "" }) {
		return expanded, nil
	}
	members, err := v.members(link)
	if v.hung || err == nil && (expandErr != nil || len(members) > 0) {
		v.turn.botchesExpand = true
	}
	return members, err
}

// eachMember visits every member that can be read, and returns the first failure. A member that
// came inline is used as it is if it has the key that the caller is after.
func (v *visit) eachMember(link, key string, use func(document) error) error {
	members, err := v.expandedMembers(link)
	return cmp.Or(err, v.each(members, key, use))
}

func (v *visit) each(links []document, key string, use func(document) error) error {
	var first error
	for _, doc := range links {
		var err error
		if _, inline := doc[key]; !inline {
			doc, err = v.get(doc.self())
		}
		if err == nil && len(doc) == 0 {
			err = failf(Malformed, "a listed resource is empty")
		}
		if err == nil {
			err = use(doc)
		}
		first = cmp.Or(first, err)
	}
	return first
}
