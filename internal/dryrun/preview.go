package dryrun

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/stages/match"
	"github.com/tidings/tidings/stages/parse"
)

// A preview shows at most this many parts and rules, and counts the rest.
const (
	maxParts   = 20
	maxRules   = 100
	maxMembers = 20 // of a broadcast; the others are not counted
)

// Preview returns the decisions for the request's body at now or, if stored is not nil, for that event at its own time
// under the current catalog. It reads keys but writes none. An invalid request yields an [*errkind.Error].
func Preview(
	ctx context.Context, snap *snapshot.Snapshot, keys match.KeyStore, contacts contact.Directory, optOuts optout.Finder,
	request api.PreviewRequest, stored *message.Event, now time.Time,
) (api.Preview, error) {
	snap = snap.WithInstallationKey(secret.NewInstallationKey()) // a viewer must not obtain valid links
	sourceName := request.SourceName
	if stored != nil {
		sourceName = snap.ResolveSourceName(stored)
	}
	source := snap.Source(sourceName)
	principal := access.FromContext(ctx)
	if source == nil || !principal.CanReference(source.Team) {
		return api.Preview{}, errkind.Invalid(fielderror.Wrap("source_name", fmt.Errorf("there is no source %q", sourceName)))
	}
	event := stored
	if event == nil {
		event = snap.NewEvent(source, snapshot.Request{
			ID: message.NewEventID(now), Time: now, Name: request.Event,
			Body: []byte(request.Body), ContentType: request.ContentType, Header: snapshot.NewHeaderFunc(request.Headers),
		})
	}
	if principal.Team != "" {
		event.Team, event.IsTeamOnly = principal.Team, true
	}
	var rules []*snapshot.Rule
	for _, rule := range snap.Rules() {
		if rule.Source == source.Name && rule.CanSee(event) {
			rules = append(rules, rule)
		}
	}
	var draft *snapshot.Template
	if request.Template != nil {
		var err error
		if snap, draft, err = applyDraft(snap, principal, rules, request.Template); err != nil {
			return api.Preview{}, errkind.Invalid(fielderror.Wrap("template", err))
		}
	}

	out := new(message.Outbox)
	if event.ID != message.RootID(event.ID) {
		out.Parsed = append(out.Parsed, event) // a part of a split body is stored already parsed
	} else {
		parse.ParseEvent(snap, event, out)
	}
	preview := api.Preview{Events: []api.PreviewEvent{}, More: max(len(out.Parsed)-maxParts, 0)}
	if records := collectRecords(out); len(out.Parsed) == 0 && len(records) > 0 {
		preview.Error = records[0].Reason
	}
	overlay := newOverlayStore(keys)
	for _, part := range out.Parsed[:len(out.Parsed)-preview.More] {
		decided := new(message.Outbox)
		if err := match.MatchEvents(ctx, snap, overlay, contacts, []*message.Event{part}, decided); err != nil {
			return api.Preview{}, fmt.Errorf("read dedupe keys, counters and contacts: %w", err)
		}
		for _, m := range decided.Matched {
			if err := renderEvent(ctx, delivery.Machine{Snapshot: snap, Outbox: decided, Now: part.Time}, contacts, optOuts, m, maxMembers); err != nil {
				return api.Preview{}, err
			}
		}
		notifications, err := incidentPreviewer{snap, overlay, contacts, optOuts}.previewAlerts(ctx, decided)
		if err != nil {
			return api.Preview{}, err
		}
		b := previewBuilder{ctx: ctx, snap: snap, contacts: contacts, set: fields.NewSet(part), records: collectRecords(decided), notifications: notifications}
		preview.Events = append(preview.Events, b.buildEvent(rules, draft))
		if b.err != nil {
			return api.Preview{}, b.err
		}
	}
	return preview, nil
}

// applyDraft returns a snapshot in which draft replaces the template with its name or, if there is none, all that rules use.
func applyDraft(snap *snapshot.Snapshot, principal access.Principal, rules []*snapshot.Rule, draft *catalog.Template) (*snapshot.Snapshot, *snapshot.Template, error) {
	compiled, err := template.CompileMessage(draft.Spec(), snap.Env.Zone)
	if err != nil {
		return nil, nil, err
	}
	find := func(_ catalog.Kind, name string) catalog.Object {
		if t := snap.Template(name); t != nil && principal.CanReference(t.Team) {
			return t.Template
		}
		return nil
	}
	if err := catalog.RejectIncludeCycle(draft, find); err != nil {
		return nil, nil, err
	}
	for _, include := range compiled.Includes() {
		if find(catalog.Templates, include.Name) == nil {
			return nil, nil, fielderror.Wrap(include.Field, template.NewUnknownIncludeError(include.Name))
		}
	}
	names := map[string]bool{draft.Name: true}
	if find(catalog.Templates, draft.Name) == nil {
		for _, rule := range rules {
			for _, channel := range rule.Channels {
				names[channel.Template] = true
			}
		}
	}
	var overrides []catalog.Object
	for name := range names {
		if draft.FindIncludeChain(name, find) != nil {
			continue // the draft would include itself
		}
		override := *draft
		override.ID, override.Name = -int64(len(overrides)+1), name // saved templates have positive IDs
		overrides = append(overrides, &override)
	}
	snap, err = snap.With(snap.Revision, overrides, nil)
	return snap, snap.Template(draft.Name), err
}
