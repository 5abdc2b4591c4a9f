package gitrepo

import "testing"

func TestARepositoryHasOneName(t *testing.T) {
	for want, addresses := range map[string][]string{
		"git.example.com/infra/fleet": {
			"https://bot:secret@git.example.com/infra/fleet.git", "http://Git.Example.com:3000/Infra/Fleet/",
			"git@git.example.com:infra/fleet.git", "ssh://git@git.example.com:2222/infra/fleet",
		},
		"git.example.com/fork/fleet": {"https://git.example.com/fork/fleet"},
		"/srv/Fleet":                 {"/srv/Fleet.git", "file:///srv/Fleet.git/", "/srv/Fleet/.git"},
		"":                           {""},
	} {
		for _, address := range addresses {
			if got := Name(address); got != want {
				t.Errorf("%s is named %q, want %q", address, got, want)
			}
		}
	}
}
