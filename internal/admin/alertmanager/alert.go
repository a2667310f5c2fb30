package alertmanager

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
)

// maxListedInhibitors bounds inhibitedBy, which could otherwise name every alert for every alert.
const maxListedInhibitors = 10

// Alert is a firing alert. Its label sets are kept encoded, which takes a third of the memory of maps.
type Alert struct {
	Labels       jsontext.Value `json:"labels"`
	Annotations  jsontext.Value `json:"annotations"`
	Fingerprint  string         `json:"fingerprint"`
	GeneratorURL string         `json:"generatorURL,omitempty"`
	StartsAt     time.Time      `json:"startsAt"`
	EndsAt       time.Time      `json:"endsAt"`
	UpdatedAt    time.Time      `json:"updatedAt"`
	Receivers    []Receiver     `json:"receivers"`
	Status       AlertStatus    `json:"status"`

	routes []route
}

// AlertStatus says whether notifications of an alert are muted, and by what.
type AlertStatus struct {
	State       string   `json:"state"`       // active or suppressed
	SilencedBy  []string `json:"silencedBy"`  // IDs of silences
	InhibitedBy []string `json:"inhibitedBy"` // fingerprints of alerts
	MutedBy     []string `json:"mutedBy"`     // always empty
}

// Group is the alerts that one rule notifies together.
type Group struct {
	Labels      jsontext.Value `json:"labels"`
	RouteLabels struct{}       `json:"routeLabels"`
	Receiver    Receiver       `json:"receiver"`
	Alerts      []*Alert       `json:"alerts"`
}

// Query selects alerts. An alert is omitted if it has a state whose field is false.
type Query struct {
	Active, Silenced, Inhibited bool
	Muted                       bool // applies to groups in which no alert is active
	Filter                      Filter
	Receiver                    *regexp.Regexp // nil for any
	ReceiverFilter              Filter
}

func (q *Query) acceptsReceiver(r Receiver) bool {
	return (q.Receiver == nil || q.Receiver.MatchString(r.Name)) && q.ReceiverFilter.Matches(r.getLabels())
}

func (q *Query) accepts(alert *Alert) bool {
	isSilenced, isInhibited := len(alert.Status.SilencedBy) > 0, len(alert.Status.InhibitedBy) > 0
	if isSilenced && !q.Silenced || isInhibited && !q.Inhibited || !isSilenced && !isInhibited && !q.Active {
		return false
	}
	return q.Receiver == nil && len(q.ReceiverFilter.tests) == 0 || slices.ContainsFunc(alert.Receivers, q.acceptsReceiver)
}

// ListAlerts returns the firing alerts that query selects and the principal of ctx may see, ordered by fingerprint.
func ListAlerts(ctx context.Context, conn *bus.Conn, snap *snapshot.Snapshot, query Query, now time.Time) ([]*Alert, error) {
	if !slices.ContainsFunc(snap.Sources(), alerts.IsAlertSource) {
		return nil, nil
	}
	r := newRouter(snap, access.FromContext(ctx))
	byKey := map[alertKey]*Alert{}
	err := alerts.ForEach(ctx, conn, func(firing *alerts.Alert) {
		source := snap.SourceByID(firing.SourceID)
		isSelected := query.Filter.Matches(firing.Labels)
		if source == nil || !isSelected && len(r.inhibitions) == 0 {
			return
		}
		set := newFieldSet(source, firing)
		rules := r.findRules(set)
		r.indexInhibitor(set, firing, rules)
		rules = slices.DeleteFunc(rules, func(rule *snapshot.Rule) bool { return !r.principal.CanAccess(rule.Team) })
		if isSelected && (len(rules) > 0 || r.principal.CanAccess(source.Team)) {
			byKey[alertKey{firing.Fingerprint, firing.SourceID}] = r.convertAlert(set, firing, rules, now)
		}
	})
	if err != nil {
		return nil, err
	}
	var listed []*Alert
	for _, key := range slices.SortedFunc(maps.Keys(byKey), compareAlertKeys) {
		alert := byKey[key]
		alert.Status.InhibitedBy = r.findInhibitors(alert)
		if len(alert.Status.SilencedBy)+len(alert.Status.InhibitedBy) > 0 {
			alert.Status.State = "suppressed"
		}
		if query.accepts(alert) {
			listed = append(listed, alert)
		}
	}
	return listed, nil
}

type alertKey struct {
	fingerprint uint64
	sourceID    int64
}

func compareAlertKeys(a, b alertKey) int {
	return cmp.Or(cmp.Compare(a.fingerprint, b.fingerprint), cmp.Compare(a.sourceID, b.sourceID))
}

func (r *router) convertAlert(set *fields.Set, firing *alerts.Alert, rules []*snapshot.Rule, now time.Time) *Alert {
	alert := &Alert{
		Labels: encodeLabels(firing.Labels), Annotations: encodeLabels(firing.Annotations), Fingerprint: firing.FormatFingerprint(),
		GeneratorURL: firing.GeneratorURL, StartsAt: firing.StartsAt, EndsAt: firing.EndsAt, UpdatedAt: firing.UpdatedAt,
		Status: AlertStatus{State: Active, SilencedBy: r.findSilences(set, rules, now)},
	}
	for _, rule := range rules {
		alert.Receivers = append(alert.Receivers, Receiver{Name: rule.Name})
		alert.routes = append(alert.routes, newRoute(rule, set, alert.Labels))
	}
	return alert
}

func encodeLabels(labels map[string]string) jsontext.Value {
	encoded, _ := json.Marshal(labels, json.Deterministic(true)) // strings that were decoded from JSON always encode
	return encoded
}

// GroupAlerts groups the result of [ListAlerts] by rule, and by the values of the rule's group_by.
func GroupAlerts(listed []*Alert, query Query) []*Group {
	byKey := map[[2]string]*Group{}
	for _, alert := range listed {
		for i, receiver := range alert.Receivers {
			labels := alert.routes[i].groupLabels
			key := [2]string{string(labels), receiver.Name}
			if byKey[key] == nil {
				byKey[key] = &Group{Labels: labels, Receiver: receiver}
			}
			byKey[key].Alerts = append(byKey[key].Alerts, alert)
		}
	}
	groups := slices.SortedFunc(maps.Values(byKey), func(a, b *Group) int {
		return cmp.Or(slices.Compare(a.Labels, b.Labels), strings.Compare(a.Receiver.Name, b.Receiver.Name))
	})
	return slices.DeleteFunc(groups, func(group *Group) bool {
		isMuted := !slices.ContainsFunc(group.Alerts, func(alert *Alert) bool { return alert.Status.State == Active })
		return !query.acceptsReceiver(group.Receiver) || isMuted && !query.Muted
	})
}
