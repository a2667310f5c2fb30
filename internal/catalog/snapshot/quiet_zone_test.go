package snapshot_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
)

func TestFindQuietHoursOfWaitingDelivery(t *testing.T) {
	snap := snapshottest.New(t, snapshottest.Env(), `{
		"channels": [{"name": "sms", "type": "mail", "timezone": "Asia/Tokyo"}, {"name": "mail", "type": "mail"}],
		"rules": [{"source_name": "s", "event": "*", "template_name": "t",
			"channels": [{"name": "sms", "quiet_hours": {"from": "19:00", "to": "08:00"}}, "mail"]}]}`)
	noon := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		channelID int64
		zone      string
		replaces  *message.LogRecord
		expected  time.Duration
	}{
		"the channel's zone":      {channelID: 1, expected: 11 * time.Hour},
		"the recipient's night":   {channelID: 1, zone: "Asia/Shanghai", expected: 12 * time.Hour},
		"the recipient's day":     {channelID: 1, zone: "Europe/Berlin"},
		"another channel":         {channelID: 2, zone: "Asia/Shanghai"},
		"a fallback of a channel": {channelID: 2, zone: "Asia/Shanghai", replaces: &message.LogRecord{ChannelID: 1}, expected: 12 * time.Hour},
	} {
		d := &message.Delivery{Record: message.LogRecord{RuleID: 1, ChannelID: c.channelID, QuietZone: c.zone}, Replaces: c.replaces}
		var wait time.Duration
		if quietHours := snap.FindQuietHours(d); quietHours != nil {
			wait = quietHours.End(noon).Sub(noon)
		}
		if wait != c.expected {
			t.Errorf("%s: the delivery waits %s, expected %s", name, wait, c.expected)
		}
	}
}
