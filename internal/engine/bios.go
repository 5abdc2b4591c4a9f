package engine

import (
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// quotedSetting matches a BIOS setting as Python prints it in Ironic's errors: 'NAME': 'VALUE' when
// it was not applied, and 'name': 'NAME', 'value': 'VALUE' among the arguments of a failed step.
var quotedSetting = regexp.MustCompile(`(?:'name': '([^']+)', 'value'|'([^' ]+)'): ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)

// withoutBIOSSecrets hides the values of secret attributes, even those that are no longer declared.
func withoutBIOSSecrets(text string, host *inventory.Host) string {
	text = quotedSetting.ReplaceAllStringFunc(text, func(setting string) string {
		if parts := quotedSetting.FindStringSubmatch(setting); redact.SecretAttribute(parts[1] + parts[2]) {
			return strings.TrimSuffix(setting, parts[3]) + "(secret)"
		}
		return setting
	})
	if host == nil {
		return text
	}
	// A BMC that refuses a value quotes it in words of its own.
	for name, value := range host.Spec.BIOS {
		if value != "" && redact.SecretAttribute(name) {
			text = strings.ReplaceAll(text, value, "(secret)")
		}
	}
	return text
}
