package messagelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// ingestResultTimeout is longer than the edge's, since the caller is an operator and not a webhook sender with a short timeout.
const ingestResultTimeout = 3 * time.Second

// replayScanLimit is the maximum number of an event's records that Replay inspects.
const replayScanLimit = 500

// Replay runs a stored event through the current rules, as a new event.
func (s *Service) Replay(ctx context.Context, id string, beforeSubmit func() error) (report.SubmittedEvent, error) {
	old, err := s.GetEvent(ctx, id)
	if err != nil {
		return report.SubmittedEvent{}, err
	}
	if old.Incident != nil {
		return report.SubmittedEvent{}, errkind.Conflict(fmt.Errorf("event %s is a notification of incident %s, which no source sent: resend its records instead", id, old.Incident.ID))
	}
	sourceName, request, err := s.buildReplay(ctx, old)
	if err != nil {
		return report.SubmittedEvent{}, err
	}
	return s.Submit(ctx, sourceName, request, beforeSubmit)
}

// buildReplay returns the request that repeats old, and the current name of its source.
func (s *Service) buildReplay(ctx context.Context, old *message.Event) (sourceName string, request snapshot.Request, err error) {
	id := old.ID
	if old.HasErasedParts {
		return "", request, errkind.Conflict(fmt.Errorf("event %s was split, and some of its parts were erased: replay the other parts by their IDs", id))
	}
	request = snapshot.Request{
		Name: old.Name, DefaultName: old.DefaultName, ReplayOf: old.ID,
		Body: old.Payload, ContentType: old.ContentType, Header: snapshot.NewHeaderFunc(old.Headers),
	}
	if old.Source == message.BuiltinSource || old.IsTeamOnly {
		request.Team, request.IsTeamOnly = old.Team, old.IsTeamOnly
	}
	// An explicit name applies to every part of a split body, so clear it if the parts had different names.
	_, err = s.db.List(ctx, store.Filter{EventID: id}, 0, replayScanLimit, func(stored *store.RecordWithEvent) error {
		if stored.Record.Status == message.Rejected {
			return errkind.Conflict(fmt.Errorf("event %s represents rejected requests, whose bodies were not stored", id))
		}
		if stored.Record.Event != old.Name {
			request.Name = ""
		}
		return nil
	})
	return s.opts.Catalog.Snapshot().ResolveSourceName(old), request, err
}

// Submit ingests a request as a new event of the named source, and waits briefly for its ingest result.
// If the principal of ctx has a team, only that team's rules take the event.
// It calls beforeSubmit once the request is valid, and stores nothing if that fails.
func (s *Service) Submit(ctx context.Context, sourceName string, request snapshot.Request, beforeSubmit func() error) (report.SubmittedEvent, error) {
	snap := s.opts.Catalog.Snapshot()
	source := snap.Source(sourceName)
	if source == nil {
		return report.SubmittedEvent{}, errkind.Conflict(fmt.Errorf("source %q has been deleted", sourceName))
	}
	if err := beforeSubmit(); err != nil {
		return report.SubmittedEvent{}, err
	}
	if team := access.FromContext(ctx).Team; team != "" {
		request.Team, request.IsTeamOnly = team, true
	}
	request.Time = time.Now()
	request.ID = message.NewEventID(request.Time)
	event := snap.NewEvent(source, request)
	submitted := report.SubmittedEvent{ID: event.ID, ReplayOf: event.ReplayOf}
	result, err := s.opts.Ingester.Submit(event, ingestResultTimeout)
	submitted.Channels, submitted.Errors = append([]string{}, result.Result.Channels...), result.Result.Errors
	return submitted, err
}

// The limits of the records that CountSilenceMatches examines.
const (
	silenceLookback  = units.Day
	silenceScanLimit = 5000
)

// CountSilenceMatches counts the recent events that draft would have matched, ignoring its From and Until.
func (s *Service) CountSilenceMatches(ctx context.Context, draft catalog.Silence) (report.SilenceMatches, error) {
	env, now := s.opts.Catalog.Snapshot().Env, time.Now()
	team := cmp.Or(access.FromContext(ctx).Team, draft.Team)
	draft.Header = catalog.Header{ID: 1, Name: "draft"}
	if err := snapshot.Validate(env, &draft); err != nil {
		return report.SilenceMatches{}, errkind.Invalid(err)
	}
	draft.From, draft.Until = time.Time{}, time.Time{}
	draftSnapshot, err := snapshot.New(env).With(1, []catalog.Object{&draft}, nil)

	examined, matched := map[string]bool{}, map[string]bool{}
	recent := store.Filter{Team: team, Source: draft.SourceName, Since: now.Add(-silenceLookback)}
	_, listErr := s.db.List(ctx, recent, 0, silenceScanLimit, func(stored *store.RecordWithEvent) error {
		if event := stored.Event; event != nil && stored.Record.Status != message.Invalid && !matched[event.ID] {
			examined[event.ID] = true
			if draftSnapshot.Silenced(fields.NewSet(event), stored.Record.Channel, now) != nil {
				matched[event.ID] = true
			}
		}
		return nil
	})
	matches := report.SilenceMatches{Matched: len(matched), Examined: len(examined), Window: units.Duration(silenceLookback).String()}
	return matches, errors.Join(err, listErr)
}
