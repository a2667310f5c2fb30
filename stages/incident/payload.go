package incident

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// A notification lists alerts up to these limits, and counts the others in truncatedAlerts. Each delivery carries it.
const (
	maxListedAlerts = 1000
	maxListedBytes  = 512 << 10
	maxListedNames  = 20
)

// newEvent returns the event of a notification. Its fields are those that all alerts have in common,
// overlaid with the body of Alertmanager's webhook, and with Incident.
func (inc *incident) newEvent(cause cause, alerts []*alertView) message.Event {
	inc.LastEventAt = latest(inc.Clock, inc.LastEventAt.Add(time.Nanosecond))
	payload := fields.AppendJSON(nil, inc.buildPayload(cause, alerts))
	url := incidents.AckLink{IncidentID: inc.Incident.ID}.FormatURL(inc.Snapshot.Links)
	return message.Event{
		ID:     message.DerivedEventID(inc.LastEventAt, inc.Incident.ID+strconv.FormatInt(inc.LastEventAt.UnixNano(), 10)),
		Source: inc.rule.Source, Team: inc.rule.Team, SourceID: inc.Incident.SourceID, Time: inc.LastEventAt, Revision: inc.Snapshot.Revision,
		Name:     "incident." + string(inc.Incident.Status),
		Incident: &message.IncidentRef{ID: inc.Incident.ID, Status: inc.Incident.Status, Step: cause.step, URL: url},
		Payload:  payload, ContentType: "application/json", FieldsAt: message.Span{End: len(payload)},
	}
}

func (inc *incident) buildPayload(cause cause, alerts []*alertView) *fields.Object {
	var listed []any
	common, listedBytes := listMembers(alerts[0].fields.Data()), 0
	for _, view := range alerts {
		common = intersectMembers(common, view.fields.Data())
		if len(listed) < maxListedAlerts && listedBytes < maxListedBytes {
			alert := buildAlert(view)
			listed, listedBytes = append(listed, alert), listedBytes+fields.EstimateSize(alert)
		}
	}
	var groupLabels []fields.Member
	for _, field := range inc.Incident.Group {
		groupLabels = append(groupLabels, fields.Member{Key: strings.TrimPrefix(field.Path, "labels."), Value: field.Value})
	}
	commonObject := fields.NewObject(slices.Clone(common))
	for _, field := range []fields.Member{
		{Key: "status", Value: string(alerts[0].Alert.Status)},
		{Key: "receiver", Value: inc.rule.Name},
		{Key: "groupKey", Value: inc.GroupKey},
		{Key: "groupLabels", Value: fields.NewObject(groupLabels)},
		{Key: "commonLabels", Value: fields.NewObject(listMembers(commonObject.Get("labels")))},
		{Key: "commonAnnotations", Value: fields.NewObject(listMembers(commonObject.Get("annotations")))},
		{Key: "externalURL", Value: cmp.Or(fields.ToScalarText(commonObject.Get("externalURL")), inc.Snapshot.Env.PublicURL)},
		{Key: "truncatedAlerts", Value: toNumber(len(alerts) - len(listed))},
		{Key: "alerts", Value: fields.NewList(listed)},
		{Key: "Incident", Value: inc.buildIncident(cause, alerts)},
	} {
		common = setMember(common, field.Key, field.Value)
	}
	return fields.NewObject(common)
}

// buildAlert returns an element of the payload's alerts: the alert's own fields, and those of Alertmanager that it lacks.
func buildAlert(view *alertView) *fields.Object {
	own, alert := view.fields.Data(), &view.Alert
	if list, isList := fields.LookupChild(own, "alerts").(*fields.List); isList && len(list.Items()) == 1 {
		own = list.Items()[0] // a part of a split body also has the fields of the sender's group
	}
	members := slices.Clone(listMembers(own))
	setDefault := func(key string, value any) {
		if fields.LookupChild(own, key) == nil {
			members = setMember(members, key, value)
		}
	}
	setDefault("labels", fields.NewObject(nil))
	setDefault("annotations", fields.NewObject(nil))
	setDefault("fingerprint", alert.ID)
	setDefault("startsAt", formatTime(alert.StartedAt))
	if !view.isFiring() && (fields.LookupChild(own, "status") != "resolved" || fields.LookupChild(own, "endsAt") == nil) {
		members = setMember(members, "endsAt", formatTime(alert.ResolvedAt))
	}
	members = setMember(members, "status", string(alert.Status))
	return fields.NewObject(setMember(members, "alert", fields.NewObject([]fields.Member{
		{Key: "name", Value: alert.Name}, {Key: "instance", Value: view.Instance}, {Key: "severity", Value: alert.Severity}, {Key: "summary", Value: alert.Summary},
	})))
}

// buildIncident returns .Incident. Its title, severity and names describe only alerts, so that they reveal no muted one.
func (inc *incident) buildIncident(cause cause, alerts []*alertView) *fields.Object {
	firing := listFiring(alerts)
	described := firing
	if len(firing) == 0 {
		described = make([]*incidents.Member, len(alerts))
		for i, view := range alerts {
			described[i] = view.Member
		}
	}
	var names []any
	counts := countNames(described)
	for _, entry := range counts[:min(len(counts), maxListedNames)] {
		names = append(names, fields.NewObject([]fields.Member{{Key: "name", Value: entry.name}, {Key: "count", Value: toNumber(entry.count)}}))
	}
	summary := &inc.Incident
	return fields.NewObject([]fields.Member{
		{Key: "id", Value: summary.ID}, {Key: "status", Value: string(summary.Status)}, {Key: "rule", Value: inc.rule.Name},
		{Key: "title", Value: formatTitle(described, summary.Group)}, {Key: "severity", Value: described[0].Alert.Severity}, {Key: "names", Value: fields.NewList(names)},
		{Key: "alert_count", Value: toNumber(summary.AlertCount)}, {Key: "firing_count", Value: toNumber(len(firing))},
		{Key: "reason", Value: cause.reason}, {Key: "actor", Value: cause.actor}, {Key: "comment", Value: cause.comment}, {Key: "step", Value: toNumber(cause.step)},
		{Key: "acknowledged_by", Value: summary.AcknowledgedBy}, {Key: "resolved_by", Value: summary.ResolvedBy},
		{Key: "created_at", Value: formatTime(summary.CreatedAt)}, {Key: "resolved_at", Value: formatTime(summary.ResolvedAt)},
	})
}

// intersectMembers returns the members that other also has. Of an object, it keeps the common part.
func intersectMembers(members []fields.Member, other any) []fields.Member {
	common := make([]fields.Member, 0, len(members))
	for _, member := range members {
		value := fields.LookupChild(other, member.Key)
		switch own := member.Value.(type) {
		case *fields.Object:
			member.Value = fields.NewObject(intersectMembers(own.Members(), value))
		case *fields.List:
			if member.Key == "alerts" || fields.ToText(own) != fields.ToText(value) { // the payload replaces alerts
				continue
			}
		default:
			if own != value {
				continue
			}
		}
		common = append(common, member)
	}
	return common
}

// listMembers returns nothing unless value is an object. The caller must not modify the result.
func listMembers(value any) []fields.Member {
	if object, isObject := value.(*fields.Object); isObject {
		return object.Members()
	}
	return nil
}

// setMember removes every member with that key, and appends one with value.
func setMember(members []fields.Member, key string, value any) []fields.Member {
	members = slices.DeleteFunc(members, func(member fields.Member) bool { return member.Key == key })
	return append(members, fields.Member{Key: key, Value: value})
}

func toNumber(n int) fields.Number { return fields.Number(strconv.Itoa(n)) }

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
