package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

func giteaAdministers(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

func giteaWrites(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || giteaAdministers(mode)
}

// teamWrites goes by the code, since a team may have write access to issues alone.
func teamWrites(t *gitea.Team) bool {
	return giteaAdministers(t.Permission) || giteaWrites(gitea.AccessMode(t.UnitsMap["repo.code"]))
}

// canWrite has no one request to go by. Gitea tells a user's access only to an administrator, and even
// then answers "none" for one who may push by way of a team.
func (g giteaAPI) canWrite(ctx context.Context, login string) (bool, error) {
	rights, _, err := g.with(ctx).CollaboratorPermission(g.owner, g.name, login)
	told := err == nil
	switch {
	case told && rights != nil && giteaWrites(rights.Permission):
		return true, nil
	case Missing(err):
		return false, nil
	case !told && !hasStatus(err, http.StatusForbidden):
		return false, err
	}
	// The assignees are the writers, and the members of teams that may read pull requests.
	assignees, _, err := g.with(ctx).GetAssignees(g.owner, g.name)
	if err != nil || !slices.ContainsFunc(assignees, func(u *gitea.User) bool { return strings.EqualFold(u.UserName, login) }) {
		return false, err
	}
	teams, _, err := g.with(ctx).GetRepoTeams(g.owner, g.name)
	switch {
	case hasStatus(err, http.StatusMethodNotAllowed):
		return !told, nil // a person owns the repository, and it has no teams
	case hasStatus(err, http.StatusForbidden):
		return false, ErrAccessHidden
	case err != nil:
		return false, err
	case !slices.ContainsFunc(teams, func(t *gitea.Team) bool { return !teamWrites(t) }):
		return true, nil
	}
	// The first answer would have shown an administrator.
	teams = slices.DeleteFunc(teams, func(t *gitea.Team) bool { return !teamWrites(t) || told && giteaAdministers(t.Permission) })
	member, err := g.inAny(ctx, teams, login)
	if !member && err == nil && !told {
		err = ErrAccessHidden // it may be a collaborator
	}
	return member, err
}

// inAny gives ErrAccessHidden if the user is in none of the teams that the token may look into, and
// there are others. Only an owner of the organisation may look into a team that it is not in.
func (g giteaAPI) inAny(ctx context.Context, teams []*gitea.Team, login string) (_ bool, hidden error) {
	for _, team := range teams {
		_, _, err := g.with(ctx).GetTeamMember(team.ID, login)
		if err == nil {
			return true, nil
		}
		if Missing(err) {
			// A hidden team is missing too.
			_, _, err = g.with(ctx).GetTeam(team.ID)
		}
		if Missing(err) || hasStatus(err, http.StatusForbidden) {
			hidden = ErrAccessHidden
		} else if err != nil {
			return false, err
		}
	}
	return false, hidden
}
