package pass

import (
	"testing"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/inventory"
)

func TestTheSecretsMarkFollowsALinkedAgeFile(t *testing.T) {
	repo := gitrepo.NewMemoryRemote().Open()
	mark := func(secret, readme string) string {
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
		return secretsMark(&declared{files: tree, inventory: &inventory.Inventory{}}, "secrets")
	}
	if mark("old", "a") == mark("new", "a") {
		t.Error("a new secret goes unnoticed")
	}
	if mark("old", "a") != mark("old", "b") {
		t.Error("another file has every BMC read again")
	}
}
