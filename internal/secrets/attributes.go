package secrets

import (
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
)

// attributeQuotes find a BIOS attribute's name and value in an error. They go by the name, because
// an error outlives the commit that declared the value.
var attributeQuotes = []*regexp.Regexp{
	// Ironic lists the settings that did not apply as a Python dictionary, which may be cut short.
	regexp.MustCompile(`['"](?P<name>[\w./-]+)['"]: ?(?P<value>'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|\d+)`),
	// The messages of Redfish's base registry on a value that does not fit.
	regexp.MustCompile(`The value (?P<value>.*?) for the property (?P<name>\S+)`),
}

func scrubAttributes(text string) string {
	for _, quote := range attributeQuotes {
		name, value := 2*quote.SubexpIndex("name"), 2*quote.SubexpIndex("value")
		var clean strings.Builder
		done := 0
		for _, at := range quote.FindAllStringSubmatchIndex(text, -1) {
			if redact.SecretAttribute(text[at[name]:at[name+1]]) {
				clean.WriteString(text[done:at[value]] + redact.Mask)
				done = at[value+1]
			}
		}
		text = clean.String() + text[done:]
	}
	return text
}
