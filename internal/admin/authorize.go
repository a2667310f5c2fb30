package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/platform/authfailure"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/platform/secret"
)

// teamScope declares how a route treats a key that has a team.
type teamScope int

const (
	// closedToTeams rejects the key. It is the zero value, so that a route is never open by omission.
	closedToTeams teamScope = iota
	// scopedToTeam accepts the key. The handler, or the service that it calls with request.ctx,
	// reads and changes only what [access.Principal.CanAccess] allows, and responds 404 for anything else.
	scopedToTeam
	// teamNeutral accepts the key, because the route involves no data of any team.
	teamNeutral
)

// authorizer makes every decision on whether a request may reach its handler. It reads only memory.
type authorizer struct {
	settings config.Server
	replica  *replica.Replica // has the named keys
	failures *authfailure.Recorder
}

// authorize returns the principal of the request's API key, or an error unless it may use a route with requiredRole and scope.
func (a authorizer) authorize(ctx *fasthttp.RequestCtx, requiredRole access.Role, scope teamScope) (access.Principal, error) {
	principal, err := a.authenticate(readAPIKey(ctx))
	switch {
	case err != nil:
		a.failures.Record(authfailure.AdminKey, ctx.Time(), ctx.RemoteAddr())
		return principal, err
	case !principal.Role.Includes(requiredRole):
		return principal, newForbiddenError("this operation requires the role %s, and key %q has the role %s", requiredRole, principal.Name, principal.Role)
	case principal.Team != "" && scope == closedToTeams:
		return principal, newForbiddenError("this operation requires a key without a team, and key %q belongs to team %q", principal.Name, principal.Team)
	}
	return principal, nil
}

func readAPIKey(ctx *fasthttp.RequestCtx) string {
	key := httpserver.ParseAuthorization(ctx, "Bearer")
	if len(key) == 0 && ctx.QueryArgs().Has("key") && isCalendarPath(ctx) {
		key = ctx.QueryArgs().Peek("key")
	}
	return string(key)
}

func (a authorizer) authenticate(key string) (access.Principal, error) {
	switch named := a.findNamedKey(key); {
	case secret.Equal(key, a.settings.AdminKey):
		return access.AdminKey, nil
	case secret.Equal(key, a.settings.ViewerKey):
		return access.ViewerKey, nil
	case named == nil:
		return access.Principal{}, newUnauthorizedError("API key is missing, invalid or revoked: send it as Authorization: Bearer")
	case named.IsExpired(time.Now()):
		return access.Principal{}, newUnauthorizedError("API key %q expired at %s", named.Name, named.ExpiresAt.Format(time.RFC3339))
	default:
		return access.Principal{Name: named.Name, Role: named.Role, Team: named.Team}, nil
	}
}

func (a authorizer) findNamedKey(key string) *catalog.APIKey {
	if snap := a.replica.Snapshot(); snap != nil {
		return snap.APIKey(key)
	}
	return nil
}

// waitUntilInvalid returns once key is revoked or expired, or ctx ends.
func (a authorizer) waitUntilInvalid(ctx context.Context, key string) {
	var expired <-chan time.Time
	if named := a.findNamedKey(key); named != nil && !named.ExpiresAt.IsZero() {
		expired = time.After(time.Until(named.ExpiresAt))
	}
	for {
		_, changed := a.replica.Watch()
		if _, err := a.authenticate(key); err != nil {
			return
		}
		select {
		case <-changed:
		case <-expired:
			return
		case <-ctx.Done():
			return
		}
	}
}

// newLongRunningContext returns a context for a stream or a bulk action. It has the values of r.ctx and no timeout,
// and ends at shutdown, or when the request's API key is revoked or expires.
func (r *request) newLongRunningContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.ctx))
	key, shutdown := readAPIKey(r.http), r.http.Done()
	go func() {
		r.auth.waitUntilInvalid(ctx, key)
		cancel()
	}()
	go func() {
		select {
		case <-shutdown:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func newUnauthorizedError(format string, args ...any) error {
	return &api.Error{Status: http.StatusUnauthorized, Code: "unauthorized", Message: fmt.Sprintf(format, args...)}
}

func newForbiddenError(format string, args ...any) error {
	return &api.Error{Status: http.StatusForbidden, Code: "forbidden", Message: fmt.Sprintf(format, args...)}
}
