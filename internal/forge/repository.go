package forge

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// The kinds of forge. Forgejo is of the kind Gitea.
const (
	kindGitea  = "gitea"
	kindGitHub = "github"
	kindGitLab = "gitlab"
)

// FileURL is the web page of a file on a branch.
func (c *Client) FileURL(branch, path string) string { return c.repo.fileURL(branch, path) }

func (r repository) fileURL(branch, path string) string {
	view := map[string]string{kindGitea: "src/branch", kindGitHub: "blob", kindGitLab: "-/blob"}[r.kind]
	segments := strings.Split(r.path()+"/"+view+"/"+branch+"/"+strings.TrimPrefix(path, "/"), "/")
	for i, s := range segments {
		segments[i] = url.PathEscape(s)
	}
	return r.web + "/" + strings.Join(segments, "/")
}

// repository says where a repository is. Neither URL ends in a slash.
type repository struct {
	kind        string
	web, api    string
	origin      string // of the API
	owner, name string
}

func (r repository) path() string { return r.owner + "/" + r.name }

func normalKind(kind string) string {
	kind = strings.ToLower(kind)
	if kind == "forgejo" {
		return kindGitea
	}
	return kind
}

func locate(o Options) (repository, error) {
	r := repository{kind: normalKind(o.Kind)}
	apiPath, known := map[string]string{kindGitea: "/api/v1", kindGitHub: "/api/v3", kindGitLab: "/api/v4"}[r.kind]
	if !known {
		return r, fmt.Errorf("forge.kind is %q: use gitea, github or gitlab", o.Kind)
	}
	if o.URL == "" && r.kind != kindGitea {
		o.URL = "https://" + r.kind + ".com"
	}
	// The URL is not quoted back: it might hold a token.
	u, err := url.Parse(o.URL)
	if err != nil || !isWebAddress(u) {
		return r, errors.New("forge.url must look like https://git.example.com, without credentials or a query")
	}
	host := strings.ToLower(u.Host)
	r.origin = u.Scheme + "://" + host
	r.web = r.origin + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), apiPath)
	r.api = r.web + apiPath
	// GitHub's hosted services keep the API on a host of its own.
	host = strings.TrimPrefix(strings.TrimPrefix(host, "api."), "www.")
	if r.kind == kindGitHub && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		r.web = "https://" + host
		r.api = "https://api." + host
		r.origin = r.api
	}
	r.owner, r.name, err = splitRepo(r.kind, o.Repo)
	return r, err
}

func isWebAddress(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

// splitRepo counts GitLab's subgroups as part of the owner.
func splitRepo(kind, repo string) (owner, name string, err error) {
	parts := strings.Split(strings.TrimSuffix(strings.Trim(repo, "/"), ".git"), "/")
	odd := func(s string) bool { return s == "" || s == "." || s == ".." || strings.ContainsAny(s, " :@?#%\\") }
	if len(parts) < 2 || (len(parts) > 2 && kind != kindGitLab) || slices.ContainsFunc(parts, odd) {
		return "", "", errors.New("forge.repo must look like owner/name")
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], "/"), parts[last], nil
}
