package render_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/stages/render"
	"github.com/tidings/tidings/stages/schedule"
)

func TestFallbackDoesNotRepeatMessageOfItsRule(t *testing.T) {
	for _, tc := range []struct {
		name, channelType, entries string
		isDigest, isQueueFull      bool
		expectedTo                 []string // of the messages on the fallback
	}{
		{name: "group", channelType: "chat", entries: `{"name":"main","to":"anna"},"backup"`, expectedTo: []string{""}},
		{name: "digest", channelType: "chat", entries: `"main","backup"`, isDigest: true, expectedTo: []string{""}},
		{name: "full queue", channelType: "chat", entries: `"main","backup"`, isQueueFull: true, expectedTo: []string{""}},
		{name: "default recipient", channelType: "mail", entries: `"main","backup"`, expectedTo: []string{"ops@example.com"}},
		{name: "some recipients", channelType: "mail", entries: `{"name":"main","to":"a@x.io,b@x.io"},{"name":"backup","to":"b@x.io"}`, expectedTo: []string{"a@x.io", "b@x.io"}},
		{name: "empty message", channelType: "chat", entries: `"main",{"name":"backup","template_name":"empty"}`, expectedTo: []string{""}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			snap := snapshottest.New(t, snapshottest.Env(), `{
				"sources":[{"name":"shop"}],
				"channels":[{"name":"main","type":"`+tc.channelType+`","fallback":"backup"},{"name":"backup","type":"`+tc.channelType+`"}],
				"templates":[{"name":"text","content":"text"},{"name":"empty","content":"{{if .absent}}text{{end}}"}],
				"rules":[{"name":"r","source_name":"shop","event":"*","template_name":"text","channels":[`+tc.entries+`]}]}`)
			const mainID, backupID = 1, 2
			machine := delivery.Machine{Snapshot: snap, Outbox: new(message.Outbox), Now: time.Now()}
			machine.Admit = func(d *message.Delivery, _ message.Route) error {
				if tc.isQueueFull && d.Record.ChannelID == mainID {
					return delivery.ErrQueueFull
				}
				return nil
			}
			out, target, eventCount := machine.Outbox, message.Target{}, 1
			if tc.isDigest {
				target, eventCount = message.Target{Digest: "window", ScheduledUntil: machine.Now}, 2
			}
			for range eventCount {
				m := matched(`{}`, target, mainID, backupID)
				m.Targets[0].RuleID, m.Targets[1].RuleID = 1, 1
				render.RenderEvent(machine, nil, m)
			}
			for _, group := range schedule.GroupByDigest(out.Scheduled) {
				schedule.EnqueueGroup(machine, group)
			}
			for _, d := range slices.Concat(out.FastPath, out.Queued) {
				if d.Record.ChannelID == mainID {
					machine.Transition(d, delivery.Change{Trigger: delivery.Fail})
				}
			}
			var recipients []string
			for _, d := range slices.Concat(out.FastPath, out.Queued) {
				if d.Record.ChannelID == backupID {
					recipients = append(recipients, d.Record.To)
				}
			}
			if slices.Sort(recipients); !slices.Equal(recipients, tc.expectedTo) {
				t.Errorf("the fallback has messages for %q, expected %q", recipients, tc.expectedTo)
			}
		})
	}
}
