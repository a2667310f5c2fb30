package dryrun

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// placeholderPublicURL lets the tests of a catalog run without the server's settings.
const placeholderPublicURL = "https://tidings.example"

// applySubscriptionSteps applies the opt_out and opt_in of a step.
func (s *Simulator) applySubscriptionSteps(step *file.Step) error {
	for _, change := range []struct {
		field string
		input *file.Subscription
		apply func(optout.Subscription, *contact.Contact)
	}{{"opt_out", step.OptOut, s.optOuts.Add}, {"opt_in", step.OptIn, s.optOuts.Remove}} {
		if change.input == nil {
			continue
		}
		subscription, err := s.parseSubscription(change.input)
		if err != nil {
			return fielderror.Wrap(change.field, err)
		}
		change.apply(subscription, s.Contacts[subscription.Contact])
	}
	return nil
}

func (s *Simulator) parseSubscription(input *file.Subscription) (optout.Subscription, error) {
	category := string(input.Category)
	recipient, err := optout.ParseRecipient(string(input.Contact), input.AddressKind, string(input.Address))
	switch {
	case err != nil:
	case category == "" || !slices.ContainsFunc(s.snap.Rules(), func(r *snapshot.Rule) bool { return r.Category == category }):
		err = fielderror.Wrap("category", fmt.Errorf("the file has no rule with the category %q", category))
	case recipient.Address == "" && s.Contacts[recipient.Contact] == nil:
		err = fielderror.Wrap("contact", fmt.Errorf("the file has no contact named %q", recipient.Contact))
	}
	return optout.Subscription{Category: category, Recipient: recipient}, err
}
