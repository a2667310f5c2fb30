package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/platform/errkind"
)

func (a *Admin) listContactRoutes() []route {
	const byID, byName = "/contacts/{id}", "/contacts/by-name/{name:*}"
	return []route{
		{http.MethodGet, "/contacts", api.Viewer, scopedToTeam, slices.Concat([]string{"name", "tag", "q"}, pageParams), a.listContacts},
		{http.MethodPost, "/contacts", api.Editor, scopedToTeam, nil, a.createContact},
		{http.MethodPost, "/contacts/import", api.Editor, scopedToTeam, []string{"dry_run", "progress"}, a.importContacts},
		{http.MethodGet, byID, api.Viewer, scopedToTeam, nil, a.getContact},
		{http.MethodPut, byID, api.Editor, scopedToTeam, nil, a.updateContact},
		{http.MethodDelete, byID, api.Editor, scopedToTeam, nil, a.deleteContact},
		{http.MethodGet, byName, api.Viewer, scopedToTeam, nil, a.getContact},
		{http.MethodPut, byName, api.Editor, scopedToTeam, nil, a.putContact},
		{http.MethodDelete, byName, api.Editor, scopedToTeam, []string{"erase"}, a.deleteContact},
		{http.MethodPost, "/erasures", api.Editor, closedToTeams, []string{"dry_run"}, a.erasePerson},
	}
}

// parseContactKey returns the name or the ID in the path.
func (r *request) parseContactKey() (contactservice.Key, error) {
	if name := r.pathParam("name"); name != "" {
		return contactservice.Key{Name: name}, nil
	}
	key, err := r.parseObjectKey(catalog.Contacts, "id")
	return contactservice.Key{ID: key.ID}, err
}

func (a *Admin) listContacts(r *request) (any, error) {
	filter := contact.Filter{Name: r.query.Get("name"), Tag: r.query.Get("tag"), Text: r.query.Get("q")}
	return r.listPage(func(offset, limit int) ([]*contact.Contact, int, error) {
		return a.opts.Contacts.List(r.ctx, filter, offset, limit)
	})
}

func (a *Admin) getContact(r *request) (any, error) {
	key, err := r.parseContactKey()
	if err != nil {
		return nil, err
	}
	return a.opts.Contacts.Get(r.ctx, key)
}

func (a *Admin) createContact(r *request) (any, error) {
	c, err := contact.Decode(r.body)
	if err != nil {
		return nil, errkind.Invalid(err)
	}
	r.http.SetStatusCode(http.StatusCreated)
	return c, a.opts.Contacts.Create(r.ctx, c)
}

func (a *Admin) putContact(r *request) (any, error) {
	c, err := contact.Decode(r.body)
	if err != nil {
		return nil, errkind.Invalid(err)
	}
	name := r.pathParam("name")
	if c.Name = cmp.Or(c.Name, name); c.Name != name {
		return nil, newParamError("name", "is required in the path, and must equal the name in the body if that is set")
	}
	return c, a.opts.Contacts.Put(r.ctx, c)
}

func (a *Admin) updateContact(r *request) (any, error) {
	key, err := r.parseContactKey()
	if err != nil {
		return nil, err
	}
	return a.opts.Contacts.Update(r.ctx, key, r.body)
}

func (a *Admin) deleteContact(r *request) (any, error) {
	key, keyErr := r.parseContactKey()
	erase, flagErr := r.parseBoolParam("erase")
	if err := errors.Join(keyErr, flagErr); err != nil {
		return nil, err
	}
	if erase {
		return nil, a.eraseContact(r, key.Name)
	}
	return nil, a.opts.Contacts.Delete(r.ctx, key)
}

// addContacts returns document, with all contacts if the request asks for them.
func (a *Admin) addContacts(r *request, document catalog.Document) (any, error) {
	withContacts, err := r.parseBoolParam("contacts")
	if err != nil || !withContacts {
		return document, err
	}
	lists := map[catalog.Kind]any{}
	for kind, objects := range document {
		lists[kind] = objects
	}
	lists[catalog.Contacts], err = a.opts.Contacts.Export(r.ctx)
	return lists, err
}
