package yamldoc

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestWord bounds a comparison, which costs the product of the lengths.
const longestWord = 256

// Closest returns the candidate that word is probably a misspelling of, or "".
func Closest(word string, candidates []string) string {
	if len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", likelyEdits(word)+1
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		if len(candidate) > longestWord {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// likelyEdits is one for every three letters, up to three.
func likelyEdits(word string) int {
	if len(word) == 4 || len(word) == 5 {
		return 2 // which two swapped letters count as
	}
	return min(len(word)/3, 3)
}

// Suggest returns the end of a message, such as `; did you mean "online"?`, or "".
func Suggest(word string, candidates []string) string {
	if guess := Closest(word, candidates); guess != "" {
		return fmt.Sprintf("; did you mean %q?", guess)
	}
	return ""
}
