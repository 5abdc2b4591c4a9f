package ironic

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// Minor versions of the API.
const (
	// oldestVersion is the first that builds a config drive.
	oldestVersion = 56
	newestVersion = 115

	shardsSince       = 82
	portsByGroupSince = 99
)

var errVersionChanged = errors.New("the API version of Ironic has changed")

func (c *Client) negotiate(ctx context.Context) (int, error) {
	var answer struct {
		Version struct {
			Newest string `json:"version"`
			Oldest string `json:"min_version"`
		} `json:"version"`
	}
	r := request{method: http.MethodGet, into: &answer}
	if err := c.send(ctx, 0, r); err != nil {
		return 0, err
	}
	oldest, newest := minorOf(answer.Version.Oldest), minorOf(answer.Version.Newest)
	switch {
	case newest == 0:
		return 0, r.malformed(errors.New("it names no API version; is this the URL of Ironic?"))
	case newest < oldestVersion:
		return 0, fail(Refused, "this Ironic has API 1.%d, and 1.%d or later is needed", newest, oldestVersion)
	case oldest > newestVersion:
		return 0, fail(Refused, "this Ironic needs API 1.%d, and metalsync knows 1.%d at most", oldest, newestVersion)
	}
	version := min(newest, newestVersion)
	c.version.Store(int64(version))
	return version, nil
}

func minorOf(version string) int {
	text, ok := strings.CutPrefix(version, "1.")
	minor, err := strconv.Atoi(text)
	if !ok || err != nil {
		return 0
	}
	return minor
}

// versionOtherThan negotiates unless another caller has already replaced the stale version.
func (c *Client) versionOtherThan(ctx context.Context, stale int) (int, error) {
	if version := int(c.version.Load()); version != stale {
		return version, nil
	}
	if err := c.negotiating.enter(ctx); err != nil {
		return 0, err
	}
	defer c.negotiating.leave()
	if version := int(c.version.Load()); version != stale {
		return version, nil
	}
	return c.negotiate(ctx)
}

// atVersion runs do once. A refusal that a downgrade of Ironic explains becomes Busy.
func (c *Client) atVersion(ctx context.Context, do func(version int) error) error {
	version, err := c.versionOtherThan(ctx, 0)
	if err != nil {
		return err
	}
	err = do(version)
	if statusOf(err) != http.StatusNotAcceptable {
		return err
	}
	current, negotiationErr := c.versionOtherThan(ctx, version)
	if negotiationErr == nil && current != version {
		return &Error{Kind: Busy, Message: errVersionChanged.Error(), cause: errVersionChanged}
	}
	return err
}

// read is atVersion for what may be repeated.
func (c *Client) read(ctx context.Context, do func(version int) error) error {
	err := c.atVersion(ctx, do)
	if errors.Is(err, errVersionChanged) {
		return c.atVersion(ctx, do)
	}
	return err
}
