package file

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/platform/yamlfile"
)

const (
	// defaultStart is noon on a Monday, far from day and weekend boundaries.
	defaultStart = "2026-01-05 12:00"
	maxRepeat    = 10_000
)

// Text is a string that decodes from any JSON value: a string yields its content, and any other value its JSON text.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}

// Test is a sequence of steps. It starts with no dedupe keys, counters or scheduled deliveries.
type Test struct {
	Name     Text   `json:"name"`
	Start    Text   `json:"start"`
	Timezone string `json:"timezone"` // overrides the server's time zone
	Steps    []Step `json:"steps"`
}

// Step advances the clock by After, and then posts an event if Source is set.
type Step struct {
	After   units.Duration  `json:"after"`
	Source  Text            `json:"source"`
	Event   Text            `json:"event"`
	Headers map[string]Text `json:"headers"`
	Body    Text            `json:"body"`
	Repeat  int             `json:"repeat"` // repeats the whole step, including After
	Expect  *Expectation    `json:"expect"`

	BodyFile Text `json:"body_file"` // instead of Body; see [File.ReadBodyFiles]

	Ping Text `json:"ping"` // instead of Source: a heartbeat's name, with /start, /fail or /EXIT_CODE

	// Instead of Source: a command, with the name of who gives it, or true. It applies to the open incidents whose title contains Incident.
	Acknowledge   Text `json:"acknowledge"`
	Unacknowledge Text `json:"unacknowledge"`
	Resolve       Text `json:"resolve"`
	Incident      Text `json:"incident"`

	// These apply at the start of the step, before the clock advances.
	OptOut *Subscription `json:"opt_out"`
	OptIn  *Subscription `json:"opt_in"`
}

// Subscription names a category, and either a contact or an address.
type Subscription struct {
	Category    Text   `json:"category"`
	Contact     Text   `json:"contact"`
	Address     Text   `json:"address"`
	AddressKind string `json:"address_kind"`
}

// Expectation is a set of assertions on the log records of a step that have Status, by default success.
type Expectation struct {
	Status      message.Status `json:"status"`
	Channels    TextList       `json:"channels"` // the exact set; an empty list means that nothing is sent
	To          TextList       `json:"to"`       // the exact set
	Count       *int           `json:"count"`
	Contains    TextList       `json:"contains"`
	NotContains TextList       `json:"not_contains"`
	Reason      TextList       `json:"reason"`
}

func (e *Expectation) isEmpty() bool { return reflect.ValueOf(*e).IsZero() }

// TextList is a list that also decodes from a single element.
type TextList []Text

// UnmarshalJSON implements json.Unmarshaler.
func (t *TextList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]Text)(t))
}

func decodeTests(node *yamlfile.Node) ([]Test, error) {
	data, err := toJSON(node)
	if err != nil {
		return nil, err
	}
	var document struct {
		Tests []Test `json:"tests"`
	}
	if err := catalog.DecodeInto(data, &document); err != nil {
		return nil, err
	}
	for i, t := range document.Tests {
		if err := t.validate(); err != nil {
			return nil, fielderror.Wrap(TestPath(i), err)
		}
	}
	return document.Tests, nil
}

// TestPath returns the field path of the test at index i.
func TestPath(i int) string { return fmt.Sprintf("%s[%d]", testsKey, i) }

// StepPath returns the field path of the step at index i, relative to its test.
func StepPath(i int) string { return fmt.Sprintf("steps[%d]", i) }

func (t *Test) validate() error {
	if _, err := t.StartTime(time.UTC); err != nil {
		return err
	}
	if !slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Expect != nil }) {
		return fielderror.Wrap("steps", errors.New("no step has an expect, so the test cannot fail"))
	}
	for i, s := range t.Steps {
		if err := s.validate(); err != nil {
			return fielderror.Wrap(StepPath(i), err)
		}
	}
	return nil
}

// StartTime returns the test's initial clock time in its Timezone, which defaults to zone.
func (t *Test) StartTime(zone *time.Location) (_ time.Time, err error) {
	if t.Timezone != "" {
		if zone, err = time.LoadLocation(t.Timezone); err != nil {
			return time.Time{}, fielderror.Wrap("timezone", errors.New("must be a zone such as Asia/Shanghai or UTC"))
		}
	}
	start, ok := units.ParseTime(string(cmp.Or(t.Start, defaultStart)), zone)
	if !ok {
		return time.Time{}, fielderror.Wrap("start", errors.New("must be a time such as "+defaultStart))
	}
	return start.In(zone), nil
}

func (s *Step) validate() error {
	if err := s.validateCommand(); err != nil {
		return err
	}
	switch {
	case s.Ping != "" && (s.Source != "" || s.Event != ""):
		return fielderror.Wrap("ping", errors.New("cannot be combined with source or event"))
	case s.Source == "" && s.Ping == "" && (s.After == 0 && s.OptOut == nil && s.OptIn == nil && len(s.listCommands()) == 0 || s.Body != "" || s.BodyFile != "" || s.Event != ""):
		return fielderror.Wrap("source", errors.New("is required, unless the step only waits"))
	case s.Body != "" && s.BodyFile != "":
		return fielderror.Wrap("body_file", errors.New("cannot be combined with body"))
	case s.Repeat < 0 || s.Repeat > maxRepeat:
		return fielderror.Wrap("repeat", fmt.Errorf("must be from 1 to %d", maxRepeat))
	case s.Expect == nil:
		return nil
	case s.Expect.isEmpty():
		return fielderror.Wrap("expect", errors.New("is empty: give a status, channels or contains"))
	case s.Expect.Status != "" && !slices.Contains(message.Statuses, s.Expect.Status):
		return fielderror.Wrap("expect.status", fmt.Errorf("must be one of %v", message.Statuses))
	}
	return nil
}
