package snapshot

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	maxEscalationSteps  = 20
	maxStepChannels     = 20
	maxEscalationRepeat = 100
)

// EscalationPolicy is a compiled escalation policy.
type EscalationPolicy struct {
	catalog.Header
	Steps  []EscalationStep // at least one
	Repeat int              // additional runs of Steps
}

// EscalationStep is one step of an escalation policy.
type EscalationStep struct {
	After    time.Duration // since the previous step
	Channels []RuleChannel // an empty Template means the template of the incident's rule
}

func compileEscalationPolicy(env Env, def *catalog.EscalationPolicy) (*EscalationPolicy, error) {
	switch {
	case len(def.Steps) == 0 || len(def.Steps) > maxEscalationSteps:
		return nil, fieldErrorf("steps", "must have 1 to %d entries, not %d", maxEscalationSteps, len(def.Steps))
	case def.Repeat < 0 || def.Repeat > maxEscalationRepeat:
		return nil, fieldErrorf("repeat", "must be between 0 and %d, not %d", maxEscalationRepeat, def.Repeat)
	}
	policy := &EscalationPolicy{Header: def.Header, Repeat: def.Repeat}
	for i, entry := range def.Steps {
		step, err := compileEscalationStep(env, entry)
		if err != nil {
			return nil, fielderror.Wrap(elementPath("steps", i), err)
		}
		policy.Steps = append(policy.Steps, step)
	}
	return policy, nil
}

func compileEscalationStep(env Env, def catalog.EscalationStep) (step EscalationStep, err error) {
	switch {
	case def.After.Std() > maxWindow:
		return step, fieldErrorf("after", "must be at most %s", units.Duration(maxWindow))
	case len(def.Channels) == 0 || len(def.Channels) > maxStepChannels:
		return step, fieldErrorf("channels", "must have 1 to %d entries, not %d", maxStepChannels, len(def.Channels))
	}
	if index := slices.IndexFunc(def.Channels, func(c catalog.RuleChannel) bool { return c.QuietHours != nil }); index >= 0 {
		return step, fieldErrorf(elementPath("channels", index)+".quiet_hours", "does not apply to escalation steps: use a schedule with hours")
	}
	step.After = def.After.Std()
	step.Channels, err = compileRuleChannels(env, def.Channels, "")
	return step, err
}

// EscalationPolicy returns the escalation policy of that name, or nil.
func (s *Snapshot) EscalationPolicy(name string) *EscalationPolicy { return s.policies.getByName(name) }
