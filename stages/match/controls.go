package match

import "github.com/tidings/tidings/internal/message"

// controls is everything that decides what a rule does with an event, in order of precedence.
var controls = []control{
	{planRule: filterDisabled},
	{planRule: filterEventName},
	{planRule: filterConditions},
	{planRule: filterOtherwise},
	{planRule: filterAlertUpdate},
	{planRule: noteContactProblem},
	{planRule: planAlert},      // a rule with an incident ends here
	{planRule: filterChannels}, // and silences
	{planEvent: planIdempotency, checkEvent: checkIdempotency, apply: applyIdempotency},
	{planRule: planBypass, apply: applyBypass, applyStopped: cancelAlarms},
	{planRule: planDedupe, checkRule: checkDedupe, narrowRule: skipDuplicateChannels, apply: applyDedupe, applyStopped: recordStateChange},
	{planRule: planDelay, checkRule: checkDelay},
	{planRule: planCaps, checkRule: checkCaps, apply: applyCaps},
	{apply: applyDelay}, // after applyCaps, which reads the delay key's history without this event
	{planRule: planDigest, apply: applyDigest},
	{apply: applyQuietHours},
	{apply: trackAlarm},
	{applyEvent: applyAlerts},
	{planEvent: planCancellations, applyEvent: applyCancellations},
}

// control is one step of the decision. It sets only the hooks that it needs. Each hook runs for all
// controls in order, until one returns false.
type control struct {
	// The plan hooks are pure and run once. They call [plan.requireKey] for each key that the other hooks use.
	// planRule returns false if the rule sends nothing and changes no key, whatever is stored.
	planEvent func(*plan)
	planRule  func(*plan, *rulePlan) bool

	// The check hooks read key histories. To suppress the event or one rule, they
	// add the reason to the decision's output and return false.
	checkEvent func(decision) bool
	checkRule  func(decision, *rulePlan) bool

	// narrowRule runs for a rule that passed every check. It returns the rule, or a copy with fewer channels.
	narrowRule func(decision, *rulePlan) *rulePlan

	// apply runs for a rule that passed every check. It updates key histories and the target that all the rule's channels share.
	apply func(decision, *rulePlan, *message.Target)
	// applyStopped runs in place of apply for a rule that has no channel left, or that failed a check.
	applyStopped func(decision, *rulePlan)
	// applyEvent runs after all rules, for an event that passed every checkEvent.
	applyEvent func(decision)
}
