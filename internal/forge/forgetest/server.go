package forgetest

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
)

type object = map[string]any

// call is one request to a route.
type call struct {
	*http.Request
	header http.Header // of the reply
	fields object      // of the JSON body
	pull   *Pull       // if the path has a {number}
}

func (c call) text(name string) string {
	text, _ := c.fields[name].(string)
	return text
}

func (c call) has(name string) bool { return c.fields[name] != nil }

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && r.URL.Path != gitHubGraphQL
}

func (f *server) serve(w http.ResponseWriter, r *http.Request) {
	defer f.lock()()
	f.requests++
	if isWrite(r) {
		f.writes++
	}
	switch {
	case f.down:
		http.Error(w, "<html><h1>502 Bad Gateway</h1></html>", http.StatusBadGateway)
	case f.retryAfter > 0:
		f.refuseForRate(w)
	case !f.authorised(r):
		reply(w, http.StatusUnauthorized, message("Bad credentials"))
	case isWrite(r) && f.losingReply:
		f.losingReply = false
		f.routes.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		f.routes.ServeHTTP(w, r)
	}
}

func (f *server) refuseForRate(w http.ResponseWriter) {
	w.Header().Set("Retry-After", fmt.Sprint(int(math.Ceil(f.retryAfter.Seconds()))))
	if f.Kind == GitHub {
		reply(w, http.StatusForbidden, message("You have exceeded a secondary rate limit."))
		return
	}
	// Gitea has no limit of its own, so there this stands for a proxy's.
	http.Error(w, "Retry later", http.StatusTooManyRequests)
}

func (f *server) authorised(r *http.Request) bool {
	given, token := r.Header.Get("Authorization"), f.settings.Token
	switch {
	case f.app != nil && strings.HasPrefix(r.URL.Path, installations):
		return true // its route checks the JWT
	case f.app != nil && !f.settings.Now().Before(f.app.expires):
		return false
	case f.Kind == GitLab:
		return given == "Bearer "+token || r.Header.Get("Private-Token") == token
	}
	return given == "Bearer "+token || given == "token "+token
}

// route serves a pattern, once the repository and the pull request that its path names are found.
func (f *server) route(method, path string, handle func(call) (status int, body any)) {
	f.routes.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
		f.followBranches()
		c := call{Request: r, header: w.Header()}
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number >= 1 && number <= len(f.pulls) {
			c.pull = f.pulls[number-1]
		}
		repo := strings.TrimPrefix(r.PathValue("owner")+"/"+r.PathValue("repo"), "/")
		body, _ := io.ReadAll(r.Body)
		switch {
		case repo != "" && repo != Repo, r.PathValue("number") != "" && c.pull == nil:
			reply(w, http.StatusNotFound, notFound)
		case len(body) > 0 && json.Unmarshal(body, &c.fields) != nil:
			reply(w, http.StatusBadRequest, message("Problems parsing JSON"))
		case isWrite(r) && (f.settings.Archived || f.settings.ReadOnly):
			reply(w, http.StatusForbidden, message("Forbidden"))
		default:
			status, answer := handle(c)
			reply(w, status, answer)
		}
	})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func message(text string) object { return object{"message": text} }

var notFound = message("Not Found")

// page answers with one page of a listing, and says where the next is.
func (f *server) page(c call, items []object) (int, any) {
	sizeParameter, size := "per_page", 30
	switch f.Kind {
	case Gitea:
		sizeParameter = "limit"
	case GitLab:
		size = 20
	}
	query := c.URL.Query()
	if asked, _ := strconv.Atoi(query.Get(sizeParameter)); asked > 0 {
		size = asked
	}
	size = min(size, f.settings.PageSize)
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(number, 1)
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), query.Encode()))
		if f.Kind == GitLab {
			c.header.Set("X-Next-Page", query.Get("page"))
		}
	}
	return http.StatusOK, items[min((number-1)*size, len(items)):min(number*size, len(items))]
}

// The identifiers of the repository and of its fork.
const (
	repoID = 7
	forkID = 8
)

func headRepoID(p *Pull) int { return choose(p.Fork, forkID, repoID) }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// orNull gives JSON's null for an empty text.
func orNull(text string) any { return choose[any](text == "", nil, text) }
