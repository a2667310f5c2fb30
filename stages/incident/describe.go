package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	// maxAlertBytes limits the stored fields of one alert. The log has its whole event.
	maxAlertBytes = 32 << 10

	// titleNameCount is how many distinct alert names a title lists.
	titleNameCount = 3
)

// setFiringEvent makes event the latest of an alert.
func setFiringEvent(member *incidents.Member, event *message.Event) {
	alert, set := &member.Alert, fields.NewSet(event)
	alert.EventID, alert.EventName, alert.Fields = event.ID, event.Name, event.Fields()
	if object, isObject := set.Data().(*fields.Object); !isObject {
		alert.Fields = encodeFields([]fields.Member{{Key: "message", Value: text.TruncateBytes(string(event.Text()), maxAlertBytes/8)}})
		set = fields.NewSet(&message.Event{Extracted: alert.Fields})
	} else if len(alert.Fields) > maxAlertBytes {
		alert.Fields = encodeFields(slices.Clone(object.Members()))
	}
	described := incidents.DescribeAlert(set)
	if alert.Key == event.ID { // it has no key, so it may not be an alert of its sender at all
		described.Name = cmp.Or(described.Name, text.TruncateRunes(text.SanitizeLine(event.Source+": "+event.Name), incidents.MaxNameLength))
		described.Summary = cmp.Or(described.Summary, text.TruncateRunes(text.SanitizeLine(string(alert.Fields)), incidents.MaxSummaryLength))
	}
	alert.Name, alert.Severity, alert.Summary = cmp.Or(described.Name, alert.Key), described.Severity, described.Summary
	member.Instance = described.Instance

	member.SeenAt, member.RecoveredAt = event.Time, time.Time{}
	if event.IsTrackedAlert { // the edge absorbs its refreshes, and emits its recovery when they stop
		member.SeenAt = time.Time{}
	}
}

// setRecoveryEvent keeps the fields that event lacks, because a recovery often has only the key.
func setRecoveryEvent(member *incidents.Member, event *message.Event) {
	merged := slices.Clone(listMembers(fields.Parse(string(member.Alert.Fields))))
	set := fields.NewSet(event)
	for _, field := range listMembers(set.Data()) {
		merged = setMember(merged, field.Key, field.Value)
	}
	member.Alert.EventID, member.Alert.Fields = event.ID, encodeFields(merged)
	member.Alert.Summary = cmp.Or(incidents.DescribeAlert(set).Summary, member.Alert.Summary)
	member.SeenAt, member.RecoveredAt = time.Time{}, event.Time
}

// encodeFields returns members as a JSON object of at most maxAlertBytes, without the largest if they do not all fit.
func encodeFields(members []fields.Member) []byte {
	encoded := fields.AppendJSON(nil, fields.NewObject(members))
	if len(encoded) <= maxAlertBytes {
		return encoded
	}
	slices.SortStableFunc(members, func(a, b fields.Member) int {
		return cmp.Compare(fields.EstimateSize(a.Value), fields.EstimateSize(b.Value))
	})
	count, size := 0, 0
	for ; count < len(members); count++ {
		size += len(fields.AppendJSON(nil, fields.NewObject(members[count:count+1])))
		if size > maxAlertBytes {
			break
		}
	}
	return fields.AppendJSON(nil, fields.NewObject(members[:count]))
}

func formatAlertName(member *incidents.Member) string {
	return incidents.FormatAlertName(member.Alert.Name, member.Instance)
}

// nameCount is the number of alerts with one name.
type nameCount struct {
	name  string
	count int
}

// countNames returns the distinct names of members, in order of first appearance.
func countNames(members []*incidents.Member) (counts []nameCount) {
	indexByName := map[string]int{}
	for _, member := range members {
		index, isKnown := indexByName[member.Alert.Name]
		if !isKnown {
			index, counts = len(counts), append(counts, nameCount{name: member.Alert.Name})
			indexByName[member.Alert.Name] = index
		}
		counts[index].count++
	}
	return counts
}

// formatTitle names the first alerts, and the values of the group that those names do not include.
func formatTitle(members []*incidents.Member, group []message.GroupField) string {
	counts := countNames(members)
	var names []string
	for _, entry := range counts[:min(len(counts), titleNameCount)] {
		names = append(names, entry.name)
	}
	title := strings.Join(names, ", ")
	if len(members) == 1 {
		title = formatAlertName(members[0])
	} else if len(counts) > len(names) {
		title += fmt.Sprintf(" and %d more", len(counts)-len(names))
	}
	for _, field := range group {
		if !slices.Contains(names, field.Value) && !strings.HasSuffix(title, " on "+field.Value) {
			title += " · " + text.SanitizeLine(field.Value)
		}
	}
	return text.TruncateRunes(title, incidents.MaxSummaryLength)
}

// updateTitle describes the incident by its firing alerts, which lead views.
func (inc *incident) updateTitle(views []*alertView) {
	if firing := listFiring(views); len(firing) > 0 {
		inc.Incident.Title, inc.Incident.Severity = formatTitle(firing, inc.Incident.Group), firing[0].Alert.Severity
	}
}

func listFiring(views []*alertView) (members []*incidents.Member) {
	for _, view := range views {
		if view.isFiring() {
			members = append(members, view.Member)
		}
	}
	return members
}
