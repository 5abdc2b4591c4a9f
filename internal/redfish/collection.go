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
func (t tree) members(link string) ([]document, error) {
	var members []document
	pages, seen := map[string]bool{}, map[string]bool{}
	next := link
	for {
		if pages[next] || len(pages) == maxPages {
			return members, failf(Malformed, "the pages of %s do not end", link)
		}
		pages[next] = true
		page, err := t.conn.get(next)
		if err != nil && len(pages) > 1 {
			return members, ofMember(err)
		} else if err != nil {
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
		unexplainedNone := len(members) == 0 && !saysEmpty(page)
		blankLastPage := len(pages) > 1 && !page.has("Members")
		if unexplainedNone || blankLastPage {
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
		case page.has(key) && page[key] != `""`:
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
func (t tree) expandedMembers(link string) ([]document, error) {
	// A root that cannot be read only costs the short cut.
	root, _ := t.rootFacts()
	offered := root.expand != "" && !t.memory.botchesExpand
	plainLink := link != "" && !strings.ContainsAny(link, "?#")
	if !offered || !plainLink || t.conn.halt != nil {
		return t.members(link)
	}
	expanded, expandErr := t.members(link + "?" + root.expand)
	anyNameless := slices.ContainsFunc(expanded, func(d document) bool { return d.self() == "" })
	if expandErr == nil && len(expanded) > 0 && !anyNameless {
		return expanded, nil
	}
	members, err := t.members(link)
	plainDidBetter := err == nil && (expandErr != nil || len(members) > 0)
	if plainDidBetter || t.conn.hung {
		t.memory.botchesExpand = true
	}
	return members, err
}

// eachMember visits every member that can be read, and returns the first failure. key is as for resolve.
func (t tree) eachMember(link, key string, use func(document) error) error {
	members, firstErr := t.expandedMembers(link)
	for _, member := range members {
		doc, err := t.resolve(member, key)
		if err == nil {
			err = use(doc)
		}
		firstErr = cmp.Or(firstErr, ofMember(err))
	}
	return firstErr
}

// resolve follows a link, unless it came with the key that the caller is after.
func (t tree) resolve(link document, key string) (document, error) {
	if _, inline := link[key]; inline {
		return link, nil
	}
	doc, err := t.conn.get(link.self())
	if err == nil && len(doc) == 0 {
		return nil, failf(Malformed, "a listed resource is empty")
	}
	return doc, err
}
