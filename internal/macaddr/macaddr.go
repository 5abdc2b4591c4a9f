// Package macaddr reads MAC addresses in the forms that people and vendors write them.
package macaddr

import (
	"errors"
	"regexp"
	"strings"
)

var forms = regexp.MustCompile(`^(?:[0-9a-f]{2}(?:[:. -][0-9a-f]{2}){5}|[0-9a-f]{4}(?:[.-][0-9a-f]{4}){2}|[0-9a-f]{6}-?[0-9a-f]{6})$`)

// Parse returns a MAC address in lower case with colons. It takes either case, and colons,
// dashes, dots or no separators.
func Parse(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !forms.MatchString(text) {
		return "", errors.New("expected a MAC address of 12 hexadecimal digits, such as 52:54:00:12:34:56")
	}
	mac := make([]byte, 0, 17)
	for _, c := range []byte(text) {
		if strings.IndexByte(":. -", c) >= 0 {
			continue
		}
		if len(mac)%3 == 2 {
			mac = append(mac, ':')
		}
		mac = append(mac, c)
	}
	return string(mac), nil
}
