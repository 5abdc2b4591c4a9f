package redfish

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

const (
	// entriesKept is how many of the latest entries are kept, and again of the latest that are not "OK".
	entriesKept = 20
	maxLogs     = 4
	maxLogPages = 8
)

// otherLog matches the Ids of logs that are not about the hardware: of logins, dumps, the console
// and the BMC's own doings.
var otherLog = regexp.MustCompile(`(?i)audit|dump|journal|postcode|hostlogger|security|diagnos|maintenance|^(SL|IEL)$`)

// readLog joins the system's logs and its managers', since vendors keep the event log under either.
func (p partReader) readLog() error {
	p.readBootProgress()
	managers, firstErr := p.managers()
	var entries []drift.LogEntry
	logs := 0
	for _, owner := range append([]document{p.system.document}, managers...) {
		if !owner.has("LogServices") {
			continue
		}
		services, err := p.tree.expandedMembers(owner.link("LogServices"))
		firstErr = cmp.Or(firstErr, err)
		for _, service := range services {
			if logs == maxLogs || otherLog.MatchString(memberID(service)) {
				continue
			}
			service, err := p.tree.resolve(service, "Entries")
			if firstErr = cmp.Or(firstErr, ofMember(err)); service.has("Entries") {
				found, err := p.tree.latestEntries(service.link("Entries"))
				entries, firstErr = append(entries, found...), cmp.Or(firstErr, err)
				logs++
			}
		}
	}
	p.machine.Log = latestOf(entries)
	return firstErr
}

func (p partReader) readBootProgress() {
	progress := p.system.object("BootProgress")
	// "None" is a state here, and no filler.
	state := oneLine(progress.scalar("LastState"), maxText)
	if state == "OEM" {
		state = cmp.Or(progress.text("OemLastState"), state)
	}
	if state != "" {
		p.machine.BootProgress = &drift.BootProgress{State: state, At: progress.time("LastStateTime")}
	}
}

// time is zero for what a BMC gives before its clock is set.
func (d document) time(key string) time.Time {
	at, err := time.Parse(time.RFC3339, d.text(key))
	if err != nil || at.Year() < 1990 || at.Year() > 2200 {
		return time.Time{}
	}
	return at.UTC().Truncate(time.Second)
}

// latestOf drops the entries that two logs share, and all but the latest.
func latestOf(entries []drift.LogEntry) (kept []drift.LogEntry) {
	slices.SortStableFunc(entries, func(a, b drift.LogEntry) int { return a.At.Compare(b.At) })
	faults := 0
	for _, entry := range slices.Backward(entries) {
		fault := entry.Severity != "OK" && faults < entriesKept
		if (fault || len(kept) < entriesKept) && entry.Message != "" && !slices.Contains(kept, entry) {
			kept = append(kept, entry)
			if fault {
				faults++
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

// latestEntries returns the end of a log, the oldest first. Redfish leaves the order to the BMC.
func (t tree) latestEntries(link string) ([]drift.LogEntry, error) {
	page, err := t.conn.get(link)
	members := page.objects("Members")
	if len(members) == 0 {
		return nil, err
	}
	if newestFirst, err := t.startsWithNewest(members); err != nil {
		return nil, err
	} else if newestFirst {
		slices.Reverse(members)
	} else if members, err = t.lastPages(link, page); err != nil {
		return nil, err
	}
	var entries []drift.LogEntry
	for i, member := range members {
		// Entries should come whole, and cost a request each where they do not.
		if i >= len(members)-entriesKept {
			var memberErr error
			member, memberErr = t.resolve(member, "Message")
			err = cmp.Or(err, ofMember(memberErr))
		}
		entries = append(entries, entryOf(member))
	}
	return entries, err
}

func entryOf(d document) drift.LogEntry {
	return drift.LogEntry{
		At: cmp.Or(d.time("Created"), d.time("EventTimestamp")), Severity: spelt(d.scalar("Severity"), healths...),
		Message: cmp.Or(d.text("Message"), d.text("MessageId")),
	}
}

// startsWithNewest goes by the entries' numbers where their times do not tell.
func (t tree) startsWithNewest(members []document) (bool, error) {
	first, firstErr := t.resolve(members[0], "Message")
	last, lastErr := t.resolve(members[len(members)-1], "Message")
	order := cmp.Compare(first.count("Id"), last.count("Id"))
	if from, to := entryOf(first).At, entryOf(last).At; !from.IsZero() && !to.IsZero() {
		order = cmp.Or(from.Compare(to), order)
	}
	return order > 0, ofMember(cmp.Or(firstErr, lastErr))
}

// lastPages returns the members at the end of a collection. It skips ahead where the BMC lets it.
func (t tree) lastPages(link string, page document) (members []document, _ error) {
	size, total := len(page.objects("Members")), page.count("Members@odata.count")
	if next, _ := nextPage(page, link); next != "" && total > 2*size && !strings.Contains(link, "?") {
		if end, _ := t.conn.get(link + "?$skip=" + strconv.Itoa(total-size)); len(end.objects("Members")) > 0 {
			page = end
		}
	}
	for range maxLogPages {
		members = append(members, page.objects("Members")...)
		next, err := nextPage(page, link)
		if next == "" {
			return members, err
		}
		if page, err = t.conn.get(next); err != nil {
			return nil, ofMember(err)
		}
	}
	return nil, failf(Malformed, "the end of %s is over %d pages away", link, maxLogPages)
}
