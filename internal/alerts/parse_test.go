package alerts

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

func TestParsePostKeepsValidAlertsAndNamesInvalidOnes(t *testing.T) {
	const validAlert = `{"labels":{"alertname":"Up"}}`
	for element, expected := range map[string]string{
		`7`:                             "alerts[1]: must be an object",
		`{}`:                            "alerts[1]: labels: at least one label with a value is required",
		`{"labels":{"a":""}}`:           "alerts[1]: labels: at least one label with a value is required",
		`{"labels":[]}`:                 "alerts[1]: labels: must be an object of strings",
		`{"labels":{"":"x"}}`:           "alerts[1]: labels: a name is empty",
		`{"labels":{"a":"1","a":"2"}}`:  `alerts[1]: labels: "a" is repeated`,
		"{\"labels\":{\"a\":\"\xff\"}}": "alerts[1]: is not valid UTF-8",
		`{"labels":{"port":80,"alertname":"Down"}}`:                                              `alerts[1] (Down): labels: the value of "port" must be a string`,
		`{"endsAt":"soon","labels":{"alertname":"Down"}}`:                                        "alerts[1] (Down): endsAt: must be an RFC 3339 time",
		`{"labels":{"a":"b"},"endsAt":"9999-12-31T23:59:59-01:00"}`:                              "alerts[1]: endsAt: must be an RFC 3339 time",
		`{"labels":{"a":"b"},"generatorURL":1}`:                                                  "alerts[1]: generatorURL: must be a string",
		`{"labels":{"a":"b"},"startsAt":"2027-01-02T00:00:00Z","endsAt":"2027-01-01T00:00:00Z"}`: "alerts[1]: endsAt: is before startsAt",
		`{"labels":{"a":"` + strings.Repeat("x", maxAlertBytes) + `"}}`:                          "the limit is 65536",
	} {
		valid, result := parsePost([]byte("[" + validAlert + "," + element + "," + validAlert + "]"))
		if len(valid) != 2 || valid[1].index != 2 || result.RejectedCount != 1 || !strings.Contains(result.Rejections[0].String(), expected) {
			t.Errorf("%.80s: %d valid alerts and %v, expected 2 and %q", element, len(valid), result, expected)
		}
	}
	for _, body := range []string{"", "null", validAlert, "[" + validAlert, "[] []"} {
		if _, result := parsePost([]byte(body)); result.BodyError == "" {
			t.Errorf("body %q was accepted", body)
		}
	}
}

// Every accepted alert must become an event, with the fingerprint that Prometheus' library computes for its labels.
func FuzzParsePost(f *testing.F) {
	f.Add(`[{"labels":{"job":"api","alertname":"Down","empty":""},"annotations":{"summary":"a \"b\" \u78c1\ud800"}}]`)
	f.Add(` [{"Labels":{"\u0061":"\n"},"startsAt":"0001-01-01T00:00:00.000Z","endsAt":"2027-01-09T15:04:05.123456789+08:00","annotations":null}]`)
	f.Fuzz(func(t *testing.T, body string) {
		valid, result := parsePost([]byte(body))
		if _, err := json.Marshal(result); err != nil {
			t.Fatal(err)
		}
		for _, posted := range valid {
			alert := (&change{JSON: posted.json, Fingerprint: posted.fingerprint, StartsAt: posted.startsAt, EndsAt: posted.endsAt}).decodeAlert()
			var event struct {
				Labels      map[string]string `json:"labels"`
				Fingerprint string            `json:"fingerprint"`
			}
			if err := json.Unmarshal(alert.EncodeEventBody("prometheus", true), &event); err != nil {
				t.Fatal(err)
			}
			if expected := model.Fingerprint(model.LabelsToSignature(event.Labels)).String(); event.Fingerprint != expected {
				t.Errorf("fingerprint of %v is %s, expected %s", event.Labels, event.Fingerprint, expected)
			}
		}
	})
}

func TestEncodeEventBody(t *testing.T) {
	alert := Alert{
		Fingerprint: 0xab, Labels: map[string]string{"job": `a "b"`, "alertname": "磁盘<&>"}, GeneratorURL: "http://prometheus/?q=%3C\n",
		StartsAt: time.Date(2027, 1, 9, 15, 4, 5, 120e6, time.UTC), EndsAt: time.Date(2027, 1, 9, 16, 0, 0, 0, time.UTC),
	}
	const labels = `{"alertname":"磁盘<&>","job":"a \"b\""}`
	for _, c := range []struct{ status, endsAt string }{{"firing", "0001-01-01T00:00:00Z"}, {"resolved", "2027-01-09T16:00:00Z"}} {
		members := `"status":"` + c.status + `","labels":` + labels + `,"annotations":{},"startsAt":"2027-01-09T15:04:05.12Z","endsAt":"` + c.endsAt +
			`","generatorURL":"http://prometheus/?q=%3C\n","fingerprint":"00000000000000ab"`
		expected := `{` + members + `,"receiver":"prometheus","alerts":[{` + members + `}],"groupLabels":{},"commonLabels":` + labels +
			`,"commonAnnotations":{},"externalURL":"","version":"4","groupKey":"{}:00000000000000ab","truncatedAlerts":0}`
		if body := string(alert.EncodeEventBody("prometheus", c.status == "resolved")); body != expected {
			t.Errorf("the body is\n%s, expected\n%s", body, expected)
		}
	}
}
