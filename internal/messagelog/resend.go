package messagelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// errUpdatedDuringResend skips a record that the running bulk resend may itself have created or updated.
var errUpdatedDuringResend = errors.New("was updated after the bulk resend started")

// Resend queues a record again and returns its pending state. With toChannel, it returns the first new record on that channel.
func (s *Service) Resend(ctx context.Context, id, toChannel string) (*store.RecordWithEvent, error) {
	r, err := s.newResendAction(ctx, toChannel)
	if err != nil {
		return nil, err
	}
	return s.applyToOne(ctx, id, r)
}

// ResendAll resends the records that match filter, oldest first. The statuses default to failed and expired.
func (s *Service) ResendAll(ctx context.Context, filter store.Filter, toChannel string, dryRun bool) (report.BulkResult, error) {
	r, err := s.newResendAction(ctx, toChannel)
	if err != nil {
		return report.BulkResult{}, err
	}
	r.startedAt = time.Now()
	result, err := s.applyToAll(ctx, filter, []message.Status{message.Failed, message.Expired}, r, dryRun)
	if r.target != nil && result.Count > 0 {
		result.Channels = map[string]int{toChannel: result.Count}
	}
	return result, err
}

// resendAction queues records again.
type resendAction struct {
	*Service
	principal access.Principal
	target    *snapshot.Channel // nil to use each record's original channel
	startedAt time.Time         // zero unless it is a bulk resend

	lookupContacts func(names []string) (map[string]*contact.Contact, error)
}

func (s *Service) newResendAction(ctx context.Context, toChannel string) (*resendAction, error) {
	r := &resendAction{Service: s, principal: access.FromContext(ctx)}
	r.lookupContacts = func(names []string) (map[string]*contact.Contact, error) {
		return s.opts.Contacts.Lookup(ctx, names...)
	}
	if toChannel != "" {
		r.target = s.opts.Catalog.Snapshot().ChannelNamed(toChannel)
		if r.target == nil || !r.principal.CanReference(r.target.Team) {
			return nil, errkind.Invalid(fielderror.Wrap("to_channel", fmt.Errorf("there is no channel named %q", toChannel)))
		}
	}
	return r, nil
}

func (r *resendAction) describe(details map[string]any) audit.Action {
	if r.target != nil {
		details["to_channel"] = r.target.Name
	}
	return audit.Resend
}

func (r *resendAction) checkEligible(stored *store.RecordWithEvent) error {
	record, snap := &stored.Record, r.opts.Catalog.Snapshot()
	rendered := record.Content.Format != ""
	switch {
	case !r.startedAt.IsZero() && record.UpdatedAt.After(r.startedAt):
		return errUpdatedDuringResend
	case !r.startedAt.IsZero() && record.ReplacedBy != "":
		return fmt.Errorf("was delivered by its fallback, as record %s: resend it by its ID to send it again", record.ReplacedBy)
	case record.Status.IsWaiting():
		return fmt.Errorf("is still %s", record.Status)
	case stored.Event == nil || record.Status == message.Rejected:
		return errors.New("has no stored event")
	case !rendered && (record.Status != message.Failed || record.ChannelID == 0):
		return fmt.Errorf("is %s, with no message to send: replay its event instead", record.Status)
	case r.target == nil && snap.Channel(record.ChannelID) == nil:
		return fmt.Errorf("was for channel %q, which has been deleted: set to_channel to another channel", record.Channel)
	case r.target == nil && !r.principal.CanReference(snap.Channel(record.ChannelID).Team):
		return fmt.Errorf("was for channel %q, which now belongs to another team: set to_channel to another channel", record.Channel)
	case !rendered && !r.principal.CanAccess(snap.ResolveTeam(record)):
		return errors.New("was never rendered, and its rule has left the team: replay its event instead")
	case r.target != nil && !rendered:
		return errors.New("was never rendered: resend it on its original channel, or replay its event")
	case r.target != nil:
		_, _, err := r.listRedirections(snap, record)
		return err
	}
	return nil
}

// loadContacts returns the contacts that record addresses or mentions, as they are now.
func (r *resendAction) loadContacts(snap *snapshot.Snapshot, record *message.LogRecord) (contacts []*contact.Contact, err error) {
	channel := snap.Channel(record.ChannelID)
	if !record.IsToContact && (record.Contact == "" || channel == nil || channel.Type.RecipientMode != channels.Mentioned) {
		return nil, nil
	}
	found, err := r.lookupContacts(record.ListContacts())
	if err != nil {
		return nil, fmt.Errorf("has a contact that cannot be looked up: %w", err)
	}
	for i, name := range record.ListContacts() {
		switch c := found[name]; {
		case c == nil:
		case record.IsToContact && i == 0, !record.IsToContact && slices.Contains(channel.SplitRecipients(record.To), c.FindAddress(channel.Type)):
			contacts = append(contacts, c)
		}
	}
	return contacts, nil
}

// listRedirections returns the recipients of record on the target channel, and their contacts. It fails if it reaches nobody.
func (r *resendAction) listRedirections(snap *snapshot.Snapshot, record *message.LogRecord) ([]delivery.Redirection, []message.ContactAddresses, error) {
	contacts, err := r.loadContacts(snap, record)
	if err != nil {
		return nil, nil, err
	}
	d := &message.Delivery{Record: *record, Contacts: delivery.CopyAddresses(contacts...)}
	problem := "it has no default recipient"
	redirections := slices.DeleteFunc(delivery.ListRedirections(snap, d, r.target), func(to delivery.Redirection) bool {
		problem = cmp.Or(to.Problem, problem)
		// A group or a webhook has no recipients that could be mistaken for the person, and the operator chose it.
		return to.Problem != "" && r.target.Type.RecipientMode == channels.Addressed
	})
	if len(redirections) == 0 {
		return nil, nil, fmt.Errorf("cannot be sent to channel %q: %s", r.target.Name, problem)
	}
	return redirections, d.Contacts, nil
}

func (r *resendAction) apply(ctx context.Context, tx store.LogTx, storedRecords []*store.RecordWithEvent) (results []actionResult, err error) {
	if err := r.opts.Capacity.CheckAccepting(); err != nil {
		return nil, err
	}
	batch := resendBatch{resendAction: r, tx: tx, snap: r.opts.Catalog.Snapshot(), now: time.Now()}
	results = make([]actionResult, len(storedRecords))
	for i, stored := range storedRecords {
		if results[i], err = batch.add(ctx, stored); err != nil {
			return nil, err
		}
	}
	journalOutbox := message.Outbox{Journal: batch.outbox.Journal}
	batch.outbox.Journal = nil
	if err := r.publish(ctx, &batch.outbox); err != nil {
		return nil, err
	}
	// Publish the journal entries after the deliveries, so that a pending record always has a delivery.
	// They update the live log, and also SQL if this transaction fails.
	if err := r.publish(ctx, &journalOutbox); err != nil {
		r.opts.Log.Warn("failed to journal resent records", "error", err)
	}
	return results, tx.Write(ctx, journalOutbox.Journal)
}

// resendBatch collects the deliveries and journal entries of one batch of resends.
type resendBatch struct {
	*resendAction
	tx     store.LogTx
	snap   *snapshot.Snapshot
	now    time.Time
	outbox message.Outbox
}

func (r *resendBatch) add(ctx context.Context, stored *store.RecordWithEvent) (actionResult, error) {
	channel := cmp.Or(r.target, r.snap.Channel(stored.Record.ChannelID))
	if channel == nil {
		return actionResult{skipReason: errConcurrentUpdate}, nil
	}
	var deliveries []*message.Delivery
	var contacts []message.ContactAddresses
	addDelivery := func(record message.LogRecord) {
		record.Channel, record.ResentBy, record.IgnoredBy = channel.Name, r.principal.Name, ""
		record.Category = delivery.ResolveCategory(r.snap, &record, channel)
		if record.Status != message.Failed && record.Status != message.Expired {
			record.KeyRelease = nil // the operator wants it sent whatever has followed, and its dedupe key is settled
		}
		d := buildDelivery(r.snap, record, stored.Event, r.now)
		d.Event.Parts = 0 // resent on its own, so it shares no limit with other parts
		d.Contacts = delivery.SelectAddresses(contacts, &record)
		deliveries = append(deliveries, d)
	}
	change := delivery.Change{Trigger: delivery.Resend}
	if r.target == nil {
		record := stored.Record
		current, err := r.loadContacts(r.snap, &record)
		if err != nil {
			return actionResult{}, err
		}
		if record.IsToContact && len(current) > 0 { // the address may have been corrected
			record.To = cmp.Or(current[0].FindAddress(channel.Type), record.To)
		}
		contacts = delivery.CopyAddresses(current...)
		addDelivery(record)
	} else {
		var redirections []delivery.Redirection
		var err error
		if redirections, contacts, err = r.listRedirections(r.snap, &stored.Record); err != nil {
			return actionResult{skipReason: err}, nil //nolint:nilerr // the other records of the batch are resent
		}
		change = delivery.Change{Trigger: delivery.Accept, Reason: "resend of " + stored.Record.ID}
		for _, to := range redirections {
			record, waiting, err := r.redirectRecord(ctx, stored.Record, to, change.Reason)
			if waiting || err != nil {
				return actionResult{skipReason: fmt.Errorf("is already queued on channel %q as record %s", channel.Name, record.ID)}, err
			}
			addDelivery(record)
		}
	}
	if len(deliveries) == 0 {
		return actionResult{skipReason: errConcurrentUpdate}, nil
	}
	// Admitted here and not by the state machine, because a full queue skips a resend instead of failing its record.
	for _, d := range deliveries {
		if err := r.opts.Capacity.Admit(d, message.ToQueue); err != nil {
			return actionResult{skipReason: fmt.Errorf("cannot be queued: %w", err)}, nil
		}
	}
	machine := delivery.Machine{Snapshot: r.snap, Outbox: &r.outbox, Now: r.now}
	if stored.Record.IsRedriving() {
		redriving := &message.Delivery{Record: stored.Record, Location: message.Elsewhere}
		machine.Transition(redriving, delivery.Change{Trigger: delivery.EndRedrive, Reason: stored.Record.Reason})
		if release := stored.Record.KeyRelease; release != nil { // the redrive still held the key
			deliveries[0].Releases = []message.DedupeKeyRelease{*release}
		}
	}
	for _, d := range deliveries {
		machine.Transition(d, change)
	}
	return actionResult{record: deliveries[0].Record}, nil
}

// redirectRecord returns a record with an unused ID on the target channel, or an earlier redirect that is still pending or retrying.
func (r *resendBatch) redirectRecord(ctx context.Context, record message.LogRecord, to delivery.Redirection, note string) (_ message.LogRecord, waiting bool, err error) {
	for exists := true; exists && !waiting && err == nil; {
		record = delivery.Redirect(record, r.target, to, note, r.now)
		exists, waiting, err = r.tx.LookupRecordID(ctx, record.ID)
	}
	return record, waiting, err
}
