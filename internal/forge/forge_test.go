package forge

import (
	"strings"
	"testing"
)

// New makes no request, so none of these addresses is contacted.
func TestAddresses(t *testing.T) {
	for _, c := range []struct{ kind, url, repo, api, file string }{
		{"github", "", "a/b", "https://api.github.com", "https://github.com/a/b/blob/s/lab/a%20b.md"},
		{"GitHub", "https://api.github.com/", "a/b.git", "https://api.github.com", "https://github.com/a/b/blob/s/lab/a%20b.md"},
		{"github", "https://example.ghe.com", "a/b", "https://api.example.ghe.com", "https://example.ghe.com/a/b/blob/s/lab/a%20b.md"},
		{"github", "https://git.example/api/v3/", "a/b", "https://git.example/api/v3", "https://git.example/a/b/blob/s/lab/a%20b.md"},
		{"gitlab", "", "a/b/c", "https://gitlab.com/api/v4", "https://gitlab.com/a/b/c/-/blob/s/lab/a%20b.md"},
		{"forgejo", "http://git.example/git/", "/a/b/", "http://git.example/git/api/v1", "http://git.example/git/a/b/src/branch/s/lab/a%20b.md"},
	} {
		client := must(New(Options{Kind: c.kind, URL: c.url, Repo: c.repo, Token: fixed("x")}))(t)
		equal(t, []string{client.repo.api, client.FileURL("s/lab", "a b.md")}, []string{c.api, c.file})
	}
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct{ kind, url, repo, want string }{
		{"svn", "", "a/b", "forge.kind"},
		{"gitea", "", "a/b", "forge.url"},
		{"gitea", "git.example", "a/b", "forge.url"},
		{"gitea", "https://s3cret@git.example", "a/b", "forge.url"},
		{"github", "", "a", "forge.repo"},
		{"github", "", "a/b/c", "forge.repo"},
		{"gitlab", "", "a/../c", "forge.repo"},
		{"gitlab", "", "https://s3cret@git.example/a/b", "forge.repo"},
		{"gitlab", "", "a/b", "no token"},
	} {
		_, err := New(Options{Kind: c.kind, URL: c.url, Repo: c.repo})
		fails(t, err, c.want)
		equal(t, strings.Contains(err.Error(), "s3cret"), false)
	}
}
