package admin

import (
	"cmp"
	"net/http"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/auditlog"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

var optOutParams = []string{"category", "contact", "address", "address_kind"}

func (a *Admin) listOptOuts(r *request) (any, error) {
	filter := r.readOptOutQuery()
	subscription, err := parseSubscription(filter)
	if err != nil {
		return nil, err
	}
	return r.listPage(func(offset, limit int) ([]api.OptOut, int, error) {
		stored, total, err := a.opts.OptOuts.List(r.ctx, subscription, offset, limit)
		optOuts := make([]api.OptOut, len(stored))
		for i, optOut := range stored {
			optOuts[i] = toAPIOptOut(optOut)
		}
		return optOuts, total, err
	})
}

func (a *Admin) createOptOut(r *request) (any, error) {
	subscription, err := r.decodeSubscription()
	if err != nil {
		return nil, err
	}
	registry, action := a.newOptOutAction(r, audit.Create, subscription.Category)
	if name := subscription.Contact; name != "" {
		found, err := registry.Contacts.Lookup(r.ctx, name)
		if err != nil {
			return nil, err
		}
		if found[name] == nil {
			return nil, newParamError("contact", "there is no contact named %q", name)
		}
	}
	optOut, isNew, err := registry.Add(r.ctx, subscription, optout.FromAPI)
	if isNew {
		r.http.SetStatusCode(http.StatusCreated)
	}
	if err == nil {
		action.End(nil)
	}
	return toAPIOptOut(optOut), err
}

// deleteOptOut succeeds if there is no opt-out, so that a caller can repeat it.
func (a *Admin) deleteOptOut(r *request) (any, error) {
	subscription, err := r.decodeSubscription()
	if err != nil {
		return nil, err
	}
	registry, action := a.newOptOutAction(r, audit.Delete, subscription.Category)
	if _, err = registry.Remove(r.ctx, subscription); err == nil {
		action.End(nil)
	}
	return nil, err
}

func (a *Admin) deleteOptOutByID(r *request) (any, error) {
	registry, action := a.newOptOutAction(r, audit.Delete, "")
	existed, err := registry.RemoveByID(r.ctx, r.pathParam("id"))
	if err == nil && !existed {
		err = errkind.NotFoundf("there is no opt-out with the id %q", r.pathParam("id"))
	}
	if err == nil {
		action.End(nil)
	}
	return nil, err
}

// newOptOutAction returns a registry whose first change begins the action. Its entry names only the category, because the recipient is personal data.
func (a *Admin) newOptOutAction(r *request, action audit.Action, category string) (*optout.Registry, *auditlog.Action) {
	audited := a.opts.AuditLog.NewAction(r.ctx, action, audit.KindOptOuts, category, "")
	return a.opts.OptOuts.Registry.WithBeforeWrite(audited.Begin), audited
}

func (r *request) readOptOutQuery() api.Subscription {
	return api.Subscription{
		Category: r.query.Get("category"), Contact: r.query.Get("contact"), Address: r.query.Get("address"), AddressKind: r.query.Get("address_kind"),
	}
}

// decodeSubscription reads one recipient and category from the query and the body.
func (r *request) decodeSubscription() (optout.Subscription, error) {
	fields := r.readOptOutQuery()
	if err := r.decodeBody(&fields); err != nil {
		return optout.Subscription{}, err
	}
	if fields.Category == "" {
		return optout.Subscription{}, newParamError("category", "is required")
	}
	if fields.Contact == "" && fields.Address == "" {
		return optout.Subscription{}, newParamError("contact", "is required, unless there is an address")
	}
	return parseSubscription(fields)
}

// parseSubscription validates the fields that are set.
func parseSubscription(fields api.Subscription) (optout.Subscription, error) {
	recipient, err := optout.ParseRecipient(fields.Contact, fields.AddressKind, fields.Address)
	if err = cmp.Or(fielderror.Wrap("category", catalog.ValidateCategory(fields.Category)), err); err != nil {
		return optout.Subscription{}, errkind.Invalid(err)
	}
	return optout.Subscription{Category: fields.Category, Recipient: recipient}, nil
}

func toAPIOptOut(o optout.OptOut) api.OptOut {
	return api.OptOut{
		ID: o.ID, Category: o.Category, Contact: o.Contact, Address: o.Address, AddressKind: string(o.AddressKind),
		Origin: string(o.Origin), CreatedAt: o.CreatedAt,
	}
}
