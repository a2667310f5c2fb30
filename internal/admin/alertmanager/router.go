package alertmanager

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Receiver is a rule of a source that can post alerts.
type Receiver struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"` // only in the list of receivers
}

func (r Receiver) getLabels() map[string]string { return map[string]string{"name": r.Name} }

// ListReceivers returns the receivers that principal may see and filter matches, ordered by name.
func ListReceivers(snap *snapshot.Snapshot, principal access.Principal, filter Filter) (receivers []Receiver) {
	for _, rule := range listAlertRules(snap) {
		receiver := Receiver{Name: rule.Name}
		receiver.Labels = receiver.getLabels()
		if principal.CanAccess(rule.Team) && filter.Matches(receiver.Labels) {
			receivers = append(receivers, receiver)
		}
	}
	return receivers
}

func listAlertRules(snap *snapshot.Snapshot) []*snapshot.Rule {
	return slices.DeleteFunc(snap.Rules(), func(rule *snapshot.Rule) bool {
		source := snap.Source(rule.Source)
		return !rule.Enabled || source == nil || !alerts.IsAlertSource(source)
	})
}

// router evaluates the catalog for each firing alert. The stages do not store their decisions in a form that can be listed.
type router struct {
	snap        *snapshot.Snapshot
	principal   access.Principal
	inhibitions map[string]*snapshot.Inhibition // by ID
	inhibitors  map[string][]string             // fingerprints, by inhibition key
}

// route is what one rule does with an alert.
type route struct {
	groupLabels    jsontext.Value
	inhibitionKeys []string
}

func newRouter(snap *snapshot.Snapshot, principal access.Principal) *router {
	r := &router{snap: snap, principal: principal, inhibitions: map[string]*snapshot.Inhibition{}, inhibitors: map[string][]string{}}
	for _, rule := range listAlertRules(snap) {
		if rule.Incident != nil {
			for _, inhibition := range rule.Incident.InhibitedBy {
				r.inhibitions[inhibition.ID] = inhibition
			}
		}
	}
	return r
}

func newFieldSet(source *snapshot.Source, firing *alerts.Alert) *fields.Set {
	body := firing.EncodeEventBody(source.Name, false)
	return fields.NewSet(&message.Event{
		Source: source.Name, SourceID: source.ID, Name: "firing", Time: firing.StartsAt, Payload: body, FieldsAt: message.Span{End: len(body)},
	})
}

// findRules returns the rules that take the alert.
func (r *router) findRules(set *fields.Set) []*snapshot.Rule {
	rules, _ := r.snap.Candidates(set, 0)
	rules = slices.DeleteFunc(rules, func(rule *snapshot.Rule) bool { return !rule.Conditions.Matches(set) })
	var regularTeams []string
	for _, rule := range rules {
		if !rule.Otherwise {
			regularTeams = append(regularTeams, rule.Team)
		}
	}
	return slices.DeleteFunc(rules, func(rule *snapshot.Rule) bool {
		return rule.Otherwise && slices.ContainsFunc(regularTeams, rule.YieldsTo)
	})
}

// findSilences returns the IDs of the silences that apply to the alert in any of rules.
func (r *router) findSilences(set *fields.Set, rules []*snapshot.Rule, now time.Time) (ids []string) {
	for _, silence := range r.snap.Silences(set, now) {
		if silence.Team == "" || slices.ContainsFunc(rules, func(rule *snapshot.Rule) bool { return rule.Team == silence.Team }) {
			ids = append(ids, formatSilenceID(silence.ID))
		}
	}
	return ids
}

func newRoute(rule *snapshot.Rule, set *fields.Set, labels jsontext.Value) route {
	result := route{groupLabels: labels}
	if rule.Incident == nil {
		return result
	}
	for _, inhibition := range rule.Incident.InhibitedBy {
		if !inhibition.Conditions.Matches(set) { // otherwise it would mute itself, or two such alerts each other
			result.inhibitionKeys = append(result.inhibitionKeys, inhibition.ComputeKey(set))
		}
	}
	if len(rule.Incident.GroupBy) > 0 {
		groupLabels := map[string]string{}
		for _, path := range rule.Incident.GroupBy {
			if value := fields.ToText(set.Lookup(path)); value != "" {
				groupLabels[strings.TrimPrefix(path, labelPrefix)] = value
			}
		}
		result.groupLabels = encodeLabels(groupLabels)
	}
	return result
}

// indexInhibitor records the inhibitions of which the alert is a source. Only an alert of an incident can be one.
func (r *router) indexInhibitor(set *fields.Set, firing *alerts.Alert, rules []*snapshot.Rule) {
	if !slices.ContainsFunc(rules, func(rule *snapshot.Rule) bool { return rule.Incident != nil }) {
		return
	}
	for _, inhibition := range r.inhibitions {
		if !inhibition.Conditions.Matches(set) {
			continue
		}
		if key := inhibition.ComputeKey(set); len(r.inhibitors[key]) < maxListedInhibitors {
			r.inhibitors[key] = append(r.inhibitors[key], firing.FormatFingerprint())
		}
	}
}

// findInhibitors returns the fingerprints of the alerts that inhibit alert in any of its rules.
func (r *router) findInhibitors(alert *Alert) (fingerprints []string) {
	for _, route := range alert.routes {
		for _, key := range route.inhibitionKeys {
			fingerprints = append(fingerprints, r.inhibitors[key]...)
		}
	}
	slices.Sort(fingerprints)
	return slices.Compact(fingerprints)
}
