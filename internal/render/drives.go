package render

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/oneline"
)

const (
	maxDriveGroups = 20
	maxDriveLines  = 80
	maxDriveWidth  = 300
)

// driveSection shows what templates and networks would put on config drives.
func driveSection(r Review) section {
	s := section{head: "### Config drives\n\n"}
	hosts := hostsOf(r.after()).byName()
	var unshown []string
	for _, d := range r.Drives {
		if d.Lines == nil || len(s.items) == maxDriveGroups {
			unshown = append(unshown, d.Hosts...)
			continue
		}
		var notes []string
		if d.Example {
			notes = append(notes, "This is "+code(d.Hosts[0])+". The others have the same change, with their own values.")
		}
		if n := countFunc(d.Hosts, func(name string) bool { return awaitsReimage(hosts[name], d.Field) }); n > 0 {
			notes = append(notes, "It reaches "+count(n, "running host")+" only through a reimage.")
		}
		s.items = append(s.items, join("\n\n", "#### "+code(d.File)+" of "+some(d.Hosts, aFew, code), strings.Join(notes, " "), diffBlock(d.Lines))+"\n\n")
	}
	if unshown = slices.Compact(slices.Sorted(slices.Values(unshown))); len(unshown) > 0 {
		s.items = append(s.items, "Other differences are not shown, for "+some(unshown, namesInView, code)+". `metalsync render` prints a host's drive.\n\n")
	}
	return s
}

func countFunc(names []string, counts func(string) bool) (n int) {
	for _, name := range names {
		if counts(name) {
			n++
		}
	}
	return n
}

// awaitsReimage reports whether a host runs a deployment that keeps the part which it was given.
func awaitsReimage(h *drift.HostReport, field string) bool {
	return h != nil && slices.ContainsFunc(h.Findings, func(f drift.Finding) bool {
		return f.Code == drift.FindingDeployment && (f.Field == field || field == "networkData" && f.Field == "network")
	})
}

// diffBlock keeps each line's spaces. A line starts with its mark, and has no backtick, so none can end the block.
func diffBlock(lines []string) string {
	visible := func(r rune) rune {
		switch {
		case r == '`':
			return '\''
		case r == '\t', unicode.IsGraphic(r):
			return r
		}
		return utf8.RuneError
	}
	var b strings.Builder
	b.WriteString("```diff\n")
	for _, line := range lines[:min(len(lines), maxDriveLines)] {
		if line != "@@" {
			line = defuse(strings.Map(visible, oneline.Cut(line, maxDriveWidth, "…")), rawTriggers)
		}
		b.WriteString(line + "\n")
	}
	b.WriteString("```")
	if more := len(lines) - maxDriveLines; more > 0 {
		b.WriteString("\n\n_" + count(more, "more line") + " not shown._")
	}
	return b.String()
}
