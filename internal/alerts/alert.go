// Package alerts tracks the firing alerts that senders post to the Alertmanager API, and turns their changes into events.
//
// Senders repeat every firing alert, so most posts change nothing. One edge process, the leader, keeps a small entry per
// alert in memory, and a refresh only moves the expiry in it. A change is appended to a log, which also holds the
// labels and annotations, and from which the next leader rebuilds the entries.
package alerts

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The limits on what senders can store.
const (
	// MaxOpen is the maximum number of firing alerts of all sources together.
	MaxOpen = 250_000
	// maxOpenBytes is the maximum size of their JSON.
	maxOpenBytes = 256 << 20
	// maxAlertBytes is the maximum size of the JSON of one alert.
	maxAlertBytes = 64 << 10
)

// Alert is one label set of one source.
type Alert struct {
	SourceID     int64             `json:"source_id"`
	Fingerprint  uint64            `json:"fingerprint"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	GeneratorURL string            `json:"generator_url"`
	StartsAt     time.Time         `json:"starts_at"`
	EndsAt       time.Time         `json:"ends_at"`    // when it resolved, or will unless it is refreshed
	UpdatedAt    time.Time         `json:"updated_at"` // when it was last posted
}

// FormatFingerprint returns the hash of the labels as Alertmanager prints it.
func (a *Alert) FormatFingerprint() string { return fmt.Sprintf("%016x", a.Fingerprint) }

// EncodeEventBody returns the body of the alert's event for the source with the name receiver: what "split: alerts" makes of
// Alertmanager's webhook for a group of one alert. The labels and annotations occur three times each, and are encoded once.
func (a *Alert) EncodeEventBody(receiver string, isResolved bool) []byte {
	status, endsAt := "firing", time.Time{}
	if isResolved {
		status, endsAt = "resolved", a.EndsAt
	}
	labels, annotations, fingerprint := encodeObject(a.Labels), encodeObject(a.Annotations), a.FormatFingerprint()
	members := fmt.Appendf(nil, `"status":"%s","labels":%s,"annotations":%s,"startsAt":"%s","endsAt":"%s","generatorURL":%s,"fingerprint":"%s"`,
		status, labels, annotations, a.StartsAt.Format(time.RFC3339Nano), endsAt.Format(time.RFC3339Nano), appendString(nil, a.GeneratorURL), fingerprint)
	return fmt.Appendf(nil, `{%s,"receiver":%s,"alerts":[{%[1]s}],"groupLabels":{},"commonLabels":%[3]s,"commonAnnotations":%s,`+
		`"externalURL":"","version":"4","groupKey":"{}:%s","truncatedAlerts":0}`, members, appendString(nil, receiver), labels, annotations, fingerprint)
}

// encodeObject returns values as a JSON object, sorted by name.
func encodeObject(values map[string]string) []byte {
	object := append(make([]byte, 0, 256), '{')
	for i, name := range slices.Sorted(maps.Keys(values)) {
		if i > 0 {
			object = append(object, ',')
		}
		object = appendString(append(appendString(object, name), ':'), values[name])
	}
	return append(object, '}')
}

func appendString(buffer []byte, text string) []byte {
	buffer, _ = jsontext.AppendQuote(buffer, text) // it replaces invalid UTF-8
	return buffer
}
