package snapshot

import "github.com/tidings/tidings/internal/message"

// CanSee reports whether teams allow the rule to take the event. A rule's source is always one that its team may
// refer to, but the built-in source reports on every team, and a key with a team must not trigger other rules.
func (r *Rule) CanSee(event *message.Event) bool {
	if event.IsTeamOnly || r.Team != "" && event.Source == message.BuiltinSource {
		return r.Team == event.Team
	}
	return true
}

// ResolveTeam returns the team whose silences apply to record: that of its rule now, which may have changed since the record was created.
func (s *Snapshot) ResolveTeam(record *message.LogRecord) string {
	if rule := s.Rule(record.RuleID); rule != nil {
		return rule.Team
	}
	return record.Team
}

// YieldsTo reports whether r, an "otherwise" rule, leaves an event to a regular rule of team. It does unless their teams differ.
func (r *Rule) YieldsTo(team string) bool { return r.Team == "" || team == "" || r.Team == team }

// FindScheduleForRule returns the named schedule, or nil if there is none that rule may refer to.
// A template can compute the name, so saving the rule cannot check it.
func (s *Snapshot) FindScheduleForRule(rule *Rule, name string) *Schedule {
	schedule := s.Schedule(name)
	if schedule == nil || rule.Team != "" && schedule.Team != "" && schedule.Team != rule.Team {
		return nil
	}
	return schedule
}
