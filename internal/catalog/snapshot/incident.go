package snapshot

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	defaultGroupWait      = 30 * time.Second
	defaultGroupInterval  = 5 * time.Minute
	defaultRepeatInterval = 4 * time.Hour
	minRepeatInterval     = time.Second

	maxFieldPaths  = 32
	maxInhibitions = 16
)

// Incident is a rule's compiled incident settings. A duration that is not used is 0.
type Incident struct {
	AlertFormat // only what the rule sets, without the defaults of its source

	GroupBy                                  []string
	GroupWait, GroupInterval, RepeatInterval time.Duration
	ResolveDelay, ResolveTimeout, AckTimeout time.Duration
	SendResolved                             bool
	InhibitedBy                              []*Inhibition
	EscalationPolicy                         string
	// InhibitionGracePeriod is how long an alert stays inhibited after its last inhibitor has resolved.
	InhibitionGracePeriod time.Duration

	fingerprint string // changes whenever the rule is edited
}

// AlertFormat says how an event identifies its alert, and whether it resolves it.
type AlertFormat struct {
	Key         *template.Line
	ResolveWhen condition.List // if it is empty, no event resolves an alert
}

// IsResolvedBy reports whether the event in set is the recovery of its alert.
func (f AlertFormat) IsResolvedBy(set *fields.Set) bool {
	return len(f.ResolveWhen) > 0 && f.ResolveWhen.Matches(set)
}

// Inhibition is a compiled entry of inhibited_by.
type Inhibition struct {
	ID         string // the same for equal entries of different rules
	Conditions condition.List
	Equal      []string
}

// ComputeKey returns the key that an inhibiting alert shares with those that it inhibits. A missing field equals an empty one.
func (i *Inhibition) ComputeKey(set *fields.Set) string {
	parts := []string{i.ID}
	for _, path := range i.Equal {
		parts = append(parts, fields.ToText(set.Lookup(path)))
	}
	return message.Hash(parts...)
}

func (r *Rule) compileIncident(env Env, rule *catalog.Rule) (err error) {
	const conflict = `cannot be combined with "incident", which has its own %s`
	switch {
	case rule.Incident == nil:
		return nil
	case rule.Dedupe != nil:
		return fieldErrorf("dedupe", conflict, "alert_key and repeat_interval")
	case rule.Digest != nil:
		return fieldErrorf("digest", conflict, "group_by and group_interval")
	case rule.Delay != nil:
		return fieldErrorf("delay", conflict, "group_wait")
	}
	if r.Incident, err = compileIncidentSettings(env, rule.Incident); err != nil {
		return fielderror.Wrap("incident", err)
	}
	r.Incident.fingerprint = message.Hash(rule.Name, rule.Team, rule.Fingerprint())
	return nil
}

func compileIncidentSettings(env Env, def *catalog.Incident) (*Incident, error) {
	incident := &Incident{
		GroupBy: def.GroupBy, RepeatInterval: defaultRepeatInterval,
		SendResolved: def.SendResolved == nil || *def.SendResolved, EscalationPolicy: def.EscalationPolicy,
	}
	if len(def.GroupBy) > 0 {
		incident.GroupWait, incident.GroupInterval = defaultGroupWait, defaultGroupInterval
	}
	var err error
	if incident.AlertFormat, err = compileAlertFormat(env, def.AlertKey, def.ResolveWhen); err != nil {
		return nil, err
	}
	err = cmp.Or(
		validateFieldPaths("group_by", def.GroupBy),
		setDuration("group_wait", &incident.GroupWait, def.GroupWait, 0),
		setDuration("group_interval", &incident.GroupInterval, def.GroupInterval, 0),
		setDuration("repeat_interval", &incident.RepeatInterval, def.RepeatInterval, minRepeatInterval),
		setDuration("resolve_delay", &incident.ResolveDelay, &def.ResolveDelay, 0),
		setDuration("resolve_timeout", &incident.ResolveTimeout, &def.ResolveTimeout, 0),
		setDuration("ack_timeout", &incident.AckTimeout, &def.AckTimeout, 0),
	)
	if err != nil {
		return nil, err
	}
	if len(def.InhibitedBy) > maxInhibitions {
		return nil, fieldErrorf("inhibited_by", "must have at most %d entries", maxInhibitions)
	}
	if len(def.InhibitedBy) > 0 {
		incident.InhibitionGracePeriod = defaultGroupInterval
		if def.GroupInterval != nil {
			incident.InhibitionGracePeriod = incident.GroupInterval
		}
	}
	for i, entry := range def.InhibitedBy {
		inhibition, err := compileInhibition(env, entry)
		if err != nil {
			return nil, fielderror.Wrap(elementPath("inhibited_by", i), err)
		}
		incident.InhibitedBy = append(incident.InhibitedBy, inhibition)
	}
	return incident, nil
}

func compileAlertFormat(env Env, key string, resolveWhen []catalog.Condition) (AlertFormat, error) {
	line, keyErr := compileLine("alert_key", strings.TrimSpace(key), env.Zone)
	conditions, err := condition.Compile(resolveWhen, env.Zone)
	return AlertFormat{Key: line, ResolveWhen: conditions}, cmp.Or(keyErr, fielderror.Wrap("resolve_when", err))
}

// setDuration validates value and stores it in target, unless it is nil.
func setDuration(field string, target *time.Duration, value *units.Duration, minimum time.Duration) error {
	if value == nil {
		return nil
	}
	if value.Std() < minimum || value.Std() > maxWindow {
		return fieldErrorf(field, "must be a duration from %s to %s, not %s", units.Duration(minimum), units.Duration(maxWindow), value)
	}
	*target = value.Std()
	return nil
}

func validateFieldPaths(field string, paths []string) error {
	if len(paths) > maxFieldPaths {
		return fieldErrorf(field, "must have at most %d entries", maxFieldPaths)
	}
	for i, path := range paths {
		var err error
		switch {
		case path == "" || path != strings.TrimSpace(path) || strings.HasPrefix(path, ".") || strings.ContainsAny(path, "{*"):
			err = fmt.Errorf("must be the path of one field, such as labels.alertname, not %q", path)
		case slices.Contains(paths[:i], path):
			err = fmt.Errorf("%q is listed twice", path)
		}
		if err != nil {
			return fielderror.Wrap(elementPath(field, i), err)
		}
	}
	return nil
}

func compileInhibition(env Env, def catalog.Inhibition) (*Inhibition, error) {
	if len(def.Conditions) == 0 {
		return nil, fieldErrorf("conditions", "is required: it selects the alerts that inhibit")
	}
	conditions, err := condition.Compile(def.Conditions, env.Zone)
	if err := cmp.Or(fielderror.Wrap("conditions", err), validateFieldPaths("equal", def.Equal)); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(def, json.Deterministic(true))
	return &Inhibition{ID: message.Hash(string(encoded)), Conditions: conditions, Equal: def.Equal}, err
}
