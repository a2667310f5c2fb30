package units

import (
	"testing"
	"time"
)

func TestDurationParsesAndFormats(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"800ms": 800 * time.Millisecond, "30s": 30 * time.Second, "30m": 30 * time.Minute, "1m30s": 90 * time.Second,
		"24h": Day, "7d": 7 * Day, "1h30m": 90 * time.Minute, "0s": 0,
	} {
		if got, err := ParseDuration(text); got != expected || err != nil || Duration(got).String() != text {
			t.Errorf("%s: read %s, %v; printed %s", text, got, err, Duration(got))
		}
	}
	if got, _ := ParseDuration(" 1D12H "); got != 36*time.Hour {
		t.Errorf("1D12H = %s", got)
	}
	for _, text := range []string{"", "30", "-1s", "d", "1.5d", "1d-1h", "999999d", "soon"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestRateParsesAndFormats(t *testing.T) {
	for text, expected := range map[string]Rate{"20/1m": {20, time.Minute}, "none": {}} {
		if got, err := ParseRate(text); got != expected || err != nil || got.String() != text {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "20", "0/1m", "-1/1m", "20/0s", "x/1m"} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1d12h")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if reparsed, err := ParseDuration(Duration(d).String()); d < 0 || reparsed != d {
			t.Fatalf("%q is %s, which reads back as %s, %v", text, d, reparsed, err)
		}
	})
}
