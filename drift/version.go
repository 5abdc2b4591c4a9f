package drift

import (
	"regexp"
	"slices"
	"strings"
)

// The words of a firmware version, in lower case.
var (
	versionLabel = regexp.MustCompile(`\b(ilo ?\d+|bios|date|version|ver|rev)\b[.:]?`)
	// lenovoPair is a build and its number, as in 22J-1.51.
	lenovoPair   = regexp.MustCompile(`\b((?:[a-z0-9]{4})?\d\d[a-z])-(\d+\.\d+)\b`)
	lenovoBuild  = regexp.MustCompile(`^(?:[a-z0-9]{4})?\d\d[a-z]$`)
	dottedNumber = regexp.MustCompile(`^v?(\d+(?:\.\d+)+)$`)
	datePart     = regexp.MustCompile(`^(\d+[/-]\d+[/-]\d+|\d\d?|20\d\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$`)
	preRelease   = regexp.MustCompile(`^(alpha|beta|rc|debug|test|dev)\d*$`)
)

// SameVersion reports whether a declared firmware version names the one that a BMC gives. Vendors
// write one version in several ways: "2.72" is also "iLO 5 v2.72" and "2.72 Sep 04 2022". The
// declared one may leave out labels, dates and builds, and may add only a date.
func SameVersion(declared, given string) bool {
	if strings.EqualFold(strings.TrimSpace(declared), strings.TrimSpace(given)) {
		return true
	}
	want, have := versionWords(declared), versionWords(given)
	named := false
	for _, word := range want {
		switch {
		case slices.ContainsFunc(have, func(other string) bool { return sameWord(word, other) }):
			named = named || dottedNumber.MatchString(word) || lenovoBuild.MatchString(word)
		case !datePart.MatchString(word) || slices.ContainsFunc(have, datePart.MatchString):
			return false
		}
	}
	return named && !slices.ContainsFunc(have, func(word string) bool { return preRelease.MatchString(word) && !slices.Contains(want, word) })
}

func versionWords(version string) []string {
	version = lenovoPair.ReplaceAllString(versionLabel.ReplaceAllString(strings.ToLower(version), " "), "$1 $2")
	words := strings.FieldsFunc(version, func(r rune) bool { return strings.ContainsRune(" \t(),", r) })
	for i, word := range words {
		if m := dottedNumber.FindStringSubmatch(word); m != nil {
			words[i] = plainNumber(strings.Split(m[1], "."))
		}
	}
	return words
}

// sameWord takes Lenovo's build 22J for U8E122J, which also names the board.
func sameWord(declared, given string) bool {
	return declared == given || lenovoBuild.MatchString(declared) && lenovoBuild.MatchString(given) && strings.HasSuffix(given, declared)
}

// plainNumber takes the padding off the parts of a version.
func plainNumber(parts []string) string {
	// Mellanox's 24.40.1000 is 24.40.10.00 to Dell and Supermicro.
	if len(parts) == 3 && len(parts[2]) == 4 {
		parts = []string{parts[0], parts[1], parts[2][:2], parts[2][2:]}
	}
	for i, part := range parts {
		// A version of two parts may be a decimal, in which 1.01 is not 1.1.
		if i == 0 || len(parts) > 2 {
			parts[i] = strings.TrimLeft(part[:len(part)-1], "0") + part[len(part)-1:]
		}
	}
	for len(parts) > 2 && parts[len(parts)-1] == "0" {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts, ".")
}

// FirmwareVersion returns the version of a component as a host names it, or "".
func (m *Machine) FirmwareVersion(component string) string {
	if component == "bios" && m.Firmware[component] == "" {
		return m.BIOSVersion
	}
	if version := m.Firmware[component]; version != "" {
		return version
	}
	return m.Firmware[strings.TrimPrefix(component, "nic:")]
}
