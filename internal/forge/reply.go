package forge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
)

const (
	// maxErrorReply is how much of an error's body is read, and maxMessage how many characters are quoted.
	maxErrorReply = 64 << 10
	maxMessage    = 300
)

// screened lets through only an object or a list of objects. The libraries take null or nothing for
// an empty answer, and GitLab's panics on a null in a list.
func screened(resp *http.Response) (*http.Response, error) {
	redirect := resp.StatusCode >= http.StatusMultipleChoices
	silentWrite := resp.StatusCode == http.StatusNoContent && resp.Request.Method != http.MethodGet
	if redirect || silentWrite {
		return resp, nil
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	objects := make([]*struct{}, 1)
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		err = json.Unmarshal(body, &objects)
	} else {
		err = json.Unmarshal(body, &objects[0])
	}
	if err != nil || slices.Contains(objects, nil) {
		return nil, errors.New("the reply is not the API's JSON: check forge.url and any proxy")
	}
	return resp, nil
}

// replyMessage makes one short line of a JSON error. Anything else is a proxy's page, and left out.
func replyMessage(body io.Reader, token string) string {
	var reply map[string]any
	if json.NewDecoder(io.LimitReader(body, maxErrorReply)).Decode(&reply) != nil {
		return ""
	}
	var parts []string
	for _, key := range []string{"message", "errors", "error", "error_description"} {
		if v := reply[key]; v != nil {
			parts = append(parts, fmt.Sprint(v))
		}
	}
	return asTitle((&redact.Masker{With: "[token]"}).Add(token).Hide(strings.Join(parts, " ")), maxMessage)
}
