package screen

import (
	"context"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
)

// Version is one state of a stored object or contact.
type Version struct {
	ETag   string
	Fields Document
}

// NewVersion returns the state of obj.
func NewVersion(obj catalog.Object) Version {
	return Version{obj.Head().ETag, catalog.EditableFields(obj)}
}

// FetchVersion returns the current state of the object or contact with the given ID.
func (s Session) FetchVersion(ctx context.Context, kind catalog.Kind, id int64) (Version, error) {
	if kind == catalog.Contacts {
		person, err := s.Client.GetContactByID(ctx, id)
		if err != nil {
			return Version{}, err
		}
		return Version{person.ETag, person.ToFields()}, nil
	}
	obj, err := s.Client.Get(ctx, kind, id)
	if err != nil {
		return Version{}, err
	}
	return NewVersion(obj), nil
}

// FindVersion returns the current state of the object or contact with the given name, or the zero Version if there is none.
func (s Session) FindVersion(ctx context.Context, kind catalog.Kind, name string) (Version, error) {
	if kind != catalog.Contacts {
		page, err := s.Client.List(ctx, kind, name, 1, 1)
		if err != nil || len(page.Data) == 0 {
			return Version{}, err
		}
		return NewVersion(page.Data[0]), nil
	}
	switch person, err := s.Client.GetContact(ctx, name); {
	case api.IsNotFound(err):
		return Version{}, nil
	case err != nil:
		return Version{}, err
	default:
		return Version{person.ETag, person.ToFields()}, nil
	}
}
