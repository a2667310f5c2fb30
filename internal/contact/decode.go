package contact

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Decode parses a contact from user-supplied JSON, with the rules of [catalog.Decode]. It does not validate the values.
func Decode(data []byte) (*Contact, error) {
	// An import decodes many contacts, and the library alone is several times faster. Only an error needs the catalog's decoder.
	c := new(Contact)
	if json.Unmarshal(data, c, json.RejectUnknownMembers(true)) == nil {
		return c.Clone(), nil
	}
	fields, err := catalog.ParseObject(data)
	if err != nil {
		return nil, err
	}
	return decodeFields(fields, false)
}

// Patch returns a copy of c with the fields in data replaced. Addresses and attributes are merged by key.
// Null removes a key or a field.
func (c *Contact) Patch(data []byte) (*Contact, error) {
	changes, err := catalog.ParseObject(data)
	if err != nil {
		return nil, err
	}
	fields := c.ToFields()
	for name, value := range changes {
		entries, hasEntries := fields[name].(map[string]any)
		entryChanges, isObject := value.(map[string]any)
		if !isObject || !hasEntries {
			fields[name], entries = value, entryChanges
		}
		maps.Copy(entries, entryChanges)
		maps.DeleteFunc(entries, func(_ string, entry any) bool { return entry == nil })
	}
	return decodeFields(fields, false)
}

// ToFields returns the user-editable fields of c, as JSON values.
func (c *Contact) ToFields() (fields map[string]any) {
	data, _ := json.Marshal(c.Clone()) // cannot fail: c was validated
	_ = catalog.Unmarshal(data, &fields)
	return fields
}

// DecodeList returns the validated contacts of a document that [catalog.DecodeDocument] accepts, or nil if it has no such list.
func DecodeList(data []byte) ([]*Contact, error) {
	lists, err := catalog.ParseLists(data)
	items := lists[string(catalog.Contacts)]
	if err != nil || items.IsNull() {
		return nil, err
	}
	if !items.IsList() {
		return nil, fielderror.Wrap(string(catalog.Contacts), errors.New("must be a list"))
	}
	contacts, usedNames := []*Contact{}, map[string]bool{}
	for i, item := range items.DecodeItems() {
		c, err := decodeItem(item)
		if err == nil && usedNames[c.Name] {
			err = fielderror.Wrap("name", fmt.Errorf("an earlier contact is also named %q", c.Name))
		}
		if err != nil {
			return nil, fielderror.Wrap(catalog.ObjectPath(catalog.Contacts, i), err)
		}
		contacts, usedNames[c.Name] = append(contacts, c), true
	}
	return contacts, nil
}

func decodeItem(item any) (*Contact, error) {
	fields, ok := item.(map[string]any)
	if !ok {
		return nil, errors.New("must be an object with the fields of a contact")
	}
	c, err := decodeFields(fields, true)
	if err != nil {
		return nil, err
	}
	return c, c.Normalize()
}

func decodeFields(fields map[string]any, isDocument bool) (*Contact, error) {
	c := new(Contact)
	if err := catalog.DecodeFields(fields, c, isDocument); err != nil {
		return nil, err
	}
	return c, nil
}
