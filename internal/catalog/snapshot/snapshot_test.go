package snapshot_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/platform/secret"
)

func mustApply(t testing.TB, snap *snapshot.Snapshot, put []catalog.Object, removed ...catalog.Key) *snapshot.Snapshot {
	t.Helper()
	next, err := snap.With(snap.Revision+1, put, removed)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestChannelDefaults(t *testing.T) {
	snap := snapshottest.New(t, snapshottest.Env(), `{"channels":[
		{"name":"plain","type":"log"},
		{"name":"limited","type":"log","rate_limit":"5/1s","concurrency":50,"backoff":[],"timeout":"2s","max_age":"1h"},
		{"name":"chat","type":"chat"},
		{"name":"unmerged","type":"chat","merge_backlog":false},
		{"name":"free","type":"chat","rate_limit":"none","ordered":false,"concurrency":4}]}`)
	type settings struct {
		rate            string
		concurrency     int
		ordered, merges bool
		retries         int
		timeout, maxAge time.Duration
	}
	for name, expected := range map[string]settings{
		"plain":    {"none", 8, false, false, 1, 10 * time.Second, 24 * time.Hour},
		"limited":  {"5/1s", 1, false, false, 0, 2 * time.Second, time.Hour},
		"chat":     {"20/1m", 1, true, true, 1, 10 * time.Second, 24 * time.Hour},
		"unmerged": {"20/1m", 1, true, false, 1, 10 * time.Second, 24 * time.Hour},
		"free":     {"none", 4, false, false, 1, 10 * time.Second, 24 * time.Hour},
	} {
		c := snap.ChannelNamed(name)
		if got := (settings{c.Rate.String(), c.Concurrency, c.Ordered, c.MergeBacklog, len(c.Backoff), c.Timeout, c.MaxAge}); got != expected {
			t.Errorf("%s: got %+v, expected %+v", name, got, expected)
		}
	}
}

func TestSourceLookupByKeyAndName(t *testing.T) {
	objects := snapshottest.Objects(t, `{"sources":[{"name":"app"},{"name":"am","preset":"alertmanager"},
		{"name":"limited","preset":"github","rate_limit":5},{"name":"off","status":0}]}`)
	for _, obj := range objects {
		obj.(*catalog.Source).KeyHash = secret.HashKey("key of " + obj.Head().Name)
	}
	snap := mustApply(t, snapshot.New(snapshottest.Env()), objects)
	for name, expected := range map[string]int{"app": 100, "am": 0, "limited": 5} {
		if got := snap.SourceByKey("key of " + name); got == nil || got.Name != name || got.RequestsPerSecond != expected {
			t.Errorf("%s: got %+v, expected a limit of %d", name, got, expected)
		}
	}
	if snap.SourceByKey("key of off") != nil || snap.SourceByKey("") != nil {
		t.Error("a disabled source's key, or an empty key, authenticates")
	}
	if snap.Source("tidings") == nil || len(snap.Sources()) != 4 {
		t.Error("the built-in source must be found, but not listed")
	}

	rotated := *objects[0].(*catalog.Source)
	rotated.KeyHash = secret.HashKey("new")
	if next := mustApply(t, snap, []catalog.Object{&rotated}); next.SourceByKey("key of app") != nil || next.SourceByKey("new") == nil {
		t.Error("rotating a key did not replace the old one")
	}
}

func TestEveryPresetHasTemplate(t *testing.T) {
	snap := snapshot.New(snapshot.Env{})
	for _, p := range preset.All {
		if snap.Template("preset:"+p.Name) == nil {
			t.Errorf("no template for %s", p.Name)
		}
	}
}

func TestWithDoesNotModifyOldSnapshot(t *testing.T) {
	const document = `{"channels":[{"name":"a","type":"log"},{"name":"b","type":"log"},{"name":"same","type":"log"}],
		"rules":[{"source_name":"shop","event":"*"}]}`
	old := snapshottest.New(t, snapshottest.Env(), document)
	swapped := snapshottest.Objects(t, strings.NewReplacer(`"a"`, `"b"`, `"b"`, `"a"`).Replace(document))
	next := mustApply(t, old, swapped[:3], catalog.Key{Kind: catalog.Rules, ID: 1})

	ids := func(s *snapshot.Snapshot) []int64 { return []int64{s.ChannelNamed("a").ID, s.ChannelNamed("b").ID} }
	if !reflect.DeepEqual(ids(old), []int64{1, 2}) || !reflect.DeepEqual(ids(next), []int64{2, 1}) {
		t.Errorf("ids of a and b: %v before the swap, %v after", ids(old), ids(next))
	}
	if !old.HasRules("shop") || old.HasRules("sho") || next.HasRules("shop") || next.Rule(1) != nil {
		t.Error("the rule must be in the old snapshot only")
	}
	if old.Channel(3) != next.Channel(3) {
		t.Error("a channel that did not change was recompiled")
	}
}

func TestInvalidChannelFailsDeliveriesPermanently(t *testing.T) {
	objects := snapshottest.Objects(t, `{"channels":[{"name":"mail","type":"mail","rate_limit":"often"}],
		"templates":[{"name":"bad","content":"{{"},{"name":"good","content":"ok"}]}`)
	snap, err := snapshot.New(snapshottest.Env()).With(1, objects, nil)
	if err == nil || !strings.Contains(err.Error(), `channel "mail"`) || !strings.Contains(err.Error(), `template "bad"`) {
		t.Errorf("got %v, expected both objects named", err)
	}
	if snap.Template("bad") != nil || snap.Template("good") == nil {
		t.Error("only the good template must remain")
	}
	channel := snap.ChannelNamed("mail")
	_, err = channel.Notifier.Send(t.Context(), &channels.Message{})
	if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != channels.Permanent || len(channel.DefaultRecipients()) != 1 {
		t.Errorf("got %v for recipients %q, expected one recipient and a permanent failure", err, channel.DefaultRecipients())
	}
}

func TestQuietHoursEnd(t *testing.T) {
	const (
		night   = `{"from":"22:00","to":"08:00"}`
		weekend = `{"from":"00:00","to":"00:00","days":["sat","sun"]}`
		friday  = `{"from":"22:00","to":"08:00","days":["fri"]}`
	)
	newYork := func(from, to string) string {
		return `{"from":"` + from + `","to":"` + to + `","timezone":"America/New_York"}`
	}
	// 2026-03-06 is a Friday. New York's clocks go forward on March 8 and back on November 1.
	for _, c := range [][3]string{
		{night, "2026-03-06T21:59:59Z", ""},
		{night, "2026-03-06T22:00:00Z", "2026-03-07T08:00:00Z"},
		{night, "2026-03-07T07:59:59.5Z", "2026-03-07T08:00:00Z"},
		{night, "2026-03-07T08:00:00Z", ""},
		{`{"from":"12:00","to":"13:30"}`, "2026-03-06T12:10:00Z", "2026-03-06T13:30:00Z"},
		{`{"from":"12:00","to":"13:30"}`, "2026-03-06T01:00:00Z", ""},
		{friday, "2026-03-07T03:00:00Z", "2026-03-07T08:00:00Z"},
		{friday, "2026-03-06T03:00:00Z", ""},
		{friday, "2026-03-07T23:00:00Z", ""},
		{weekend, "2026-03-06T23:59:00Z", ""},
		{weekend, "2026-03-07T00:00:00Z", "2026-03-09T00:00:00Z"},
		{newYork("22:00", "08:00"), "2026-03-07T23:00:00-05:00", "2026-03-08T08:00:00-04:00"},
		{newYork("22:00", "08:00"), "2026-10-31T23:00:00-04:00", "2026-11-01T08:00:00-05:00"},
		{newYork("22:00", "02:30"), "2026-03-07T23:00:00-05:00", "2026-03-08T03:00:00-04:00"},
		{newYork("22:00", "02:00"), "2026-10-31T23:00:00-04:00", "2026-11-01T02:00:00-05:00"},
		{newYork("22:00", "08:00"), "2040-12-31T23:00:00-05:00", "2041-01-01T08:00:00-05:00"},
	} {
		snap := snapshottest.New(t, snapshottest.Env(), `{"rules":[{"source_name":"s","event":"*","quiet_hours":`+c[0]+`}]}`)
		at, _ := time.Parse(time.RFC3339, c[1])
		expected := at
		if c[2] != "" {
			expected, _ = time.Parse(time.RFC3339, c[2])
		}
		if got := snap.Rule(1).QuietHours.End(at); !got.Equal(expected) {
			t.Errorf("%s at %s: ends at %s, expected %s", c[0], c[1], got, expected)
		}
	}
}

func TestShutdownShortensOnlyDefaultTimeoutOfChannelType(t *testing.T) {
	env := snapshottest.Env()
	env.Types.Lookup("mail").Timeout = 10 * time.Minute
	snap := snapshottest.New(t, env, `{"channels": [
		{"name": "log", "type": "log"}, {"name": "mail", "type": "mail"}, {"name": "explicit", "type": "mail", "timeout": "2m"}
	]}`)
	for _, c := range []struct {
		channel        string
		isShuttingDown bool
		expected       time.Duration
	}{
		{"log", false, 10 * time.Second},
		{"mail", false, 10 * time.Minute},
		{"mail", true, 15 * time.Second},
		{"explicit", true, 2 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			shutdown, stop := context.WithCancel(t.Context())
			defer stop()
			startedAt := time.Now()
			ctx, cancel := snap.ChannelNamed(c.channel).NewAttemptContext(shutdown)
			defer cancel()
			if c.isShuttingDown {
				stop()
			}
			<-ctx.Done()
			if elapsed := time.Since(startedAt); elapsed != c.expected {
				t.Errorf("%+v: the attempt ended after %v", c, elapsed)
			}
		})
	}
}
