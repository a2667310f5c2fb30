// Package parse is the stage that extracts an event's name and fields from its raw body, or logs it as invalid.
package parse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/text"
)

// maxNameBytes is the maximum length of an event name.
const maxNameBytes = 255

// Stage holds the dependencies of the parse stage.
type Stage struct {
	Runner *pipeline.Runner
	Input  *bus.FrameStream[*message.Event]
}

// Run parses raw events until ctx is done.
func (s Stage) Run(ctx context.Context) error {
	return s.Runner.Run(ctx, pipeline.Stage[*message.Event]{Name: "parse", Input: s.Input, Handle: pipeline.HandleEach(ParseEvent), IsolatesSources: true})
}

// ParseEvent parses a raw event. It appends the event, or the parts that it splits into,
// to out.Parsed, or else completes it as invalid. It does not modify raw.
func ParseEvent(snap *snapshot.Snapshot, raw *message.Event, out *message.Outbox) {
	event := new(*raw)
	event.Charset, event.FieldsAt, event.Extracted, event.Note = "", message.Span{}, nil, "" // a replay has been parsed before
	source := snap.FindSource(event)
	parts, err := parseBody(source, event)
	switch {
	case err != nil:
		rejectEvent(event, err, out)
	case len(parts) == 0:
		out.Parsed = append(out.Parsed, event)
	case splitsText(source):
		out.AppendEvent(event)
		for _, line := range parts {
			ParseEvent(snap, line, out) // a line that does not match fails alone
		}
	default:
		out.AppendEvent(event)
		out.Parsed = append(out.Parsed, parts...)
	}
}

func rejectEvent(event *message.Event, cause error, out *message.Outbox) {
	event.Extracted = nil // JSON escapes can make it six times the size of the body
	event.Name = text.TakeBytes(event.Name, maxNameBytes)
	result := message.IngestResult{Outcome: message.ParseFailed, Errors: []string{cause.Error()}}
	out.CompleteEvent(event, result, event.NewRecord(0, 0, "", message.Invalid, cause.Error()))
}

func splitsText(source *snapshot.Source) bool {
	return source.Split == snapshot.SplitLines && source.ParseMode != catalog.ParseJSON
}

// parseBody sets the name and fields of event, and returns its parts if the source splits it. Lines of text are not yet parsed.
func parseBody(source *snapshot.Source, event *message.Event) (parts []*message.Event, err error) {
	if source == nil {
		return nil, fmt.Errorf("the source %s was deleted before its event was parsed", event.Source)
	}
	event.Source, event.SourceID = source.Name, source.ID
	body, err := decodeBody(event)
	if err != nil {
		return nil, err
	}
	if event.IsHeartbeat() { // its fields are JSON whatever the source's parser, and are never split
		event.FieldsAt.End = len(body.text)
		if err := fields.CheckJSON(body.text); err != nil {
			return nil, fmt.Errorf("the body is %w", err)
		}
		return nil, setNameAndID(source, fields.NewSet(event))
	}
	if source.EventHeader != "" {
		event.Name = cmp.Or(event.Name, event.Headers[strings.ToLower(source.EventHeader)])
	}
	explicitName := event.Name
	switch {
	case event.ContentType == message.QueryContentType:
		err = body.readForm(source, parseURLEncodedForm)
	case splitsText(source) && !isPart(event) && !body.isBlank():
		if parts, err = body.splitLines(); err != nil {
			return nil, err
		}
		return parts, setNameAndID(source, fields.NewSet(event))
	case source.ParseMode == catalog.ParseRegex:
		err = body.readRegexGroups(source.Pattern)
	case source.SenderPreset != nil && source.SenderPreset.CloudEvents && body.isBinaryCloudEvent():
		err = body.readBinaryCloudEvent()
	case body.isBlank():
		if event.Name == "" && event.DefaultName == "" { // a named event needs no body, as in ?event=backup.done
			err = errors.New("the body is empty")
		}
	case source.ParseMode == catalog.ParseText:
		err = body.checkText()
	default:
		err = body.readFields(source)
	}
	if err != nil {
		return nil, err
	}

	set := fields.NewSet(event)
	if sender := source.SenderPreset; sender != nil && sender.Reshape != nil && source.Split != "Data" {
		if data := sender.Reshape(set.Data(), event.Time); data != nil {
			event.Extracted = fields.AppendJSON(nil, data)
			set = fields.NewSet(event)
		}
	}
	if parts, err = splitEvent(source, set, explicitName); err != nil {
		return nil, err
	}
	for _, part := range parts {
		if err := setNameAndID(source, fields.NewSet(part)); err != nil {
			return nil, err
		}
	}
	return parts, setNameAndID(source, set)
}

// setNameAndID sets the event's name and, for a CloudEvent with no idempotency key, its delivery ID.
func setNameAndID(source *snapshot.Source, set *fields.Set) error {
	event := set.Event()
	if event.Name == "" {
		event.Name = cmp.Or(findEventName(source, set), event.DefaultName, source.DefaultEvent)
	}
	if source.SenderPreset != nil && source.SenderPreset.CloudEvents && event.IdempotencyKey == "" && event.ReplayOf == "" {
		event.IdempotencyKey = getCloudEventID(set)
	}
	switch {
	case len(event.Name) > maxNameBytes:
		return fmt.Errorf("the event's name has %d bytes; the limit is %d", len(event.Name), maxNameBytes)
	case !utf8.ValidString(event.Name):
		return errors.New("the event's name is not UTF-8")
	default:
		return nil
	}
}

func findEventName(source *snapshot.Source, set *fields.Set) string {
	switch {
	case source.EventPath != "":
		return fields.ToScalarText(set.Lookup(source.EventPath))
	case source.SenderPreset != nil:
		return source.SenderPreset.EventName(set)
	default:
		return fields.ToScalarText(set.Get("event"))
	}
}
