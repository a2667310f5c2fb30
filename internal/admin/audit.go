package admin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
)

var auditParams = []string{"actor", "action", "kind", "name", "team", "since", "until", "page", "page_size"}

func (a *Admin) listAuditEntries(r *request) (any, error) {
	get := r.query.Get
	filter := audit.Filter{Actor: get("actor"), Action: get("action"), Kind: get("kind"), Name: get("name"), Team: get("team")}
	var sinceErr, untilErr error
	filter.Since, sinceErr = r.parseTimeParam("since")
	filter.Until, untilErr = r.parseTimeParam("until")
	if err := errors.Join(validateAuditFilter(filter), sinceErr, untilErr); err != nil {
		return nil, err
	}
	return r.listPage(func(offset, limit int) ([]*audit.Entry, int, error) {
		return a.opts.AuditLog.List(r.ctx, filter, offset, limit)
	})
}

// validateAuditFilter rejects an unknown kind or action, whose empty result would suggest that nothing was changed.
func validateAuditFilter(filter audit.Filter) error {
	kinds := slices.Concat(catalog.Kinds, []catalog.Kind{
		catalog.Contacts, catalog.APIKeys, audit.KindRecords, audit.KindEvents, audit.KindIncidents, audit.KindOptOuts, audit.KindBackups,
	})
	if filter.Kind != "" && !slices.Contains(kinds, catalog.Kind(filter.Kind)) {
		return newParamError("kind", "%q is not one of %v", filter.Kind, kinds)
	}
	if filter.Action != "" && !slices.Contains(audit.Actions, audit.Action(filter.Action)) {
		return newParamError("action", "%q is not one of %v", filter.Action, audit.Actions)
	}
	return nil
}

func (a *Admin) getAuditEntry(r *request) (any, error) {
	id, err := r.parseAuditEntryID()
	if err != nil {
		return nil, err
	}
	return a.opts.AuditLog.Get(r.ctx, id)
}

func (a *Admin) revertAuditEntry(r *request) (any, error) {
	id, err := r.parseAuditEntryID()
	if err != nil {
		return nil, err
	}
	entry, err := a.opts.AuditLog.Get(r.ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !entry.IsRevertible:
		return nil, errkind.Conflict(fmt.Errorf("audit entry %d cannot be reverted: it is for an action or an API key, or has had personal data erased", id))
	case entry.Kind != string(catalog.Contacts):
		return a.opts.Catalog.Revert(r.ctx, entry)
	}
	restored, err := a.opts.Contacts.Revert(r.ctx, entry)
	if restored == nil {
		return nil, err
	}
	return restored, err
}

func (r *request) parseAuditEntryID() (int64, error) {
	id, err := strconv.ParseInt(r.pathParam("id"), 10, 64)
	if err != nil {
		return 0, errkind.NotFoundf("%q is not the id of an audit entry", r.pathParam("id"))
	}
	return id, nil
}
