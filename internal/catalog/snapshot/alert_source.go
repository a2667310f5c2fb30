package snapshot

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/message"
)

// heartbeatEventPrefix begins the names of the events of heartbeats.
const heartbeatEventPrefix = "heartbeat."

// ValidateAlertSource checks that the incident of a rule can identify the alerts of its source. obj is the object
// that is saved, which may be either. others includes the rules and heartbeats of that source, and is read only if needed.
func ValidateAlertSource(obj catalog.Object, find func(catalog.Kind, string) catalog.Object, others iter.Seq[catalog.Object]) error {
	switch obj := obj.(type) {
	case *catalog.Source:
		return validateSplit(obj, others)
	case *catalog.Rule:
		if source, _ := find(catalog.Sources, obj.SourceName).(*catalog.Source); obj.Incident != nil && source != nil {
			return validateAlertKey(obj, source, others)
		}
		if obj.Incident != nil && obj.SourceName == message.BuiltinSource {
			return validateAlertKey(obj, builtinSource.Source, others)
		}
	}
	return nil
}

func validateSplit(source *catalog.Source, others iter.Seq[catalog.Object]) error {
	listPath := preset.AlertFormats[source.Preset].ListPath
	if listPath == "" || source.Split != "" {
		return nil
	}
	for other := range others {
		if rule, isRule := other.(*catalog.Rule); isRule && rule.SourceName == source.Name && rule.Incident != nil {
			return fieldErrorf("split", "must be %q, because the sender posts groups of alerts and %s has an incident", listPath, catalog.Describe(rule))
		}
	}
	return nil
}

func validateAlertKey(rule *catalog.Rule, source *catalog.Source, others iter.Seq[catalog.Object]) error {
	format, hasFormat := preset.AlertFormats[source.Preset]
	if format.ListPath != "" && source.Split == "" {
		return fieldErrorf("incident", "needs one event per alert, but %s receives groups of alerts: set its split to %q", catalog.Describe(source), format.ListPath)
	}
	if hasFormat || strings.TrimSpace(rule.Incident.AlertKey) != "" || strings.HasPrefix(rule.Event, heartbeatEventPrefix) {
		return nil
	}
	for other := range others {
		heartbeat, isHeartbeat := other.(*catalog.Heartbeat)
		if isHeartbeat && heartbeat.SourceName == source.Name && Pattern(rule.Event).Matches(heartbeatEventPrefix+"down") {
			return nil
		}
	}
	return fieldErrorf("incident.alert_key", "is required, because %s has no preset or heartbeat that identifies alerts: set a template such as {{.host}}", catalog.Describe(source))
}

// incidentIndex is what a snapshot derives from its enabled rules with an incident.
type incidentIndex struct {
	rulesBySource map[string][]*Rule
	inhibitions   []*Inhibition // distinct, sorted by ID
	inhibitionsID string

	formatsByPreset map[string]AlertFormat
	heartbeatFormat AlertFormat
}

func (s *Snapshot) buildIncidentIndex() *incidentIndex {
	x := &incidentIndex{rulesBySource: map[string][]*Rule{}, formatsByPreset: map[string]AlertFormat{}}
	for _, rule := range s.Rules() {
		if rule.Enabled && rule.Incident != nil {
			x.rulesBySource[rule.Source] = append(x.rulesBySource[rule.Source], rule)
			x.inhibitions = append(x.inhibitions, rule.Incident.InhibitedBy...)
		}
	}
	slices.SortFunc(x.inhibitions, func(a, b *Inhibition) int { return strings.Compare(a.ID, b.ID) })
	x.inhibitions = slices.CompactFunc(x.inhibitions, func(a, b *Inhibition) bool { return a.ID == b.ID })
	for _, inhibition := range x.inhibitions {
		x.inhibitionsID = message.Hash(x.inhibitionsID, inhibition.ID)
	}
	for name, format := range preset.AlertFormats {
		x.formatsByPreset[name] = mustCompileAlertFormat(s.Env, format)
	}
	x.heartbeatFormat = mustCompileAlertFormat(s.Env, preset.HeartbeatFormat)
	return x
}

func mustCompileAlertFormat(env Env, def preset.AlertFormat) AlertFormat {
	format, err := compileAlertFormat(env, def.Key, def.ResolveWhen)
	if err != nil {
		panic(err) // the formats are constants
	}
	return format
}

// HasIncidentRules reports whether any enabled rule has an incident.
func (s *Snapshot) HasIncidentRules() bool { return len(s.getIncidentIndex().rulesBySource) > 0 }

// ListIncidentRules returns the enabled rules with an incident that have the source of event.
func (s *Snapshot) ListIncidentRules(event *message.Event) []*Rule {
	if !s.HasIncidentRules() {
		return nil
	}
	return s.getIncidentIndex().rulesBySource[s.ResolveSourceName(event)]
}

// ListInhibitions returns the distinct entries of inhibited_by of all enabled rules, and an ID that changes with them.
func (s *Snapshot) ListInhibitions() (inhibitions []*Inhibition, id string) {
	x := s.getIncidentIndex()
	return x.inhibitions, x.inhibitionsID
}

// ResolveAlertFormat returns the format of a rule with an incident for event: its own settings,
// or else those of a heartbeat or of the source's preset. The key is nil if none has one.
func (s *Snapshot) ResolveAlertFormat(rule *Rule, event *message.Event) AlertFormat {
	if event.IsHeartbeat() && !strings.HasPrefix(string(rule.Event), heartbeatEventPrefix) {
		return s.getIncidentIndex().heartbeatFormat // the rule's own settings describe the other events of its source
	}
	var format AlertFormat
	if strings.HasPrefix(event.Name, heartbeatEventPrefix) {
		format = s.getIncidentIndex().heartbeatFormat
	} else if source := s.FindSource(event); source != nil {
		format = s.getIncidentIndex().formatsByPreset[source.Preset]
	}
	format.Key = cmp.Or(rule.Incident.Key, format.Key)
	if len(rule.Incident.ResolveWhen) > 0 {
		format.ResolveWhen = rule.Incident.ResolveWhen
	}
	return format
}

// ComputeSettingsID returns a value that changes whenever a rule with an incident, or its escalation policy, is edited.
func (s *Snapshot) ComputeSettingsID(rule *Rule) string {
	if policy := s.EscalationPolicy(rule.Incident.EscalationPolicy); policy != nil {
		return rule.Incident.fingerprint + policy.UpdatedAt.UTC().String()
	}
	return rule.Incident.fingerprint
}
