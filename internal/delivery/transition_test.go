package delivery_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// effects is the observable result of a transition. A list is comma-separated, and a delivery is named by its channel.
// A failed record with a next attempt has the status "redriving".
type effects struct {
	status          string
	retryCount      int
	journal         string // the channel and status of each entry
	stored          string // the channel and route of each stored delivery
	progress        string // the status, and "stored" if the entry must not expire or "final" if it may
	cancelCount     int
	endedRedrives   int
	failureEvents   string
	releases        string // the status in each release of a dedupe key
	deliveredStates int
	waiting         string // the delivery that Transition returned
	leavesQueue     bool   // Location changed to Elsewhere, so the caller acks the queue message
}

type locations = []message.Location

var (
	locationNames = map[message.Location]string{
		message.Unstored: "Unstored", message.InFastPath: "InFastPath", message.InQueue: "InQueue",
		message.InScheduleTimer: "InScheduleTimer", message.InRetryTimer: "InRetryTimer", message.Elsewhere: "Elsewhere",
	}

	unstored     = locations{message.Unstored}
	inQueue      = locations{message.InQueue}
	inTimer      = locations{message.InScheduleTimer}
	inRetryTimer = locations{message.InRetryTimer}
	beforeQueue  = locations{message.InFastPath, message.InScheduleTimer}
	elsewhere    = locations{message.Elsewhere}
	inSendStage  = locations{message.InFastPath, message.InQueue}
	outsideQueue = locations{message.InFastPath, message.InScheduleTimer, message.InRetryTimer}
	withCaller   = locations{message.Unstored, message.InFastPath, message.InQueue, message.InScheduleTimer, message.InRetryTimer}
	anywhere     = append(locations{message.Elsewhere}, withCaller...)
)

// transitionCase applies a trigger to a delivery on the channel ops, whose fallback is manager.
type transitionCase struct {
	name      string
	trigger   delivery.Trigger
	route     message.Route
	locations locations
	setups    []setup
	expected  effects
}

// setup changes the state before the transition.
type setup func(*delivery.Machine, *message.Delivery)

func setRedriving(_ *delivery.Machine, d *message.Delivery) {
	d.Record.Status, d.Record.NextAttemptAt = message.Failed, now
}

func setStatus(status message.Status) setup {
	return func(_ *delivery.Machine, d *message.Delivery) { d.Record.Status = status }
}

func setHasProgress(_ *delivery.Machine, d *message.Delivery)   { d.HasProgress = true }
func setIsFallback(_ *delivery.Machine, d *message.Delivery)    { d.IsFallback = true }
func clearContent(_ *delivery.Machine, d *message.Delivery)     { d.Record.Content = message.Content{} }
func clearTracksState(_ *delivery.Machine, d *message.Delivery) { d.TracksState = false }

func setSupersededSummary(machine *delivery.Machine, d *message.Delivery) {
	d.IsSuperseded, d.Members = true, []*message.Delivery{newDelivery(*machine, "ops", "ops@example.com")}
}

func rejectRoutes(routes ...message.Route) setup {
	return func(machine *delivery.Machine, _ *message.Delivery) {
		machine.Admit = func(_ *message.Delivery, route message.Route) error {
			if slices.Contains(routes, route) {
				return delivery.ErrQueueFull
			}
			return nil
		}
	}
}

// The expected values are literals on purpose: deriving them from the table in transition.go would test nothing.
var transitionCases = []transitionCase{
	{"to the queue", delivery.Accept, message.ToQueue, unstored, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops queue", waiting: "ops"}},
	{"to the fast path", delivery.Accept, message.ToFastPath, unstored, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops fast path", waiting: "ops"}},
	{"to the schedule", delivery.Accept, message.ToSchedule, unstored, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops schedule", waiting: "ops"}},
	{"queue full", delivery.Accept, message.ToFastPath, unstored, []setup{setIsFallback, rejectRoutes(message.ToFastPath, message.ToQueue)},
		effects{status: "redriving", journal: "ops redriving", stored: "ops retry timer", failureEvents: "delivery.failed", waiting: "ops"}},
	{"schedule full", delivery.Accept, message.ToSchedule, unstored, []setup{rejectRoutes(message.ToSchedule)},
		effects{status: "failed", journal: "ops failed, manager pending", stored: "manager queue", failureEvents: "delivery.failed", waiting: "manager"}},

	{"failed", delivery.Resend, message.ToQueue, unstored, []setup{setStatus(message.Failed)},
		effects{status: "pending", journal: "ops pending", stored: "ops queue", waiting: "ops"}},
	{"redriving", delivery.Resend, message.ToQueue, unstored, []setup{setRedriving},
		effects{status: "pending", journal: "ops pending", stored: "ops queue", waiting: "ops"}},
	{"not rendered", delivery.Resend, message.ToQueue, unstored, []setup{setStatus(message.Failed), clearContent},
		effects{status: "pending", journal: "ops pending", stored: "render", waiting: "ops"}},

	{"pending", delivery.Enqueue, message.ToQueue, outsideQueue, nil,
		effects{status: "pending", stored: "ops queue", waiting: "ops"}},
	{"redriving", delivery.Enqueue, message.ToQueue, outsideQueue, []setup{setRedriving},
		effects{status: "redriving", stored: "ops queue", waiting: "ops"}},
	{"both queues full", delivery.Enqueue, message.ToQueue, beforeQueue, []setup{rejectRoutes(message.ToQueue)},
		effects{status: "redriving", journal: "ops redriving, manager redriving", stored: "manager retry timer, ops retry timer", failureEvents: "delivery.failed, delivery.failed", waiting: "ops"}},
	{"queues and timers full", delivery.Enqueue, message.ToQueue, beforeQueue, []setup{rejectRoutes(message.ToQueue, message.ToRetryTimer)},
		effects{status: "failed", journal: "ops failed, manager failed", failureEvents: "delivery.failed, delivery.failed", releases: "failed"}},
	{"redriving, queue full", delivery.Enqueue, message.ToQueue, inTimer, []setup{setRedriving, rejectRoutes(message.ToQueue)},
		effects{status: "redriving", journal: "ops redriving", stored: "ops retry timer", waiting: "ops"}},
	{"redriving, queue full", delivery.Enqueue, message.ToQueue, inRetryTimer, []setup{setRedriving, rejectRoutes(message.ToQueue)},
		effects{status: "redriving", stored: "ops retry timer", waiting: "ops"}},

	{"pending", delivery.Wait, message.ToQueue, inQueue, nil,
		effects{status: "pending", journal: "ops pending", waiting: "ops"}},
	{"redriving", delivery.Wait, message.ToQueue, inQueue, []setup{setRedriving},
		effects{status: "redriving", journal: "ops redriving", waiting: "ops"}},

	{"to the queue", delivery.Postpone, message.ToQueue, outsideQueue, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops queue", waiting: "ops"}},
	{"stays in its queue", delivery.Postpone, message.ToQueue, inQueue, []setup{setStatus(message.Retrying)},
		effects{status: "retrying", journal: "ops retrying", progress: "retrying stored", waiting: "ops"}},
	{"to the schedule", delivery.Postpone, message.ToSchedule, outsideQueue, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops schedule", waiting: "ops"}},
	{"to the schedule", delivery.Postpone, message.ToSchedule, inQueue, nil,
		effects{status: "pending", journal: "ops pending", stored: "ops schedule", waiting: "ops", leavesQueue: true}},
	{"schedule full", delivery.Postpone, message.ToSchedule, inQueue, []setup{rejectRoutes(message.ToSchedule)},
		effects{status: "pending", journal: "ops pending", progress: "pending stored", waiting: "ops"}},
	{"redriving", delivery.Postpone, message.ToRetryTimer, inQueue, []setup{setRedriving},
		effects{status: "redriving", journal: "ops redriving", stored: "ops retry timer", waiting: "ops", leavesQueue: true}},

	{"to the queue", delivery.Retry, message.ToQueue, outsideQueue, nil,
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", stored: "ops queue", waiting: "ops"}},
	{"stays in its queue", delivery.Retry, message.ToQueue, inQueue, nil,
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", progress: "retrying stored", waiting: "ops"}},
	{"to a timer", delivery.Retry, message.ToRetryTimer, outsideQueue, nil,
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", stored: "ops retry timer", waiting: "ops"}},
	{"to a timer", delivery.Retry, message.ToRetryTimer, inQueue, nil,
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", stored: "ops retry timer", waiting: "ops", leavesQueue: true}},
	{"to a timer, with progress", delivery.Retry, message.ToRetryTimer, inQueue, []setup{setHasProgress},
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", stored: "ops retry timer", progress: "retrying final", waiting: "ops", leavesQueue: true}},
	{"timers full", delivery.Retry, message.ToRetryTimer, beforeQueue, []setup{rejectRoutes(message.ToRetryTimer)},
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", stored: "ops queue", waiting: "ops"}},
	{"timers full", delivery.Retry, message.ToRetryTimer, inQueue, []setup{rejectRoutes(message.ToRetryTimer)},
		effects{status: "retrying", retryCount: 1, journal: "ops retrying", progress: "retrying stored", waiting: "ops"}},
	{"redriving", delivery.Retry, message.ToQueue, inQueue, []setup{setRedriving},
		effects{status: "redriving", journal: "ops redriving", progress: "redriving stored", waiting: "ops"}},

	{"pending", delivery.Succeed, message.ToQueue, inSendStage, nil,
		effects{status: "success", journal: "ops success", deliveredStates: 1}},
	{"without a state", delivery.Succeed, message.ToQueue, inSendStage, []setup{clearTracksState},
		effects{status: "success", journal: "ops success"}},
	{"with progress", delivery.Succeed, message.ToQueue, inQueue, []setup{setHasProgress},
		effects{status: "success", journal: "ops success", progress: "success final", deliveredStates: 1}},
	{"as a probe", delivery.Succeed, message.ToQueue, elsewhere, nil,
		effects{status: "success", journal: "ops success", progress: "success stored", deliveredStates: 1}},
	{"redriving", delivery.Succeed, message.ToQueue, inQueue, []setup{setRedriving},
		effects{status: "success", journal: "ops success", deliveredStates: 1}},

	{"into a digest", delivery.Merge, message.ToQueue, inTimer, nil,
		effects{status: "merged", journal: "ops merged"}},
	{"into the head of its queue", delivery.Merge, message.ToQueue, elsewhere, nil,
		effects{status: "merged", journal: "ops merged", progress: "merged stored", deliveredStates: 1}},
	{"redriving", delivery.Merge, message.ToQueue, elsewhere, []setup{setRedriving},
		effects{status: "merged", journal: "ops merged", progress: "merged stored", deliveredStates: 1}},

	{"pending", delivery.Cancel, message.ToQueue, withCaller, nil,
		effects{status: "ignored", journal: "ops ignored", releases: "ignored"}},
	{"with progress", delivery.Cancel, message.ToQueue, inQueue, []setup{setHasProgress},
		effects{status: "ignored", journal: "ops ignored", progress: "ignored final", releases: "ignored"}},
	{"pending", delivery.Cancel, message.ToQueue, elsewhere, nil,
		effects{status: "ignored", journal: "ops ignored", cancelCount: 1, releases: "ignored"}},
	{"redriving", delivery.Cancel, message.ToQueue, elsewhere, []setup{setRedriving},
		effects{status: "ignored", journal: "ops ignored", cancelCount: 1, releases: "ignored"}},
	{"superseded summary", delivery.Cancel, message.ToQueue, withCaller, []setup{setSupersededSummary},
		effects{status: "ignored", journal: "ops pending, ops ignored", stored: "ops schedule"}},

	{"pending", delivery.Silence, message.ToQueue, withCaller, nil,
		effects{status: "silenced", journal: "ops silenced", releases: "silenced"}},
	{"pending", delivery.Silence, message.ToQueue, elsewhere, nil,
		effects{status: "silenced", journal: "ops silenced", progress: "silenced stored", releases: "silenced"}},
	{"redriving", delivery.Silence, message.ToQueue, withCaller, []setup{setRedriving},
		effects{status: "silenced", journal: "ops silenced", releases: "silenced"}},

	{"pending", delivery.Expire, message.ToQueue, withCaller, nil,
		effects{status: "expired", journal: "ops expired", failureEvents: "delivery.expired", releases: "expired"}},
	{"with progress", delivery.Expire, message.ToQueue, inQueue, []setup{setHasProgress},
		effects{status: "expired", journal: "ops expired", progress: "expired final", failureEvents: "delivery.expired", releases: "expired"}},
	{"redriving", delivery.Expire, message.ToQueue, withCaller, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed", failureEvents: "delivery.expired", releases: "failed"}},

	{"pending", delivery.Fail, message.ToQueue, withCaller, nil,
		effects{status: "failed", journal: "ops failed, manager pending", stored: "manager queue", failureEvents: "delivery.failed", waiting: "manager"}},
	{"with progress", delivery.Fail, message.ToQueue, inQueue, []setup{setHasProgress},
		effects{status: "failed", journal: "ops failed, manager pending", stored: "manager queue", progress: "failed final", failureEvents: "delivery.failed", waiting: "manager"}},
	{"fallbacks are not chained", delivery.Fail, message.ToQueue, withCaller, []setup{setIsFallback},
		effects{status: "failed", journal: "ops failed", failureEvents: "delivery.failed", releases: "failed"}},
	{"redriving", delivery.Fail, message.ToQueue, withCaller, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed", releases: "failed"}},

	{"to a timer", delivery.FailTemporarily, message.ToRetryTimer, outsideQueue, nil,
		effects{status: "redriving", journal: "ops redriving, manager pending", stored: "manager queue, ops retry timer", failureEvents: "delivery.failed", waiting: "ops"}},
	{"to a timer", delivery.FailTemporarily, message.ToRetryTimer, inQueue, nil,
		effects{status: "redriving", journal: "ops redriving, manager pending", stored: "manager queue, ops retry timer", failureEvents: "delivery.failed", waiting: "ops", leavesQueue: true}},
	{"stays in its queue, without a fallback", delivery.FailTemporarily, message.ToQueue, inQueue, []setup{setIsFallback},
		effects{status: "redriving", journal: "ops redriving", progress: "redriving stored", failureEvents: "delivery.failed", waiting: "ops"}},
	{"timers and queue full", delivery.FailTemporarily, message.ToRetryTimer, beforeQueue, []setup{setIsFallback, rejectRoutes(message.ToRetryTimer, message.ToQueue)},
		effects{status: "failed", journal: "ops failed", failureEvents: "delivery.failed", releases: "failed"}},
	{"redriving", delivery.FailTemporarily, message.ToRetryTimer, inQueue, []setup{setRedriving},
		effects{status: "redriving", journal: "ops redriving", stored: "ops retry timer", waiting: "ops", leavesQueue: true}},

	{"redriving", delivery.EndRedrive, message.ToQueue, elsewhere, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed", endedRedrives: 1}},
	{"during its attempt", delivery.EndRedrive, message.ToQueue, inQueue, []setup{setStatus(message.Failed), setHasProgress},
		effects{status: "failed", journal: "ops failed", progress: "failed final"}},

	{"redriving", delivery.GiveUpRedrive, message.ToQueue, withCaller, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed", releases: "failed"}},
	{"with progress", delivery.GiveUpRedrive, message.ToQueue, inQueue, []setup{setRedriving, setHasProgress},
		effects{status: "failed", journal: "ops failed", progress: "failed final", releases: "failed"}},

	{"redriving", delivery.ExpireRedrive, message.ToQueue, withCaller, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed", failureEvents: "delivery.expired", releases: "failed"}},

	{"pending", delivery.FailRender, message.ToQueue, unstored, nil,
		effects{status: "failed", journal: "ops failed", failureEvents: "delivery.failed"}},

	{"pending", delivery.Filter, message.ToQueue, unstored, nil,
		effects{status: "filtered", journal: "ops filtered"}},

	{"pending", delivery.Abandon, message.ToQueue, anywhere, nil,
		effects{status: "failed", journal: "ops failed"}},
	{"redriving", delivery.Abandon, message.ToQueue, anywhere, []setup{setRedriving},
		effects{status: "failed", journal: "ops failed"}},

	{"merged", delivery.Discard, message.ToQueue, withCaller, []setup{setStatus(message.Merged), setHasProgress},
		effects{status: "merged", progress: "merged final"}},
	{"ignored", delivery.Discard, message.ToQueue, withCaller, []setup{setStatus(message.Ignored), setHasProgress},
		effects{status: "ignored", progress: "ignored final", releases: "ignored"}},
	{"redrive ended", delivery.Discard, message.ToQueue, withCaller, []setup{setStatus(message.Failed), setHasProgress},
		effects{status: "failed", progress: "failed final"}},
}

func TestTransitionSetsStatusAndSideEffects(t *testing.T) {
	triggerNames, baseMachine := listTriggerNames(t), newMachine(t)
	for _, tc := range transitionCases {
		for _, location := range tc.locations {
			t.Run(fmt.Sprintf("%s/%s/%s", triggerNames[tc.trigger], locationNames[location], tc.name), func(t *testing.T) {
				machine := baseMachine
				machine.Outbox = new(message.Outbox)
				d := newDelivery(machine, "ops", "ops@example.com")
				d.Location = location
				for _, applySetup := range tc.setups {
					applySetup(&machine, d)
				}

				waiting := machine.Transition(d, newChange(tc.trigger, tc.route))

				actual := collectEffects(machine.Outbox, d, waiting)
				actual.leavesQueue = location != message.Elsewhere && d.Location == message.Elsewhere
				if actual != tc.expected {
					t.Errorf("\ngot      %+v\nexpected %+v", actual, tc.expected)
				}
			})
		}
	}
}

func TestEveryTriggerHasTransitionCase(t *testing.T) {
	for value, name := range listTriggerNames(t) {
		if !slices.ContainsFunc(transitionCases, func(tc transitionCase) bool { return int(tc.trigger) == value }) {
			t.Errorf("trigger %s has no entry in transitionCases", name)
		}
	}
}

// listTriggerNames returns the names of the Trigger constants, indexed by value.
// It reads the source, so it also finds a trigger that is missing from the table of transitions.
func listTriggerNames(t *testing.T) (names []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "transition.go", nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST || fmt.Sprint(block.Specs[0].(*ast.ValueSpec).Type) != "Trigger" {
			continue
		}
		for _, spec := range block.Specs {
			names = append(names, spec.(*ast.ValueSpec).Names[0].Name)
		}
	}
	if len(names) == 0 {
		t.Fatal("transition.go declares no constants of type Trigger")
	}
	return names
}

// newChange sets NextAttemptAt for the triggers whose callers do.
func newChange(trigger delivery.Trigger, route message.Route) delivery.Change {
	change := delivery.Change{Trigger: trigger, Route: route, Reason: "HTTP 503"}
	if slices.Contains([]delivery.Trigger{delivery.Wait, delivery.Postpone, delivery.Retry, delivery.FailTemporarily}, trigger) {
		change.NextAttemptAt = now.Add(time.Minute)
	}
	return change
}

func collectEffects(out *message.Outbox, d, waiting *message.Delivery) effects {
	actual := effects{
		status:          formatStatus(d.Record.Status, d.Record.NextAttemptAt),
		retryCount:      d.Record.RetryCount,
		journal:         formatJournal(out),
		stored:          formatStored(out),
		progress:        formatList(out.Progress, formatProgress),
		cancelCount:     len(out.Cancelled),
		endedRedrives:   len(out.EndedRedrives),
		failureEvents:   formatList(out.Raw, func(e *message.Event) string { return e.Name }),
		releases:        formatList(out.Releases, func(r *message.DedupeKeyRelease) string { return string(r.Status) }),
		deliveredStates: len(out.DeliveredStates),
	}
	if waiting != nil {
		actual.waiting = waiting.Record.Channel
	}
	return actual
}

func formatStatus(status message.Status, nextAttemptAt time.Time) string {
	if status == message.Failed && !nextAttemptAt.IsZero() {
		return "redriving"
	}
	return string(status)
}

func formatJournal(out *message.Outbox) string {
	return formatList(out.Journal, func(entry *message.JournalEntry) string {
		return entry.Record.Channel + " " + formatStatus(entry.Record.Status, entry.Record.NextAttemptAt)
	})
}

func formatStored(out *message.Outbox) string {
	stored := slices.Repeat([]string{"render"}, len(out.Matched))
	for route, deliveries := range map[string][]*message.Delivery{
		"fast path": out.FastPath, "queue": out.Queued, "schedule": out.Scheduled, "retry timer": out.Retries,
	} {
		for _, d := range deliveries {
			stored = append(stored, d.Record.Channel+" "+route)
		}
	}
	slices.Sort(stored)
	return strings.Join(stored, ", ")
}

func formatProgress(progress *message.Progress) string {
	status := formatStatus(progress.Status, progress.NextAttemptAt)
	if progress.StillStored {
		return status + " stored"
	}
	return status + " final"
}

func formatList[T any](items []T, formatItem func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = formatItem(item)
	}
	return strings.Join(texts, ", ")
}
