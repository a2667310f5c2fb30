package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/render"
	"github.com/tidings/tidings/stages/schedule"
)

const (
	mailID, robotID, hookID = 101, 102, 103
	ruleID                  = 200
)

func named(id int64, name string) catalog.Header { return catalog.Header{ID: id, Name: name} }

// setUp makes a rule that renders content for three channels, whose recipients are the field "to".
func setUp(t *testing.T, content, summary string) *pipelinetest.Pipeline {
	b := pipelinetest.New(t)
	rule := &catalog.Rule{Header: named(ruleID, "r"), SourceName: "shop", Event: "*", TemplateName: "t", Enabled: true, Channels: []catalog.RuleChannel{
		{Name: "mail", Enabled: true, To: "{{.to}}"}, {Name: "robot", Enabled: true, To: "{{.to}}"}, {Name: "hook", Enabled: true},
	}}
	if summary != "" {
		rule.Digest = &catalog.Digest{Window: units.Duration(time.Minute), TemplateName: "summary"}
		b.Put(&catalog.Template{Header: named(0, "summary"), Content: summary, Format: message.Markdown})
	}
	b.Put(rule, &catalog.Template{Header: named(0, "t"), Content: content, Format: message.Markdown},
		&catalog.Channel{Header: named(mailID, "mail"), Type: "email", Status: 1, Config: map[string]any{"host": "127.0.0.1", "from": "a@example.com", "to": "ops@example.com"}},
		&catalog.Channel{Header: named(robotID, "robot"), Type: "dingtalk", Status: 1, Config: map[string]any{"webhook_url": "http://127.0.0.1:1/robot/send?access_token=x"}},
		&catalog.Channel{Header: named(hookID, "hook"), Type: "webhook", Status: 1, Config: map[string]any{"url": "http://127.0.0.1:1/"}})
	return b
}

func matched(body string, target message.Target, channelIDs ...int64) *message.MatchedEvent {
	now := time.Now()
	m := &message.MatchedEvent{Event: message.Event{
		ID: message.NewEventID(now), Source: "shop", Name: "low", Time: now, ReplyTo: "edge",
		Payload: []byte(body), FieldsAt: message.Span{End: len(body)},
	}}
	for _, id := range channelIDs {
		target.RuleID, target.ChannelID = ruleID, id
		m.Targets = append(m.Targets, target)
	}
	return m
}

func rendered(b *pipelinetest.Pipeline, m *message.MatchedEvent) (out *message.Outbox, rows []string) {
	out = new(message.Outbox)
	render.RenderEvent(delivery.Machine{Snapshot: b.Catalog.Snapshot(), Outbox: out, Now: time.Now()}, nil, m)
	for _, entry := range out.Journal {
		if row := entry.Record; row != nil {
			rows = append(rows, strings.TrimSpace(fmt.Sprint(row.Channel, " ", row.Status, " ", row.To)))
		}
	}
	return out, rows
}

func TestRecipients(t *testing.T) {
	b := setUp(t, "## Low: {{.sku}}", "")
	both := []string{"mail pending a@x.io", "mail pending b@x.io", "robot pending a@x.io,b@x.io", "hook pending"}
	for body, want := range map[string][]string{
		`{"to":"a@x.io, b@x.io,,a@x.io"}`: both,
		`{"to":"a@x.io，b@x.io"}`:          both,
		`{"to":["a@x.io","b@x.io"]}`:      both,
		`{}`:                              {"mail filtered", "robot pending", "hook pending"},
	} {
		if _, rows := rendered(b, matched(body, message.Target{}, mailID, robotID, hookID)); !slices.Equal(rows, want) {
			t.Errorf("%s gave %q, want %q", body, rows, want)
		}
	}
	var crowd []string
	for i := range 1001 {
		crowd = append(crowd, fmt.Sprint(i, "@x.io"))
	}
	out, rows := rendered(b, matched(`{"to":"`+strings.Join(crowd, ",")+`"}`, message.Target{}, mailID))
	if verdict := out.Replies["edge"][0]; len(rows) != 1 || !strings.Contains(verdict.Errors[0], "limit of 1000 recipients") {
		t.Errorf("a crowd gave %d rows and %+v", len(rows), verdict)
	}
}

func TestADeliveryTakesTheLaneOfItsChannel(t *testing.T) {
	out, _ := rendered(setUp(t, "## Low: {{.sku}}\nmore", ""), matched(`{"sku":"tea_cup"}`, message.Target{DedupeKey: "k"}, robotID, hookID))
	if len(out.Queued) != 1 || len(out.FastPath) != 1 || out.Queued[0].Record.Channel != "robot" || out.Queued[0].Releases[0].DeliveryCount != 2 {
		t.Fatalf("queued %v, express %v", out.Queued, out.FastPath)
	}
	if content := out.FastPath[0].Record.Content; content.Title != "Low: tea_cup" || !content.TitleFromText {
		t.Errorf("content = %+v", content)
	}
	if verdict := out.Replies["edge"][0]; verdict.Outcome != message.Accepted || !slices.Equal(verdict.Channels, []string{"robot", "hook"}) {
		t.Errorf("verdict = %+v", verdict)
	}
}

func TestWhatDeliversNothingFreesItsClaims(t *testing.T) {
	for content, want := range map[string]message.Outcome{"{{if .absent}}x{{end}}\n": message.Suppressed, "{{div 1 0}}": message.RenderFailed} {
		m := matched(`{}`, message.Target{DedupeKey: "dedupe"}, robotID, hookID)
		m.IdempotencyKey = "idempotency"
		out, rows := rendered(setUp(t, content, ""), m)
		// The verdict travels with the last release.
		if got := out.Releases[1].Result.Outcome; got != want || len(rows) != 2 || len(out.Replies) != 0 || len(out.Queued)+len(out.FastPath) != 0 {
			t.Errorf("%q: outcome %d, rows %q, releases %v", content, got, rows, out.Releases)
		}
	}
}

// startStages starts the stages of the render role.
func startStages(b *pipelinetest.Pipeline) (stop func()) {
	stopSchedule := b.Start(schedule.Stage{
		Scheduled: b.Scheduled, Retries: b.Retries, Membership: b.Membership, Elections: b.RateLimitBucket, Catalog: b.Catalog,
		Capacity: b.Capacity, Watermark: b.NewWatermark(), Publisher: b.Publisher, Retrier: b.Conn.Retrier, Log: b.Options.Log, Now: time.Now,
	}.Run)
	stopRender := b.Start(render.Stage{Runner: b.Runner, Input: b.Matched, Capacity: b.Capacity, Scheduled: b.Scheduled, Now: time.Now}.Run)
	return func() { stopRender(); stopSchedule() }
}

func take(t *testing.T, b *pipelinetest.Pipeline, channelID int64, n int) (texts []string) {
	t.Helper()
	reader, err := b.Queues.Open(t.Context(), queue.Partition{ChannelID: channelID}, false, 10)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close(t.Context())
	bustest.WaitUntil(t, "the deliveries are queued", func() bool {
		for _, queued := range reader.Take(t.Context()) {
			if queued.Message.Ack(); queued.Delivery.Record.Status.IsWaiting() {
				texts = append(texts, queued.Delivery.Record.To+": "+queued.Delivery.Record.Content.Text)
			}
		}
		return len(texts) >= n
	})
	return texts
}

func TestADigestIsOneMessageForEachReader(t *testing.T) {
	for summary, want := range map[string][]string{
		"{{.Count}}:{{range .Events}} {{.n}}{{end}}": {"a@x.io: 2: 1 3", "b@x.io: 1: 2"},
		"":            {"a@x.io: **2 events**\n\nn=1\n\nn=3", "b@x.io: n=2"},
		"{{div 1 0}}": {"a@x.io: **2 events**\n\nn=1\n\nn=3", "b@x.io: **1 events**\n\nn=2"},
	} {
		b := setUp(t, "n={{.n}}", summary)
		target := message.Target{Digest: "window", ScheduledUntil: time.Now()}
		for _, body := range []string{`{"n":1,"to":"a@x.io"}`, `{"n":2,"to":"b@x.io"}`, `{"n":3,"to":"a@x.io"}`} {
			out, _ := rendered(b, matched(body, target, mailID))
			b.Store(out)
		}
		startStages(b)
		if got := take(t, b, mailID, 2); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("with %q: %q, want %q", summary, got, want)
		}
	}
}

func TestARecoveryOvertakesItsHeldAlarm(t *testing.T) {
	b := setUp(t, "{{.text}}", "")
	morning := time.Now().Add(time.Second)
	for _, host := range []string{"db-1", "db-2"} {
		out, _ := rendered(b, matched(`{"text":"`+host+` down"}`, message.Target{DedupeKey: host, ScheduledUntil: morning.Add(time.Hour)}, robotID))
		b.Store(out)
	}
	b.Store(&message.Outbox{Matched: []*message.MatchedEvent{
		matched(`{"text":"db-1 still down"}`, message.Target{DedupeKey: "db-1", ScheduledUntil: morning}, robotID),
		matched(`{"text":"db-3 down"}`, message.Target{DedupeKey: "db-3", ScheduledUntil: morning}, robotID),
		matched(`{"text":"db-1 up"}`, message.Target{DedupeKey: "db-1", Recovers: true}, robotID),
	}})
	stop := startStages(b)
	var ignored []string
	for journal := b.Read(b.Journal); len(ignored) < 2; {
		if row := journal.Next().Record; row != nil && row.Status == message.Ignored {
			ignored = append(ignored, row.Content.Text)
		}
	}
	if slices.Sort(ignored); !slices.Equal(ignored, []string{"db-1 down", "db-1 still down"}) {
		t.Errorf("ignored %q", ignored)
	}
	stop() // it stores the cancellations first, which count even if morning came before them
	startStages(b)
	if got := slices.Sorted(slices.Values(take(t, b, robotID, 2))); !slices.Equal(got, []string{": db-1 up", ": db-3 down"}) {
		t.Errorf("queued %q", got)
	}
}
