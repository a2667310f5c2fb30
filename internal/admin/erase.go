package admin

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/admin/api"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
)

func (a *Admin) erasePerson(r *request) (any, error) {
	var input api.ErasureRequest
	dryRun, flagErr := r.parseBoolParam("dry_run")
	if err := errors.Join(flagErr, r.decodeBody(&input)); err != nil {
		return nil, err
	}
	ctx, cancel := r.newLongRunningContext()
	defer cancel()
	return a.opts.Erasure.Erase(ctx, input, dryRun)
}

// eraseContact also erases the records of a contact that was deleted earlier.
func (a *Admin) eraseContact(r *request, name string) error {
	if r.principal.Team != "" {
		return errkind.Forbidden(fmt.Errorf("erasure spans all teams, so it requires a key without a team, and key %q belongs to team %q", r.principal.Name, r.principal.Team))
	}
	if current, err := a.opts.Contacts.Get(r.ctx, contactservice.Key{Name: name}); err == nil {
		if err := etag.Check(r.ctx, "the contact", current.ETag); err != nil {
			return err
		}
	}
	ctx, cancel := r.newLongRunningContext()
	defer cancel()
	result, err := a.opts.Erasure.Erase(ctx, api.ErasureRequest{Contact: name}, false)
	if err == nil && len(result.Contacts)+result.Records == 0 {
		return errkind.NotFoundf("there is no contact named %q, and no record of one", name)
	}
	return err
}
