package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
)

// ContactApplier applies the contacts of a document, which are stored apart from the catalog.
type ContactApplier interface {
	Apply(context.Context, []*contact.Contact, report.ApplyOptions) (report.Diff, error)
}

// Apply updates the catalog and the contacts to match the JSON document in data. An invalid document changes nothing.
// The contacts are committed first, so that no new rule lacks its contacts, and pruned last, when no schedule has them.
func (c *Catalog) Apply(ctx context.Context, data []byte, options report.ApplyOptions) (report.Diff, error) {
	contacts, err := contact.DecodeList(data)
	switch {
	case err != nil:
		return report.Diff{}, errkind.Invalid(err)
	case contacts == nil && options.PruneContacts:
		return report.Diff{}, errkind.Invalid(fielderror.Wrap(string(catalog.Contacts), errors.New("is required to prune contacts; an empty list deletes them all")))
	case contacts == nil:
		return c.applyObjects(ctx, data, contacts, options)
	}
	if !options.DryRun {
		if _, err := c.applyObjects(ctx, data, contacts, report.ApplyOptions{DryRun: true, Prune: options.Prune, PruneContacts: options.PruneContacts}); err != nil {
			return report.Diff{}, err
		}
	}
	upsertOptions := options
	upsertOptions.PruneContacts = options.PruneContacts && options.DryRun
	contactDiff, err := c.contacts.Apply(ctx, contacts, upsertOptions)
	if err != nil {
		return report.Diff{}, err
	}
	diff, err := c.applyObjects(ctx, data, contacts, options)
	if err != nil && !options.DryRun && len(contactDiff.Changes) > 0 {
		return diff, fmt.Errorf("the contacts are saved, but the rest of the document is not: %w", err)
	}
	diff.Changes, diff.Unchanged = append(diff.Changes, contactDiff.Changes...), diff.Unchanged+contactDiff.Unchanged
	if err != nil || upsertOptions.PruneContacts == options.PruneContacts {
		return diff, err
	}
	pruneDiff, err := c.contacts.Apply(ctx, contacts, options)
	if err != nil {
		return diff, fmt.Errorf("the document is saved, but the contacts are not pruned: %w", err)
	}
	diff.Changes = append(diff.Changes, pruneDiff.Changes...)
	return diff, nil
}
