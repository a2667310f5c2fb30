package alerts

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// maxAlertsPerPost bounds the memory of one post, whose elements can be as short as two bytes.
const maxAlertsPerPost = 100_000

// postedAlert is an element of a post, reduced to what tells a refresh from a change. Its strings refer to the post's body.
type postedAlert struct {
	index            int // in the post
	json             string
	name             string // the label alertname
	fingerprint      uint64
	annotationsHash  uint64
	generatorURL     string
	startsAt, endsAt int64 // Unix milliseconds; 0 if absent
}

func (a *postedAlert) isResolved(now int64) bool { return a.endsAt != 0 && a.endsAt <= now }

// Rejection is the reason why one alert of a post was not accepted.
type Rejection struct {
	Index     int    `json:"index"`
	AlertName string `json:"alert_name"` // empty if it has no label alertname
	Cause     string `json:"cause"`
}

// String names the alert and the cause.
func (r Rejection) String() string {
	if r.AlertName == "" {
		return fmt.Sprintf("alerts[%d]: %s", r.Index, r.Cause)
	}
	return fmt.Sprintf("alerts[%d] (%s): %s", r.Index, r.AlertName, r.Cause)
}

// maxListedRejections bounds the size of a response.
const maxListedRejections = 100

// Result is the outcome of a post. Every alert that it does not count as rejected is stored.
type Result struct {
	BodyError     string      `json:"body_error,omitempty"` // why the whole body was rejected
	RejectedCount int         `json:"rejected_count,omitzero"`
	Rejections    []Rejection `json:"rejections,omitempty"` // at most maxListedRejections
}

func (r *Result) reject(alert *postedAlert, cause error) {
	r.RejectedCount++
	if len(r.Rejections) < maxListedRejections {
		name := fmt.Sprintf("%.100s", strings.ToValidUTF8(alert.name, "\uFFFD"))
		r.Rejections = append(r.Rejections, Rejection{Index: alert.index, AlertName: name, Cause: cause.Error()})
	}
}

// parsePost returns the valid alerts of a body, and a result with the invalid ones.
func parsePost(body []byte) (valid []postedAlert, result Result) {
	// Repeated names and invalid UTF-8 are checked per alert, so that they do not reject the others.
	if value := jsontext.Value(body); value.Kind() != '[' || !value.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, Result{BodyError: "the body is not a JSON array of alerts"}
	}
	var p parser
	for _, element := range gjson.ParseBytes(body).ForEach {
		index := len(valid) + result.RejectedCount
		if index == maxAlertsPerPost {
			return nil, Result{BodyError: fmt.Sprintf("the body has more than %d alerts", maxAlertsPerPost)}
		}
		alert, err := p.parseAlert(element)
		alert.index = index
		if err != nil {
			result.reject(&alert, err)
		} else {
			valid = append(valid, alert)
		}
	}
	return valid, result
}

type pair struct{ name, value string }

// parser reads alerts without allocating. Its fields belong to the alert that it read last, and are sorted by name.
type parser struct{ labels, annotations []pair }

// parseAlert validates an element of a post. With an error, alert still has its name if it could be read.
func (p *parser) parseAlert(element gjson.Result) (alert postedAlert, err error) {
	if !element.IsObject() {
		return alert, errors.New("must be an object")
	}
	p.labels, p.annotations = p.labels[:0], p.annotations[:0]
	for key, value := range element.ForEach {
		memberErr := p.parseMember(&alert, key.Str, value)
		if memberErr != nil && err == nil {
			err = fmt.Errorf("%s: %w", key.Str, memberErr)
		}
	}
	p.labels = slices.DeleteFunc(p.labels, func(label pair) bool { return label.value == "" }) // equivalent to an absent label
	for _, label := range p.labels {
		if label.name == "alertname" {
			alert.name = label.value
		}
	}
	alert.json, alert.fingerprint, alert.annotationsHash = element.Raw, hashPairs(p.labels), hashPairs(p.annotations)
	switch {
	case len(alert.json) > maxAlertBytes:
		err = fmt.Errorf("has %d bytes; the limit is %d", len(alert.json), maxAlertBytes)
	case !utf8.ValidString(alert.json):
		err = errors.New("is not valid UTF-8")
	case err != nil:
	case len(p.labels) == 0:
		err = errors.New("labels: at least one label with a value is required")
	case alert.endsAt != 0 && alert.endsAt < alert.startsAt:
		err = errors.New("endsAt: is before startsAt")
	}
	return alert, err
}

// parseMember ignores the case of name and unknown names, as Alertmanager does.
func (p *parser) parseMember(alert *postedAlert, name string, value gjson.Result) (err error) {
	switch {
	case value.Type == gjson.Null:
	case strings.EqualFold(name, "labels"):
		p.labels, err = appendPairs(p.labels, value)
	case strings.EqualFold(name, "annotations"):
		p.annotations, err = appendPairs(p.annotations, value)
	case strings.EqualFold(name, "startsAt"):
		alert.startsAt, err = parseTime(value)
	case strings.EqualFold(name, "endsAt"):
		alert.endsAt, err = parseTime(value)
	case strings.EqualFold(name, "generatorURL"):
		if value.Type != gjson.String {
			return errors.New("must be a string")
		}
		alert.generatorURL = value.Str
	}
	return err
}

func appendPairs(pairs []pair, object gjson.Result) (_ []pair, err error) {
	if !object.IsObject() {
		return pairs, errors.New("must be an object of strings")
	}
	for name, value := range object.ForEach {
		switch {
		case name.Str == "":
			err = errors.New("a name is empty")
		case value.Type != gjson.String && value.Type != gjson.Null:
			err = fmt.Errorf("the value of %.100q must be a string", name.Str)
		}
		pairs = append(pairs, pair{name.Str, value.Str})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(pairs); i++ {
		if pairs[i].name == pairs[i-1].name {
			return pairs, fmt.Errorf("%.100q is repeated", pairs[i].name)
		}
	}
	return pairs, err
}

// parseTime returns Unix milliseconds, or 0 for the zero time, which Go clients send in place of an absent one.
func parseTime(value gjson.Result) (int64, error) {
	if value.Type == gjson.String && value.Str == "" {
		return 0, nil
	}
	parsed, err := time.Parse(time.RFC3339, value.Str)
	switch {
	case err == nil && parsed.IsZero():
		return 0, nil
	case err != nil, parsed.UTC().Year() < 0, parsed.UTC().Year() > 9999:
		return 0, errors.New("must be an RFC 3339 time, such as 2027-01-09T15:04:05Z")
	}
	return parsed.UnixMilli(), nil
}

const (
	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211
)

// hashPairs is Prometheus' fingerprint of a label set: FNV-1a of the sorted names and values.
func hashPairs(pairs []pair) uint64 {
	hash := uint64(fnvOffset)
	for _, p := range pairs {
		hash = appendHash(appendHash(hash, p.name), p.value)
	}
	return hash
}

// appendHash adds text and a separator to an FNV-1a hash. Unlike hash/fnv, it takes a string without a copy.
func appendHash(hash uint64, text string) uint64 {
	const separator = 0xff
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * fnvPrime
	}
	return (hash ^ separator) * fnvPrime
}

func toMap(pairs []pair) map[string]string {
	values := make(map[string]string, len(pairs))
	for _, p := range pairs {
		values[p.name] = p.value
	}
	return values
}
