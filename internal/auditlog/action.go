package auditlog

import (
	"context"
	"fmt"
	"maps"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/message"
)

// Action is the audit entry of an action that changes nothing in SQL, so that no transaction can include both.
// The entry is stored before the action, and replaced after it. It uses the journal, so it works while the database is unavailable.
type Action struct {
	// Entry may be changed until the action begins. Its Details must contain no credential and no personal data, such as a recipient.
	Entry *audit.Entry

	service *Service
	ctx     context.Context
	isBegun bool
}

// NewAction returns an action of the principal of ctx on something that belongs to team. It stores nothing yet.
func (s *Service) NewAction(ctx context.Context, action audit.Action, kind, name, team string) *Action {
	return &Action{Entry: audit.NewEntry(ctx, action, kind, name, team), service: s, ctx: context.WithoutCancel(ctx)}
}

// Begin stores the entry with an unknown outcome, unless it has already. After an error, the caller must not act.
func (a *Action) Begin() error {
	if a.isBegun {
		return nil
	}
	if err := a.store(map[string]any{"outcome": "unknown"}); err != nil {
		return fmt.Errorf("store the audit entry: %w", err)
	}
	a.isBegun = true
	return nil
}

// End replaces the unknown outcome with result. It does nothing unless the action has begun.
// A failure is logged and not returned, because the caller would repeat the action.
func (a *Action) End(result map[string]any) {
	if !a.isBegun {
		return
	}
	if err := a.store(result); err != nil {
		a.service.Log.Error("cannot store the outcome of an audit entry", "actor", a.Entry.Actor, "action", a.Entry.Action, "kind", a.Entry.Kind, "name", a.Entry.Name, "error", err)
	}
}

func (a *Action) store(outcome map[string]any) error {
	entry := *a.Entry
	entry.Details = map[string]any{}
	maps.Copy(entry.Details, a.Entry.Details)
	maps.Copy(entry.Details, outcome)
	ctx, cancel := context.WithTimeout(a.ctx, publishTimeout)
	defer cancel()
	return a.service.Publisher.Publish(ctx, &message.Outbox{Journal: []*message.JournalEntry{entry.ToJournalEntry()}})
}
