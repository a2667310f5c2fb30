package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// recipientVariable is the contact that a rule's "to" addresses, who may differ from .Contact.
const recipientVariable = "Recipient"

// contentKey is everything that a rendering depends on if it reads none of the recipient's variables.
type contentKey struct {
	template      string
	ruleID        int64 // 0 if the scope has no variable
	variableCount int
	zone          *time.Location
	locale        string
}

type renderedContent struct {
	key     contentKey
	content message.Content
	err     error
}

// listRecipientVariables returns the template variables whose values differ between the recipients of a route.
// Each value is a func() any, so that it is computed only if the template reads it.
func (r *renderer) listRecipientVariables(route *recipient.Route, to *recipient.Recipient) (variables []fields.Member) {
	if to.Contact != nil && route.Rule.Contact == nil {
		variables = append(variables, fields.Member{Key: contact.Variable, Value: to.Contact.ToVariable})
	}
	if to.Contact != nil && route.Entry.HasReferences() {
		variables = append(variables, fields.Member{Key: recipientVariable, Value: to.Contact.ToVariable})
	}
	if route.Rule.Category != "" {
		variables = append(variables, r.newUnsubscribeVariable(route, to))
	}
	if r.event.Incident != nil {
		variables = append(variables, r.newAckVariable(to))
	}
	return variables
}

// newScope returns the zone, locale and variables of a recipient's message.
// The first personalCount variables differ between recipients.
func (r *renderer) newScope(route *recipient.Route, to *recipient.Recipient) (scope fields.Scope, personalCount int) {
	scope = fields.Scope{Zone: cmp.Or(to.Contact.Zone(), route.Channel.Zone), Variables: r.listRecipientVariables(route, to)}
	if to.Contact != nil {
		scope.Locale = to.Contact.Locale
	}
	personalCount = len(scope.Variables)
	if route.Rule.Contact != nil {
		scope.Variables = append(scope.Variables, fields.Member{Key: contact.Variable, Value: r.contacts.Get(route.Rule, route.ContactName).ToVariable})
	}
	return scope, personalCount
}

// renderContent returns the message of one recipient. A template that reads none of the
// recipient's variables is rendered once per zone and locale.
func (r *renderer) renderContent(route *recipient.Route, to *recipient.Recipient) (message.Content, error) {
	scope, personalCount := r.newScope(route, to)
	key := contentKey{template: route.Entry.Template, variableCount: len(scope.Variables), zone: scope.Zone, locale: scope.Locale}
	if key.variableCount > 0 {
		key.ruleID = route.Rule.ID
	}
	for i := range r.contents {
		if r.contents[i].key == key {
			return r.contents[i].content, r.contents[i].err
		}
	}
	set := r.fields
	if key != (contentKey{template: key.template}) {
		set = set.WithScope(scope)
	}
	content, err := r.Snapshot.RenderTemplate(key.template, set)
	if !slices.ContainsFunc(scope.Variables[:personalCount], isEvaluated) {
		r.contents = append(r.contents, renderedContent{key, content, err})
	}
	return content, err
}

// BuildRecordFields returns the event in set as the template of one of its records reads it.
func BuildRecordFields(snap *snapshot.Snapshot, contacts *recipient.Contacts, set *fields.Set, record *message.LogRecord) *fields.Set {
	route, err := recipient.NewRoute(snap, set, &message.Target{RuleID: record.RuleID, ChannelID: record.ChannelID})
	if err != nil {
		return set
	}
	to := recipient.Recipient{To: record.To}
	if record.IsToContact {
		to.Name, to.Contact = record.Contact, contacts.Get(route.Rule, record.Contact)
	}
	r := renderer{Snapshot: snap, event: set.Event(), fields: set, contacts: contacts}
	scope, _ := r.newScope(&route, &to)
	return set.WithScope(scope)
}

// isEvaluated reports whether a variable was read, which replaces its function with the result.
func isEvaluated(variable fields.Member) bool {
	_, isFunction := variable.Value.(func() any)
	return !isFunction
}

// captureScope returns what a digest's template needs of a recipient's scope.
func (r *renderer) captureScope(route *recipient.Route, to *recipient.Recipient) *message.StoredScope {
	scope, _ := r.newScope(route, to)
	if scope.Zone == nil && len(scope.Variables) == 0 {
		return nil
	}
	stored := &message.StoredScope{Locale: scope.Locale}
	if scope.Zone != nil {
		stored.Zone = scope.Zone.String()
	}
	for i, variable := range scope.Variables {
		scope.Variables[i].Value = variable.Value.(func() any)()
	}
	stored.Variables = string(fields.AppendJSON(nil, fields.NewObject(scope.Variables)))
	return stored
}
