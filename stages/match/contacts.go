package match

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
)

// contactRef is the result of one rule's "contact" for one event.
type contactRef struct {
	rule    *snapshot.Rule
	name    string
	err     error
	contact *contact.Contact // nil if it is unknown
}

// nameContacts renders the contact of each of rules that has one.
func (p *plan) nameContacts(rules []*snapshot.Rule) {
	for _, rule := range rules {
		if rule.Contact != nil {
			name, err := rule.RenderContactName(p.fields)
			p.contacts = append(p.contacts, contactRef{rule: rule, name: name, err: err})
		}
	}
}

// lookupContacts finds the named contacts of all plans with one request.
func lookupContacts(ctx context.Context, directory contact.Directory, plans []plan) error {
	var names []string
	for i := range plans {
		for _, ref := range plans[i].contacts {
			if ref.name != "" {
				names = append(names, ref.name)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	found, err := directory.Lookup(ctx, names...)
	if err != nil {
		return fmt.Errorf("look up contacts: %w", err)
	}
	for i := range plans {
		for j := range plans[i].contacts {
			ref := &plans[i].contacts[j]
			if c := found[ref.name]; c != nil && c.IsVisibleTo(ref.rule.Team) {
				ref.contact = c
			}
		}
	}
	return nil
}

// newRulePlan returns the initial state of a rule, whose fields have .Contact if the rule names one.
func (p *plan) newRulePlan(rule *snapshot.Rule) rulePlan {
	r := rulePlan{rule: rule, fields: p.fields}
	if rule.Contact != nil {
		r.contactRef = p.contacts[slices.IndexFunc(p.contacts, func(ref contactRef) bool { return ref.rule == rule })]
		r.fields = p.fields.WithScope(r.contactRef.contact.NewScope())
	}
	return r
}

// describeProblem says why the rule's contact is missing. It returns "" if the contact exists, or the rule has none.
func (ref *contactRef) describeProblem() string {
	switch {
	case ref.rule == nil || ref.contact != nil:
		return ""
	case ref.err != nil:
		return "contact: " + ref.err.Error()
	case ref.name == "":
		return `the rule's "contact" rendered empty`
	}
	return contact.DescribeUnknown(ref.name)
}

// noteContactProblem lets a rule without its contact continue, because channels other than the contact's can still be sent to.
func noteContactProblem(_ *plan, r *rulePlan) bool {
	if problem := r.contactRef.describeProblem(); problem != "" {
		r.addNote(problem)
	}
	return true
}
