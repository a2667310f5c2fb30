package service

import (
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/etag"
)

// computeETag returns the entity tag of a stored object, or "" for nil. Every change advances UpdatedAt.
func computeETag(obj catalog.Object) string {
	if obj == nil {
		return ""
	}
	return etag.Compute(obj.Kind(), obj.Head().ID, obj.Head().UpdatedAt.UnixNano())
}

// computeCatalogETag returns the entity tag of those of the stored objects that the principal may see.
// It excludes silences, which come and go without being edited in a catalog file.
func (r reader) computeCatalogETag(stored []catalog.Object) string {
	var tags []any
	for _, obj := range stored {
		if r.canAccess(obj) && obj.Kind() != catalog.Silences {
			tags = append(tags, computeETag(obj))
		}
	}
	return etag.Compute(tags...)
}
