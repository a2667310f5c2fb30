package messagelog

import (
	"context"
	"errors"
	"fmt"

	"github.com/oklog/ulid/v2"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// ListEvents returns the newest limit events that have a record that matches filter. The parts of a split body count as their parent.
// before is empty, or the NextBefore of the previous page. The page is built from the matching records alone,
// so a team learns nothing of the parts and records of other teams.
func (s *Service) ListEvents(ctx context.Context, filter store.Filter, before string, limit int) (report.EventPage, error) {
	if before != "" {
		cursor, err := ulid.ParseStrict(before)
		if err != nil {
			return report.EventPage{}, errkind.Invalid(fielderror.Wrap("before", fmt.Errorf("%q is not the ID of a parent event", before)))
		}
		before = cursor.String()
		if filter.Until.IsZero() || cursor.Timestamp().Before(filter.Until) {
			filter.Until = cursor.Timestamp()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	page, lastEventID := report.EventPage{Data: []report.EventSummary{}}, ""
	err := s.db.WalkNewestFirst(ctx, restrictToTeam(ctx, filter), func(stored *store.RecordWithEvent) error {
		record := &stored.Record
		id := message.RootID(record.EventID)
		if before != "" && id >= before {
			return nil
		}
		if id != message.RootID(lastEventID) {
			if len(page.Data) == limit {
				page.NextBefore = message.RootID(lastEventID)
				return errLimitReached
			}
			page.Data = append(page.Data, report.EventSummary{ID: id, Source: record.Source, CreatedAt: record.CreatedAt, Statuses: map[message.Status]int{}})
		}
		summary := &page.Data[len(page.Data)-1]
		summary.Statuses[record.Status]++
		if record.EventID != lastEventID {
			describeEvent(summary, stored)
		}
		lastEventID = record.EventID
		return nil
	})
	if errors.Is(err, errLimitReached) {
		err = nil
	}
	return page, explainSearchTimeout(ctx, filter, err)
}

// describeEvent adds the event of stored to summary. Parts arrive in reverse order, so the first one's names remain.
func describeEvent(summary *report.EventSummary, stored *store.RecordWithEvent) {
	summary.Event, summary.Alert = stored.Record.Event, incidents.NameAlert(stored.Event)
	if stored.Record.EventID != summary.ID {
		summary.PartCount++
	}
	if stored.Event != nil {
		summary.ReplayOf = stored.Event.ReplayOf
	}
}
