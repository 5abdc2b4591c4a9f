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

// negotiate reads the version document itself: gophercloud's discovery drops the error of a request
// that failed, and with it the difference between a wrong password and an Ironic that is down.
func (a *api) negotiate(ctx context.Context) (int, error) {
	var answer struct {
		Version struct {
			Newest string `json:"version"`
			Oldest string `json:"min_version"`
		} `json:"version"`
	}
	r := request{into: &answer}
	if err := a.send(ctx, 0, r); err != nil {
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
	a.version.Store(int64(version))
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
func (a *api) versionOtherThan(ctx context.Context, stale int) (int, error) {
	if version := int(a.version.Load()); version != stale {
		return version, nil
	}
	if err := a.negotiating.Acquire(ctx, 1); err != nil {
		return 0, networkError(Unreachable, "Ironic", err)
	}
	defer a.negotiating.Release(1)
	if version := int(a.version.Load()); version != stale {
		return version, nil
	}
	return a.negotiate(ctx)
}

// atVersion runs do once. A refusal that a downgrade of Ironic explains becomes Busy.
func (a *api) atVersion(ctx context.Context, do func(version int) error) error {
	version, err := a.versionOtherThan(ctx, 0)
	if err != nil {
		return err
	}
	err = do(version)
	if statusOf(err) != http.StatusNotAcceptable {
		return err
	}
	current, negotiationErr := a.versionOtherThan(ctx, version)
	if negotiationErr == nil && current != version {
		return &Error{Kind: Busy, Message: errVersionChanged.Error(), cause: errVersionChanged}
	}
	return err
}

// read is atVersion for what may be repeated.
func (a *api) read(ctx context.Context, do func(version int) error) error {
	err := a.atVersion(ctx, do)
	if errors.Is(err, errVersionChanged) {
		return a.atVersion(ctx, do)
	}
	return err
}
