package query

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

var (
	dottedNumber = regexp.MustCompile(`(\d+(?:\.\d+)+)(-?[a-z]+\d*)?`)
	// build is a version without dots, such as 1204, A07 or DL63.
	build      = regexp.MustCompile(`^v?([a-z]*)(\d+)([a-z]*)$`)
	preRelease = regexp.MustCompile(`^-?(alpha|beta|rc|debug|test|dev)`)
	pieces     = regexp.MustCompile(`\d+|[a-z]+`)
)

// version is the part of a vendor's text that has an order, as 2.72 is in "U30 v2.72 (09/29/2022)".
type version struct {
	series  string
	numbers []string
	suffix  string
}

func parseVersion(text string) (version, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if m := dottedNumber.FindStringSubmatch(text); m != nil {
		return version{numbers: strings.Split(m[1], "."), suffix: m[2]}, true
	}
	if m := build.FindStringSubmatch(text); m != nil {
		return version{m[1], m[2:3], m[3]}, true
	}
	return version{}, false
}

// compareVersions is false where the two have no order, such as A07 and 2.1.
func compareVersions(given, asked string) (int, bool) {
	if drift.SameVersion(asked, given) {
		return 0, true
	}
	a, ok := parseVersion(given)
	b, _ := parseVersion(asked)
	if !ok || a.series != b.series {
		return 0, false
	}
	a.numbers, b.numbers = splitLike(a.numbers, b.numbers), splitLike(b.numbers, a.numbers)
	// A pre-release comes before the bare number, and any other suffix after it.
	rank := func(suffix string) int {
		if preRelease.MatchString(suffix) {
			return -1
		}
		return min(len(suffix), 1)
	}
	return cmp.Or(comparePieces(a.numbers, b.numbers), cmp.Compare(rank(a.suffix), rank(b.suffix)),
		comparePieces(pieces.FindAllString(a.suffix, -1), pieces.FindAllString(b.suffix, -1))), true
}

// splitLike writes Mellanox's 24.40.1000 as Dell's 24.40.10.00, if the other version is in that form.
func splitLike(numbers, other []string) []string {
	if len(numbers) == 3 && len(numbers[2]) == 4 && len(other) == 4 {
		return []string{numbers[0], numbers[1], numbers[2][:2], numbers[2][2:]}
	}
	return numbers
}

// comparePieces compares numbers of any length, and takes a missing one for zero.
func comparePieces(a, b []string) int {
	at := func(list []string, i int) string {
		if i >= len(list) {
			return ""
		}
		return strings.TrimLeft(list[i], "0")
	}
	for i := range max(len(a), len(b)) {
		x, y := at(a, i), at(b, i)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}
