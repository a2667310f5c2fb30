package units

import (
	"strings"
	"testing"
	"time"
)

func TestParseTimeUsesZoneOnlyWithoutOffset(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	expected := time.Date(2026, 3, 1, 0, 0, 0, 0, zone)
	for text, hasOffset := range map[string]bool{
		"2026-02-28T16:00:00Z": true, "2026-02-28T17:00:00.000+01:00": true, "2026-02-28T17:00:00+0100": true,
		"2026-02-28T17:00:00+01": true, "2026-02-28 17:00:00+01:00": true, "2026-02-28 17:00:00+01": true,
		"2026-02-28 17:00:00 +0100": true, "2026-02-28 17:00:00 +0100 CET": true, "2026-02-28 16:00:00 UTC": true,
		"Sat, 28 Feb 2026 17:00:00 +0100": true, "Sat, 28 Feb 2026 16:00:00 GMT": true,
		"2026-03-01 00:00:00": false, "2026-03-01T00:00:00": false, "2026-03-01 00:00": false,
		"2026-03-01T00:00": false, "2026-03-01": false,
		"2026/03/01 00:00:00": false, "2026/3/1 0:00": false, "2026.03.01 00:00:00": false, "2026年3月1日": false,
		"2026年03月01日 00时00分": false, "01.03.2026": false, "1.3.2026, 00:00": false, "1 March 2026": false,
		"Mar 1, 2026 12:00 am": false, "Sunday, March 1, 2026 at 12:00 AM": false, " 2026-03-01 00:00:00,000 ": false,
		"Sun Mar  1 00:00:00 2026": false, "Sat Feb 28 16:00:00 UTC 2026": true, "Sat Feb 28 17:00:00 +0100 2026": true, "2026-03-01 00:00 GMT+8": true,
		"Mar 1, 2026, 12:00:00\u202fAM": false, "2026-03-01 12 am": false, "2026-02-28 16:00:00 +0000 UTC m=+1.5": true,
		"20260301": false, "202603010000": false, "20260301000000": false, "20260301000000000": false, "20260228T160000Z": true,
		"28/Feb/2026:17:00:00 +0100": true, "2026-02-28T16:00:00.000+0000": true, "2026-02-28T16:00Z": true, "2026-03-01 00:00 GMT+08:00": true,
	} {
		if got, ok := ParseTime(text, zone); !ok || !got.Equal(expected) {
			t.Errorf("ParseTime(%q) = %v, %v; expected %v", text, got, ok, expected)
		}
		if got, ok := ParseTime(text, nil); ok != hasOffset || ok && !got.Equal(expected) {
			t.Errorf("ParseTime(%q, nil) = %v, %v; expected ok = %v", text, got, ok, hasOffset)
		}
	}
	for _, text := range []string{"", "yesterday", "09:30", "2026-02-30", "1772386200", "1772386200000", "03/04/2026", "20261301", "2026-03-01 25:00",
		"2026-03-01 00:00:00 CST", "Sun Mar  1 00:00:00 CST 2026", "2026-03-01 and later", "1.2.2026.4"} {
		if got, ok := ParseTime(text, zone); ok {
			t.Errorf("ParseTime(%q) = %v, expected a failure", text, got)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2026/3/1 0:00", "20260301000000", "Mar 1, 2026 12:00 am", "1.3.2026 00:00 +01:00", "2026年3月1日"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, ok := ParseTime(text, time.UTC)
		if !ok {
			return
		}
		if year := parsed.Format("2006"); !strings.Contains(text, year) {
			t.Errorf("ParseTime(%q) has the year %s, which the text lacks", text, year)
		}
	})
}
