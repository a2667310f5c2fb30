package httpclient

import (
	"errors"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
)

func TestClassifyResponse(t *testing.T) {
	codes := ErrorCodes{"45009": {Class: channels.Throttled, Wait: time.Minute}, "-1": {Class: channels.Temporary}}
	if err := (Response{Status: 200, Body: `{"errcode":0}`}).Classify("errcode", "0", codes); err != nil {
		t.Errorf("success: %v", err)
	}
	for response, expected := range map[Response]channels.Failure{
		{Status: 200, Body: `{"errcode":310000}`}:                       {Class: channels.Permanent},
		{Status: 200, Body: `{"errcode":-1}`}:                           {Class: channels.Temporary},
		{Status: 400, Body: `{"errcode":45009}`}:                        {Class: channels.Throttled, Wait: time.Minute},
		{Status: 200, Body: `{"errcode":45009}`, RetryAfter: time.Hour}: {Class: channels.Throttled, Wait: time.Hour},
		{Status: 200, Body: `{"errcode":null}`}:                         {Class: channels.Temporary},
		{Status: 200, Body: `<p>{"errcode":0}</p>`}:                     {Class: channels.Temporary},
		{Status: 500, Body: `{"errcode":0}`}:                            {Class: channels.Temporary},
		{Status: 503, RetryAfter: time.Minute}:                          {Class: channels.Temporary, Wait: time.Minute},
		{Status: 408}:                                                   {Class: channels.Temporary},
		{Status: 429}:                                                   {Class: channels.Throttled, Wait: defaultThrottleDelay},
		{Status: 429, RetryAfter: time.Second}:                          {Class: channels.Throttled, Wait: time.Second},
		{Status: 401}:                                                   {Class: channels.Permanent},
	} {
		got, ok := errors.AsType[*channels.Failure](response.Classify("errcode", "0", codes))
		if !ok || got.Class != expected.Class || got.Wait != expected.Wait {
			t.Errorf("%+v: got %#v, expected %#v", response, got, expected)
		}
	}
}

func TestParseRetryAfter(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for header, expected := range map[string]time.Duration{
		"30": 30 * time.Second, "1.5": 1500 * time.Millisecond, "0": time.Second, "1e30": 24 * time.Hour,
		"Sun, 01 Mar 2026 12:02:00 GMT": 2 * time.Minute, "Sun, 01 Mar 2026 11:00:00 GMT": time.Second,
		"-5": 0, "NaN": 0, "soon": 0,
	} {
		if got := parseRetryAfter(header, now); got != expected {
			t.Errorf("%q: got %v, expected %v", header, got, expected)
		}
	}
}
