package match

import (
	"context"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// planAlert passes the event to the incident stage if the rule has an incident. That stage applies the later controls to its notifications.
func planAlert(p *plan, r *rulePlan) bool {
	if r.rule.Incident == nil {
		return true
	}
	p.renderRef(r)
	format := p.snap.ResolveAlertFormat(r.rule, p.event)
	update := message.AlertUpdate{RuleID: r.rule.ID, Ref: r.ref, Contact: r.contactRef.name, Resolves: format.IsResolvedBy(r.fields), IsGrouped: len(r.rule.Incident.GroupBy) > 0}
	var hasKey bool
	update.Key, hasKey = p.renderKey(r, "alert_key", format.Key)
	if !hasKey || update.Key == "" {
		update.Key = p.event.ID // it must neither be lost nor share a key with unrelated events
		r.addNote("the event has no alert key, so no other event can resolve it")
	}
	for _, path := range r.rule.Incident.GroupBy {
		if value := fields.ToText(r.fields.Lookup(path)); value != "" {
			update.Group = append(update.Group, message.GroupField{Path: path, Value: value})
		}
	}
	update.Note = r.note
	p.alerts = append(p.alerts, update)
	return false
}

// planRecoveries passes a recovery also to the rules that do not select it. They may have selected the alert,
// whose recovery has another event name or other values, or may have been edited since.
func (p *plan) planRecoveries() {
	for _, rule := range p.snap.ListIncidentRules(p.event) {
		format := p.snap.ResolveAlertFormat(rule, p.event)
		isSelected := slices.ContainsFunc(p.alerts, func(update message.AlertUpdate) bool { return update.RuleID == rule.ID })
		if isSelected || !rule.CanSee(p.event) || format.Key == nil || !format.IsResolvedBy(p.fields) {
			continue
		}
		if key, err := format.Key.RenderKey(p.fields); err == nil && key != "" {
			p.alerts = append(p.alerts, message.AlertUpdate{RuleID: rule.ID, Key: key, Resolves: true, IsUnselected: true})
		}
	}
}

func applyAlerts(d decision) {
	if len(d.alerts) == 0 {
		return
	}
	d.output.Alerts = d.alerts
	if d.hasSelectedAlert() {
		d.storeIdempotencyKey()
		d.output.IdempotencyKey = "" // the alert counts, even if every delivery of the other rules fails
	}
}

func (p *plan) hasSelectedAlert() bool {
	return slices.ContainsFunc(p.alerts, func(update message.AlertUpdate) bool { return !update.IsUnselected })
}

// forwardAlerts adds the input of the incident stage for m. That stage completes the event, unless render does.
func (p *plan) forwardAlerts(m *message.MatchedEvent, isRendered bool, out *message.Outbox) {
	input := &message.IncidentInput{Action: message.UpdateAlerts, Event: m.Event, Alerts: m.Alerts}
	if !isRendered {
		input.Decisions, input.Result, input.IdempotencyKey = m.Decisions, m.Result, p.idempotencyKey
	} else {
		input.Event.ReplyTo = ""
		if p.hasSelectedAlert() {
			m.Result.Add(message.IngestResult{Outcome: message.Accepted})
		}
	}
	out.Incidents = append(out.Incidents, input)
}

// CapCounter applies caps to the notifications of incidents, which do not pass through the match stage.
type CapCounter struct {
	Keys     KeyStore
	Contacts contact.Directory
}

// CountNotification counts the notification of an incident towards its rule's caps, or returns the reason if one is reached.
// A repeated call with the same event counts it once.
func (c CapCounter) CountNotification(ctx context.Context, snap *snapshot.Snapshot, rule *snapshot.Rule, event *message.Event) (reason string, err error) {
	plans := []plan{newPlan(snap, event)}
	p := &plans[0]
	p.nameContacts([]*snapshot.Rule{rule})
	if err := lookupContacts(ctx, c.Contacts, plans); err != nil {
		return "", err
	}
	r := new(p.newRulePlan(rule))
	for i := range rule.Caps {
		planCap(p, r, i)
	}
	err = updateHistories(ctx, c.Keys, 1, func(int) []string { return p.keys }, func(_ int, histories historyByKey) {
		d := decision{plan: p, histories: histories, output: new(message.MatchedEvent), includeLaterEvents: true}
		reason = ""
		if checkCaps(d, r) {
			applyCaps(d, r, nil)
		} else {
			reason = d.output.Decisions[0].Reason
		}
	})
	return reason, err
}
