package preset

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
)

// wrapAlertList converts a list of alerts, as Prometheus posts it, to the body of Alertmanager's webhook.
func wrapAlertList(data any, now time.Time) any {
	list, isList := data.(*fields.List)
	if !isList {
		return nil
	}
	groupStatus := "resolved"
	var alerts []any
	for _, item := range list.Items() {
		alert, isObject := item.(*fields.Object)
		if !isObject || alert.Get("labels") == nil {
			return nil
		}
		if alert.Get("status") == nil {
			status := "firing"
			if endsAt, _ := fields.ToTime(alert.Get("endsAt"), time.UTC); endsAt.Year() > 1 && !endsAt.After(now) {
				status = "resolved"
			}
			alert = fields.NewObject(append(slices.Clone(alert.Members()), fields.Member{Key: "status", Value: status}))
		}
		if alert.Get("status") != "resolved" {
			groupStatus = "firing"
		}
		alerts = append(alerts, alert)
	}
	if len(alerts) == 0 {
		return nil
	}
	return fields.NewObject([]fields.Member{{Key: "status", Value: groupStatus}, {Key: "alerts", Value: fields.NewList(alerts)}})
}

// parseEmbeddedObjects returns data with the JSON objects in the named strings parsed, or nil if there are none.
func parseEmbeddedObjects(data any, names ...string) *fields.Object {
	object, isObject := data.(*fields.Object)
	if !isObject {
		return nil
	}
	members, isChanged := slices.Clone(object.Members()), false
	for i, member := range members {
		text, _ := member.Value.(string)
		if slices.Contains(names, member.Key) && strings.HasPrefix(strings.TrimSpace(text), "{") && fields.CheckJSON([]byte(text)) == nil {
			members[i].Value, isChanged = fields.Parse(text), true
		}
	}
	if !isChanged {
		return nil
	}
	return fields.NewObject(members)
}

// expandSNSMessage makes the JSON in Message an object, and its members top-level fields unless SNS uses their names.
func expandSNSMessage(data any, _ time.Time) any {
	envelope := parseEmbeddedObjects(data, "Message")
	if envelope == nil {
		return nil
	}
	inner, _ := envelope.Get("Message").(*fields.Object)
	if inner == nil { // a repeated key
		return envelope
	}
	members := slices.DeleteFunc(slices.Clone(inner.Members()), func(m fields.Member) bool { return envelope.Get(m.Key) != nil })
	return fields.NewObject(append(members, envelope.Members()...))
}

// expandKumaQuery parses the objects that Uptime Kuma sends as query parameters with the method GET.
func expandKumaQuery(data any, _ time.Time) any {
	if expanded := parseEmbeddedObjects(data, "heartbeat", "monitor"); expanded != nil {
		return expanded
	}
	return nil
}

// findKumaNoticeName names the messages that have no heartbeat.
func findKumaNoticeName(set *fields.Set) string {
	switch text := fields.ToScalarText(set.Lookup("msg")); {
	case text == "" || set.Lookup("heartbeat.status") != nil:
		return ""
	case strings.HasSuffix(text, " Testing") || text == "Testing":
		return "test"
	default:
		return "expiring" // a certificate or a domain
	}
}

// findZabbixUpdateName names a comment or an acknowledgement, which has the event_value of its problem.
func findZabbixUpdateName(set *fields.Set) string {
	if fields.ToScalarText(set.Lookup("event_update_status")) == "1" {
		return "updated"
	}
	return ""
}
