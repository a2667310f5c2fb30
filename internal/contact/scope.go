package contact

import "github.com/tidings/tidings/internal/expr/fields"

// Variable is the name under which conditions and templates read a contact.
const Variable = "Contact"

// NewScope returns the scope of a rule's conditions, keys and recipients for an event that is about c.
// If c is nil, .Contact is missing, whatever the event's fields are.
func (c *Contact) NewScope() fields.Scope {
	return fields.Scope{Zone: c.Zone(), Variables: []fields.Member{{Key: Variable, Value: c.ToVariable}}}
}
