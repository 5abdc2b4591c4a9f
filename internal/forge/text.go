package forge

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/textfile"
)

// markerRoom is kept free in every body for the marker.
const markerRoom = 256

// BodyLimit is the number of bytes that a comment or a description may hold, besides the marker.
func (c *Client) BodyLimit() int {
	switch c.repo.kind {
	case kindGitHub:
		// The limit is in characters, which are never more than the bytes.
		return 65536 - markerRoom
	case kindGitLab:
		// GitLab takes a million characters. Half leaves room for escaping quick actions.
		return 500_000
	default:
		// Gitea sets no limit, but older installations on MySQL store this much.
		return 65535 - markerRoom
	}
}

// quickAction is wider than \w and \s, as Ruby folds case in all of Unicode and counts \v as a space.
var quickAction = regexp.MustCompile(`(?m)^/[\pL\d_]+([\s\v]|$)`)

// prepare returns a body as it is to be stored.
func (c *Client) prepare(body string) (string, error) {
	if len(body) > c.BodyLimit() {
		return "", fmt.Errorf("the text has %d bytes, and the forge takes %d", len(body), c.BodyLimit())
	}
	body = asStored(strings.ReplaceAll(strings.ToValidUTF8(body, "?"), "\x00", ""))
	if c.repo.kind == kindGitLab {
		// GitLab would run a line such as "/merge" with the token's rights.
		body = quickAction.ReplaceAllString(body, `\$0`)
	}
	return body, nil
}

// asStored removes the differences that forges make to a text when they store it.
func asStored(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(text, "\r", ""))
}

// asTyped removes what an editor adds to a secret that is saved in a file.
func asTyped(secret string) string {
	return strings.TrimSpace(string(textfile.Decode([]byte(secret))))
}

// asTitle fits text to a title or a status, where GitHub refuses characters of four bytes. Invisible
// ones stay, because they are what keeps an escaped name from being a mention.
func asTitle(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r):
			return ' '
		case r > 0xffff:
			return '?'
		}
		return r
	}, text)
	return oneline.Fit(strings.Join(strings.Fields(text), " "), limit)
}
