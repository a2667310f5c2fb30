package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [KIND NAME... | ID...]",
		Short: "Delete catalog objects or log records",
		Long: `Delete catalog objects by kind and name, or log records by ID or by filter.
Deleting a record cancels its delivery, and an event is deleted with its last record.`,
		Example: `  tidings delete rule shop/stock.low
  tidings delete RECORD_ID
  tidings delete --source load-test --until 1d --dry-run`,
		ValidArgs: listKindNames(),
		Args:      cobra.ArbitraryArgs,
	}
	records := logAction{
		verb: "Delete", progressLabel: "Deleting", pastTense: "Deleted", noun: "record",
		applyOne: func(ctx context.Context, c *api.Client, id string) (any, string, error) {
			return map[string]string{"id": id}, id, c.DeleteRecord(ctx, id)
		},
		applyAll: func(ctx context.Context, c *api.Client, filter api.Filter, dryRun bool) (api.BulkResult, error) {
			return c.DeleteAll(ctx, filter, dryRun)
		},
	}
	options := addActionFlags(cmd)
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if len(args) == 0 || strings.HasPrefix(args[0], "0") { // every ID begins with the high digits of its time
			return records.run(ctx, s, args, options)
		}
		kind, found := findKind(args[0])
		switch {
		case !found:
			return fmt.Errorf("%w, and is not a record ID", newUnknownKindError(args[0]))
		case len(args) == 1:
			return fmt.Errorf("the name of the %s is required", kind.Singular())
		case len(options.buildFilter().Query()) > 0:
			return errors.New("filter flags select log records, and cannot be combined with a kind")
		}
		return s.deleteObjects(ctx, kind, args[1:], options)
	})
}

// deleteObjects looks up every name first, so that a misspelled one deletes nothing.
func (s *session) deleteObjects(ctx context.Context, kind catalog.Kind, names []string, options *actionOptions) (err error) {
	objects := make([]any, len(names))
	for i, name := range names {
		if objects[i], err = s.findObject(ctx, kind, name); err != nil {
			return err
		}
	}
	pastTense := "Deleted"
	if options.dryRun {
		pastTense = "Would delete"
	} else if !options.yes && isTerminal(os.Stdin) {
		if err := promptConfirmation(ctx, fmt.Sprintf("Delete %s: %s?", formatCount(len(names), "object"), strings.Join(names, ", "))); err != nil {
			return err
		}
	}
	for i, obj := range objects {
		if !options.dryRun {
			if err := s.deleteObject(ctx, obj); err != nil {
				return err
			}
		}
		if err := s.out.printResult(obj, func() { s.out.printLinef("%s %s %s.", pastTense, kind.Singular(), names[i]) }); err != nil {
			return err
		}
	}
	return nil
}

// deleteObject deletes a result of findObject.
func (s *session) deleteObject(ctx context.Context, found any) error {
	if person, isContact := found.(*contact.Contact); isContact {
		return s.DeleteContact(ctx, person.Name)
	}
	obj := found.(catalog.Object)
	return s.Delete(ctx, obj.Kind(), obj.Head().ID)
}
