package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// splitNumber parts "r1-07" into "r1-" and "07".
func splitNumber(name string) (stem, digits string) {
	stem = strings.TrimRight(name, "0123456789")
	return stem, name[len(stem):]
}

// compareNaturally puts r2 before r10.
func compareNaturally(a, b string) int {
	stemA, digitsA := splitNumber(a)
	stemB, digitsB := splitNumber(b)
	return cmp.Or(cmp.Compare(stemA, stemB), cmp.Compare(len(digitsA), len(digitsB)), cmp.Compare(digitsA, digitsB))
}

// ranges writes each run of three or more consecutive names as "r1-01..r1-40", and says how many
// names each item stands for.
func ranges(names []string) (items []string, sizes []int) {
	const shortestRun = 3
	names = slices.SortedFunc(slices.Values(names), compareNaturally)
	for len(names) > 0 {
		run := 1
		for run < len(names) && follows(names[run-1], names[run]) {
			run++
		}
		item := names[0] + ".." + names[run-1]
		if run < shortestRun {
			item, run = names[0], 1
		}
		items = append(items, item)
		sizes = append(sizes, run)
		names = names[run:]
	}
	return items, sizes
}

func follows(previous, name string) bool {
	stem, digits := splitNumber(previous)
	n, err := strconv.Atoi(digits)
	return err == nil && name == fmt.Sprintf("%s%0*d", stem, len(digits), n+1)
}
