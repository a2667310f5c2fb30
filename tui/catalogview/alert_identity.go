package catalogview

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
)

var (
	// labelObjects hold the labels of an alert, or those that a group of alerts shares.
	labelObjects = []string{"labels", "commonLabels", "CommonLabels"}
	// senderIdentities are the fields that identify an alert of a heartbeat or of a preset's sender.
	senderIdentities = [][]string{
		{"heartbeat"}, {"AlarmArn"}, {"ruleId", "dimensions"}, {"monitor.name"},
		{"data.issue.id"}, {"data.event.issue_id"}, {"data.metric_alert.id"},
	}
	// commonIdentityFields are what other senders usually call an alert and its subject.
	commonIdentityFields = []string{"alertname", "alert", "check", "trigger_name", "name", "host", "hostname", "host_name", "instance", "service"}

	fieldReferencePattern = regexp.MustCompile(`[\s({]\.((?:[\pL_][\pL\d_]*\.?)+)`)
)

// findIdentityFields returns the fields that distinguish an alert from the others of its source.
// rules are those that handled its event: their keys define what the same alert is.
func findIdentityFields(fields []eventField, rules []*catalog.Rule) []eventField {
	for _, name := range labelObjects {
		if labels := selectFields(fields, func(f eventField) bool { return len(f.keys) == 2 && f.keys[0] == name }); labels != nil {
			return labels
		}
	}
	var candidates [][]string
	for _, rule := range rules {
		if rule.Incident != nil {
			candidates = append(candidates, append(listKeyFields(rule.Incident.AlertKey), rule.Incident.GroupBy...))
		}
		if rule.Dedupe != nil {
			candidates = append(candidates, listKeyFields(rule.Dedupe.Key))
		}
	}
	for _, paths := range slices.Concat(candidates, senderIdentities, [][]string{commonIdentityFields}) {
		if found := selectFields(fields, func(f eventField) bool { return slices.Contains(paths, f.formatPath()) }); found != nil {
			return found
		}
	}
	return nil
}

// listKeyFields returns the paths of the fields that a key template reads. A key without braces is itself a path.
func listKeyFields(key string) (paths []string) {
	if !strings.Contains(key, "{{") {
		return []string{key}
	}
	for _, match := range fieldReferencePattern.FindAllStringSubmatch(key, -1) {
		paths = append(paths, strings.TrimPrefix(match[1], "Data."))
	}
	return paths
}

func selectFields(fields []eventField, isSelected func(eventField) bool) (selected []eventField) {
	for _, field := range fields {
		if field.value != "" && isSelected(field) {
			selected = append(selected, field)
		}
	}
	return selected
}
