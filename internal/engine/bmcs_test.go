package engine

import (
	"testing"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/inventory"
)

func TestTheSecretsHashFollowsALinkedAgeFile(t *testing.T) {
	repo := gitrepo.NewMemoryRemote().Open()
	hash := func(secret, readme string) string {
		commit, err := repo.Commit(gitrepo.Commit{
			Files:   map[string][]byte{"shared/bmc.age": []byte(secret), "README.md": []byte(readme)},
			Links:   map[string]string{"secrets/bmc.age": "../shared/bmc.age"},
			Message: "Change the fleet",
		})
		if err != nil {
			t.Fatal(err)
		}
		tree, err := repo.Tree(commit)
		if err != nil {
			t.Fatal(err)
		}
		return secretsHash(&declared{files: tree, inventory: &inventory.Inventory{}}, "secrets")
	}
	if hash("old", "a") == hash("new", "a") {
		t.Error("a new secret goes unnoticed")
	}
	if hash("old", "a") != hash("old", "b") {
		t.Error("another file has every BMC read again")
	}
}
