package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

// reader reads and decrypts catalog objects for one call. Each read returns a new copy.
type reader struct {
	ctx       context.Context
	db        store.CatalogReader
	cipher    *secret.Cipher
	principal access.Principal
}

func (c *Catalog) newReader(ctx context.Context, db store.CatalogReader) reader {
	return reader{ctx, db, c.cipher, access.FromContext(ctx)}
}

func (r reader) decryptAll(records []catalog.Record, err error) ([]catalog.Object, error) {
	objects := make([]catalog.Object, len(records))
	for i := 0; err == nil && i < len(records); i++ {
		objects[i], err = catalog.Decrypt(records[i].Kind, records[i].Doc, r.cipher)
	}
	return objects, err
}

// decryptFirst returns nil if records is empty.
func (r reader) decryptFirst(records []catalog.Record, err error) (catalog.Object, error) {
	objects, err := r.decryptAll(records, err)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	return objects[0], nil
}

func (r reader) findByName(kind catalog.Kind, name string) (catalog.Object, error) {
	return r.decryptFirst(r.db.FindByName(r.ctx, kind, name))
}

// getByKey returns the object with the given key, if isVisible returns true for its team.
func (r reader) getByKey(key catalog.Key, isVisible func(team string) bool) (catalog.Object, error) {
	obj, err := r.decryptFirst(r.db.FindByKey(r.ctx, key))
	if err == nil && (obj == nil || !isVisible(obj.Head().Team)) {
		return nil, newNotFoundError(key)
	}
	return obj, err
}

// getForUpdate returns an object that the principal may change, unless the request's If-Match header is stale.
func (r reader) getForUpdate(key catalog.Key) (catalog.Object, error) {
	obj, err := r.getByKey(key, r.principal.CanReference)
	switch {
	case err != nil:
		return nil, err
	case r.canAccess(obj):
		return obj, etag.Check(r.ctx, catalog.Describe(obj), computeETag(obj))
	case isShared(obj):
		return nil, errkind.Forbidden(fmt.Errorf("%s is shared, so changing it requires a key without a team", catalog.Describe(obj)))
	}
	return nil, newNotFoundError(key)
}

func newNotFoundError(key catalog.Key) error {
	return errkind.NotFoundf("there is no %s with id %d", key.Kind.Singular(), key.ID)
}

// findReferrers returns the objects that have a field with the name of obj, except those of the excluded kinds.
func (r reader) findReferrers(obj catalog.Object, excluded ...catalog.Kind) ([]catalog.Object, error) {
	kinds, _ := obj.Kind().ListReferrers()
	kinds = slices.DeleteFunc(kinds, func(kind catalog.Kind) bool { return slices.Contains(excluded, kind) })
	if len(kinds) == 0 {
		return nil, nil
	}
	candidates, err := r.decryptAll(r.db.ListContainingName(r.ctx, obj.Head().Name, kinds...))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(candidates, func(referrer catalog.Object) bool { return len(listReferencesTo(referrer, obj)) == 0 }), nil
}

// findSourceReferrers returns the objects that name obj, which is a source, or the source of obj, which is a rule.
func (r reader) findSourceReferrers(obj catalog.Object) ([]catalog.Object, error) {
	if rule, isRule := obj.(*catalog.Rule); isRule {
		obj = &catalog.Source{Name: rule.SourceName}
	}
	return r.findReferrers(obj)
}

// findTextReferrers returns the objects that name obj within a template's text. It reads all candidates, because SQL cannot parse that text.
func (r reader) findTextReferrers(obj catalog.Object) ([]catalog.Object, error) {
	_, kinds := obj.Kind().ListReferrers()
	if len(kinds) == 0 {
		return nil, nil
	}
	candidates, err := r.decryptAll(r.db.ListAll(r.ctx, kinds...))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(candidates, func(referrer catalog.Object) bool { return len(listReferencesTo(referrer, obj)) == 0 }), nil
}

// listReferencesTo returns the references from referrer to obj.
func listReferencesTo(referrer, obj catalog.Object) []catalog.Reference {
	return slices.DeleteFunc(catalog.ListReferences(referrer), func(ref catalog.Reference) bool {
		return ref.Kind != obj.Kind() || *ref.Name != obj.Head().Name
	})
}

// newInUseError lists the referrers that prevent obj from being deleted or renamed.
func (r reader) newInUseError(obj catalog.Object, referrers []catalog.Object) error {
	const maxListed = 20
	var titles []string
	for _, referrer := range referrers[:min(len(referrers), maxListed)] {
		title := r.describe(referrer)
		if r.canAccess(referrer) && (referrer.Kind() == catalog.Templates || obj.Kind() == catalog.Schedules) {
			title += " in " + listReferencesTo(referrer, obj)[0].Field
		}
		titles = append(titles, title)
	}
	if len(referrers) > maxListed {
		titles = append(titles, fmt.Sprintf("and %d more", len(referrers)-maxListed))
	}
	return fmt.Errorf("%s is used by %s", catalog.Describe(obj), strings.Join(titles, ", "))
}

// Get returns one object.
func (c *Catalog) Get(ctx context.Context, key catalog.Key) (catalog.Object, error) {
	r := c.newReader(ctx, c.db.Catalog())
	obj, err := r.getByKey(key, r.principal.CanAccess)
	if err != nil {
		return nil, err
	}
	return c.prepareResponse(ctx, obj)
}

// prepareResponse masks the credentials of a stored object, and sets the fields that only responses have.
func (c *Catalog) prepareResponse(ctx context.Context, obj catalog.Object) (catalog.Object, error) {
	objects := []catalog.Object{obj}
	err := c.prepareResponses(ctx, objects)
	return objects[0], err
}

func (c *Catalog) prepareResponses(ctx context.Context, objects []catalog.Object) error {
	for i, obj := range objects {
		objects[i] = c.maskCredentials(obj)
		objects[i].Head().ETag = computeETag(obj)
	}
	return c.newReader(ctx, c.db.Catalog()).addChannelIDs(objects...)
}

// GetByName returns the object with the given name, or nil. It also resolves preset templates.
func (c *Catalog) GetByName(ctx context.Context, kind catalog.Kind, name string) (catalog.Object, error) {
	if template := preset.FindTemplate(name); template != nil && kind == catalog.Templates {
		return template, nil
	}
	r := c.newReader(ctx, c.db.Catalog())
	obj, err := r.findByName(kind, name)
	if obj == nil || !r.canAccess(obj) {
		return nil, err
	}
	return c.prepareResponse(ctx, obj)
}

// List returns a page of the objects of a kind, oldest first, and the total count.
func (c *Catalog) List(ctx context.Context, kind catalog.Kind, offset, limit int) (objects []catalog.Object, total int, err error) {
	r := c.newReader(ctx, c.db.Catalog())
	if r.principal.Team != "" {
		objects, total, err = r.listTeamPage(kind, offset, limit)
	} else {
		var records []catalog.Record
		records, total, err = r.db.ListPage(ctx, kind, offset, limit)
		objects, err = r.decryptAll(records, err)
	}
	if err != nil {
		return nil, 0, err
	}
	return objects, total, c.prepareResponses(ctx, objects)
}

// Export returns the whole catalog without server-assigned fields, and its entity tag, which [Catalog.Apply] checks.
func (c *Catalog) Export(ctx context.Context) (document catalog.Document, tag string, err error) {
	r := c.newReader(ctx, c.db.Catalog())
	objects, err := r.decryptAll(r.db.ListAll(ctx, catalog.Kinds...))
	if err != nil {
		return nil, "", err
	}
	document, tag = catalog.Document{}, r.computeCatalogETag(objects)
	for _, kind := range catalog.Kinds {
		document[kind] = []catalog.Object{}
	}
	for _, obj := range r.filterAccessible(objects) {
		if silence, ok := obj.(*catalog.Silence); ok {
			silence.CreatedBy, silence.UpdatedBy = "", ""
		}
		*obj.Head() = catalog.Header{Name: obj.Head().Name, Team: obj.Head().Team}
		document[obj.Kind()] = append(document[obj.Kind()], c.maskCredentials(obj))
	}
	return document, tag, nil
}
