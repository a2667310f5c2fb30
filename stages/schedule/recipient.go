package schedule

import (
	"slices"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// addMemberContacts gives a summary's record the contacts of its members, so that the log finds it under each.
func addMemberContacts(record *message.LogRecord, members []*message.Delivery) {
	var names []string
	for _, member := range members {
		names = append(names, member.Record.ListContacts()...)
	}
	if len(names) == 0 {
		return
	}
	record.Contact = names[0] // the recipient, if that is a contact
	slices.Sort(names)
	record.OtherContacts = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == record.Contact })
}

// buildSummaryScope returns the scope of a digest's template, which is that of its newest member.
// If the members are about several contacts, .Contact is missing.
func buildSummaryScope(members []*message.Delivery) (scope fields.Scope) {
	newest := members[len(members)-1]
	stored := newest.DigestScope
	if stored == nil {
		return scope
	}
	scope.Locale = stored.Locale
	if stored.Zone != "" {
		scope.Zone, _ = contact.LoadZone(stored.Zone) // render has loaded it
	}
	if variables, ok := fields.Parse(stored.Variables).(*fields.Object); ok {
		scope.Variables = variables.Members()
	}
	hasOtherContact := func(d *message.Delivery) bool {
		return !slices.Equal(d.Record.ListContacts(), newest.Record.ListContacts())
	}
	for i, variable := range scope.Variables {
		if variable.Key == contact.Variable && slices.ContainsFunc(members, hasOtherContact) {
			scope.Variables[i].Value = nil
		}
	}
	return scope
}
