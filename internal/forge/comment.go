package forge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type comment struct {
	id           int64
	author, body string
}

type commentKey struct {
	number int
	marker string
}

type writtenComment struct {
	// login is who we were. Under another token it may not be ours.
	login  string
	id     int64
	digest [sha256.Size]byte
}

// SetComment makes a pull request carry one comment of ours with this marker and body. The marker
// is a short name, which the comment starts with, hidden in an HTML comment. A call that changes
// nothing makes no request, except for a read every quarter of an hour.
func (c *Client) SetComment(ctx context.Context, number int, marker, body string) error {
	return failed(fmt.Sprintf("comment on pull request %d", number), c.setComment(ctx, number, marker, body))
}

func (c *Client) setComment(ctx context.Context, number int, marker, body string) error {
	key, err := keyFor(number, marker)
	if err != nil {
		return err
	}
	if body, err = c.prepare(body); err != nil {
		return err
	}
	body = asStored(key.marker + "\n\n" + body)
	digest := sha256.Sum256([]byte(body))

	c.writing.Lock()
	defer c.writing.Unlock()
	current, err := c.findComment(ctx, key)
	if err != nil || current.digest == digest {
		return err
	}
	// If the reply is lost the outcome is unknown, and the next call must look before it writes.
	c.comments.Delete(key)
	id := current.id
	if id != 0 {
		err = c.api.editComment(ctx, number, id, body)
	}
	if hasStatus(err, http.StatusNotFound) {
		// It may have been deleted, but a 404 can also hide a lack of rights.
		if now, findErr := c.findComment(ctx, key); findErr == nil && now.id == 0 {
			id = 0
		}
	}
	if id == 0 {
		id, err = c.api.createComment(ctx, number, body)
	}
	if err == nil && id != 0 {
		c.comments.Set(key, writtenComment{current.login, id, digest})
	}
	return err
}

// HasComment reports whether a pull request carries a comment of ours with this marker.
func (c *Client) HasComment(ctx context.Context, number int, marker string) (bool, error) {
	key, err := keyFor(number, marker)
	if err != nil {
		return false, err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	found, err := c.findComment(ctx, key)
	return found.id != 0, failed(fmt.Sprintf("read the comments of pull request %d", number), err)
}

// Forget drops what is remembered of a pull request's comment.
func (c *Client) Forget(number int, marker string) {
	key, _ := keyFor(number, marker) // nothing is remembered under a bad marker
	c.comments.Delete(key)
}

// findComment returns our oldest comment with the marker, or a zero one. Anyone can copy a
// marker, so the author must match too.
func (c *Client) findComment(ctx context.Context, key commentKey) (writtenComment, error) {
	login, err := c.self(ctx)
	found := writtenComment{login: login}
	if err != nil {
		return found, err
	}
	if known, ok := c.comments.Get(key); ok && known.login == login {
		return known, nil
	}
	all, err := allPages(func(page int) ([]comment, int, error) { return c.api.comments(ctx, key.number, page) })
	if err != nil {
		return found, err
	}
	for _, one := range all {
		if one.id == 0 {
			return found, errors.New("the reply is not a list of comments")
		}
		ours := strings.EqualFold(one.author, login) && strings.HasPrefix(one.body, key.marker)
		if ours && (found.id == 0 || one.id < found.id) {
			found = writtenComment{login, one.id, sha256.Sum256([]byte(asStored(one.body)))}
		}
	}
	if found.id != 0 {
		c.comments.Set(key, found)
	}
	return found, nil
}

// keyFor takes a marker with or without the brackets of its HTML comment.
func keyFor(number int, marker string) (commentKey, error) {
	name := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(marker, "<!--"), "-->"))
	key := commentKey{number, "<!-- " + name + " -->"}
	if name == "" || strings.ContainsAny(name, "<>\r\n") || len(key.marker+"\n\n") > markerRoom {
		return key, fmt.Errorf("marker %q is not one short line without angle brackets", marker)
	}
	return key, nil
}
