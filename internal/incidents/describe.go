package incidents

import (
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// The length limits of the texts that describe an alert, in characters.
const (
	MaxNameLength    = 200
	MaxSummaryLength = 500
)

// The fields that describe an alert, by preference.
var (
	namePaths     = []string{"labels.alertname", "alertname", "ruleName", "AlarmName", "alertName", "event_name", "monitor.name", "data.issue.title", "data.event.title", "heartbeat", "Subject", "title", "name"}
	instancePaths = []string{"labels.instance", "instance", "instanceName", "host", "host_name"}
	severityPaths = []string{"labels.severity", "severity", "event_severity", "triggerLevel", "level", "data.issue.level"}
	summaryPaths  = []string{"annotations.summary", "annotations.description", "annotations.message", "summary", "description", "NewStateReason", "event_opdata", "heartbeat.msg", "SubscribeURL", "Message", "message", "msg", "text"}
)

// AlertDescription is what the fields of an event say about its alert. Any of its texts may be empty.
type AlertDescription struct{ Name, Instance, Severity, Summary string }

// DescribeAlert reads the fields in which monitoring systems describe an alert.
func DescribeAlert(set *fields.Set) AlertDescription {
	return AlertDescription{
		Name: lookupText(set, namePaths, MaxNameLength), Instance: lookupText(set, instancePaths, MaxNameLength),
		Severity: lookupText(set, severityPaths, MaxNameLength), Summary: lookupText(set, summaryPaths, MaxSummaryLength),
	}
}

// NameAlert returns the alert of event as [FormatAlertName] does. It returns "" if event is nil or names no alert.
func NameAlert(event *message.Event) string {
	if event == nil {
		return ""
	}
	set := fields.NewSet(event)
	return FormatAlertName(lookupText(set, namePaths, MaxNameLength), lookupText(set, instancePaths, MaxNameLength))
}

// FormatAlertName returns text such as "DiskFull on db-2".
func FormatAlertName(name, instance string) string {
	switch {
	case name == "":
		return instance
	case strings.Contains(name, instance):
		return name
	}
	return name + " on " + instance
}

// lookupText returns the first of paths that has a scalar value, as one line of at most maxLength characters.
func lookupText(set *fields.Set, paths []string, maxLength int) string {
	for _, path := range paths {
		if value := fields.ToScalarText(fields.Lookup(set.Data(), path)); value != "" {
			return text.TruncateRunes(text.SanitizeLine(value), maxLength)
		}
	}
	return ""
}
