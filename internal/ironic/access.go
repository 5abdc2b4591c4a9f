package ironic

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/metalsync/metalsync/internal/nodespec"
)

const (
	// rolesLast is how long a restricted login's token is trusted to show its roles. Ironic
	// honours a new role at once.
	rolesLast = time.Minute
	// refusalLasts is how long a request that policy has denied is not repeated. Each one is an
	// error in Ironic's log.
	refusalLasts = time.Hour

	projectFilterSince = 65
	// noProject is an ID that no project has.
	noProject = "00000000000000000000000000000000"
)

// policy works out what Ironic's policy lets a Keystone login do.
type policy struct {
	api       *api
	permitted []string
	watching  bool
	// refusals holds when each read was last denied.
	refusals sync.Map
	// partial says that the login sees only its project's nodes.
	partial atomic.Bool
}

// accessOf reads the scope and the roles of a token that has just been issued.
func accessOf(issued gophercloud.AuthResult) (nodespec.Access, error) {
	var token struct {
		Project struct{ ID, Name string }
		System  struct{ All bool }
		Roles   []struct{ Name string }
	}
	created, ok := issued.(tokens.CreateResult)
	if validated, isOld := issued.(tokens.GetResult); isOld {
		created.Body, ok = validated.Body, true
	}
	if !ok || created.ExtractInto(&token) != nil {
		return nodespec.Access{}, fail(Unreachable, "Keystone's answer does not describe the token")
	}
	access := nodespec.Access{Keystone: true, Project: token.Project.ID, ProjectName: oneLine(token.Project.Name)}
	for _, role := range token.Roles {
		// Policies compare roles in lower case.
		access.Roles = append(access.Roles, strings.ToLower(oneLine(role.Name)))
	}
	slices.Sort(access.Roles)
	// Under the default policy such a token can read nothing, so an Ironic that takes it has another.
	access.OwnPolicy = token.Project.ID == "" && !token.System.All ||
		!slices.Contains(access.Roles, "reader") && !slices.Contains(access.Roles, "service")
	return access, nil
}

func (p *policy) capabilities(ctx context.Context) (nodespec.Capabilities, error) {
	access, err := p.api.keystone.currentAccess(ctx)
	if err != nil {
		return nodespec.Capabilities{}, err
	}
	has := nodespec.Capabilities{Access: access}
	if has.Microversion, err = p.api.negotiate(ctx); err != nil {
		return nodespec.Capabilities{}, err
	}
	inProject := access.Project != ""
	has.Unlisted, err = p.refused("drivers", access, func() (err error) {
		has.Drivers, err = p.api.drivers(ctx, inProject)
		return err
	})
	if err == nil && has.Unlisted {
		has.Drivers, err = p.api.driversInUse(ctx, has.Microversion)
	}
	if err == nil && inProject {
		has.Access.OwnPolicy = access.OwnPolicy || !has.Unlisted
		has.Access.Partial, err = p.seesOnlyItsProject(ctx, has)
	}
	if err != nil {
		return nodespec.Capabilities{}, err
	}
	has.Access.Permitted = p.permitted
	if p.watching {
		has.Access = has.Access.ForPlanning()
	}
	p.partial.Store(has.Access.Partial)
	return has, nil
}

// seesOnlyItsProject asks for the nodes of no project, which only a login that sees all may do.
func (p *policy) seesOnlyItsProject(ctx context.Context, has nodespec.Capabilities) (bool, error) {
	if has.Microversion < projectFilterSince {
		return has.Unlisted, nil
	}
	return p.refused("all nodes", has.Access, func() error {
		return p.api.call(ctx, request{path: "nodes?limit=1&project=" + noProject, into: &struct{}{}, once: true})
	})
}

// refused reports whether policy denies the login a read, now or lately.
func (p *policy) refused(what string, access nodespec.Access, read func() error) (bool, error) {
	key := what + " " + access.Project + " " + strings.Join(access.Roles, ",")
	if at, ok := p.refusals.Load(key); ok && time.Since(at.(time.Time)) < refusalLasts {
		return true, nil
	}
	err := read()
	if status := statusOf(err); KindOf(err) != Denied || status != http.StatusForbidden && status != http.StatusInternalServerError {
		return false, err
	}
	p.refusals.Store(key, time.Now())
	return true, nil
}

// explainHidden adds to an error what a project's login cannot see. A name, UUID or MAC that is
// taken by such a node will never turn up in a listing, so to look again is no use.
func (p *policy) explainHidden(err error) error {
	if KindOf(err) != Duplicate || !p.partial.Load() {
		return err
	}
	e := fail(Refused, "%v This login sees only its project's nodes: if that is this host's node, make the project its owner.", err)
	e.Status = statusOf(err)
	return e
}
