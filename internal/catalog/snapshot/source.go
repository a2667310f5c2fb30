package snapshot

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Source is a compiled source. Its ParseMode and DefaultEvent are never empty.
type Source struct {
	*catalog.Source
	// KeyScope identifies the source in idempotency keys and rate limit counts. A rename does not change it.
	KeyScope          string
	Pattern           *regexp.Regexp // in regex mode
	SenderPreset      *preset.Preset // nil without a preset
	RequestsPerSecond int            // 0 for no limit
	Headers           []string       // lowercase names of the headers stored with each event
}

const defaultEvent = "default"

// SplitLines is the split setting that makes each line of a body an event.
const SplitLines = "lines"

// builtinSource has no API key, so external clients cannot send events as this source.
var builtinSource = &Source{Source: &catalog.Source{
	Name:   message.BuiltinSource,
	Status: catalog.Enabled, ParseMode: catalog.ParseJSON, DefaultEvent: defaultEvent,
}}

func compileSource(env Env, def *catalog.Source) (*Source, error) {
	s := &Source{Source: new(*def), RequestsPerSecond: env.SourceRate}
	s.KeyScope = cmp.Or(def.LegacyName, "id."+strconv.FormatInt(def.ID, 10)) // no name contains a dot
	s.DefaultEvent = cmp.Or(s.DefaultEvent, defaultEvent)
	if err := validateEventName(s.DefaultEvent); err != nil {
		return nil, fielderror.Wrap("default_event", err)
	}
	if err := cmp.Or(validateStatus(s.Status), s.compileParser(), s.compilePreset(), s.compileHeaders(), validateStream(s.Stream)); err != nil {
		return nil, err
	}
	switch {
	case s.RateLimit != nil && *s.RateLimit < 0:
		return nil, fieldErrorf("rate_limit", "must be a number of requests per second, or 0 for no limit")
	case s.RateLimit != nil:
		s.RequestsPerSecond = *s.RateLimit
	case s.SenderPreset != nil:
		s.RequestsPerSecond = 0 // most of these senders never retry
	}
	return s, nil
}

func (s *Source) compileParser() (err error) {
	switch s.ParseMode {
	case "":
		s.ParseMode = catalog.ParseJSON
	case catalog.ParseJSON, catalog.ParseText:
	case catalog.ParseRegex:
		if s.ParsePattern == "" {
			return fieldErrorf("parse_pattern", "is required in regex mode")
		}
		if s.Pattern, err = regexp.Compile(s.ParsePattern); err != nil {
			return fielderror.Wrap("parse_pattern", err)
		}
	default:
		return fieldErrorf("parse_mode", "must be json, regex or text, not %q", s.ParseMode)
	}
	if s.Split != "" && s.Split != SplitLines && s.ParseMode != catalog.ParseJSON {
		return fieldErrorf("split", "must be %q with parse_mode %s; the name of a list requires parse_mode json", SplitLines, s.ParseMode)
	}
	return nil
}

func (s *Source) compilePreset() error {
	if s.Preset == "" {
		if s.Secret != "" {
			return fieldErrorf("secret", "requires a preset, which defines the signature scheme")
		}
		return nil
	}
	sender, known := preset.FindByName(s.Preset)
	if !known {
		var names []string
		for _, p := range preset.All {
			names = append(names, p.Name)
		}
		return fieldErrorf("preset", "%q is not one of %s", s.Preset, strings.Join(names, ", "))
	}
	s.SenderPreset = sender
	if s.Secret == "" {
		return nil
	}
	return fielderror.Wrap("secret", sender.CheckSecret(s.Secret))
}

// credentialHeader matches the headers that carry keys and signatures, which must never be stored.
var credentialHeader = regexp.MustCompile(`authorization|cookie|token|secret|password|signature|api-?key`)

func (s *Source) compileHeaders() error {
	if s.SenderPreset != nil {
		s.Headers = slices.Clone(s.SenderPreset.Headers)
	}
	switch name := strings.ToLower(s.EventHeader); {
	case name == "":
	case !httpguts.ValidHeaderFieldName(name):
		return fieldErrorf("event_header", "%q is not a valid header name", s.EventHeader)
	case credentialHeader.MatchString(name):
		return fieldErrorf("event_header", "%q carries a credential, which would be stored as the event's name", s.EventHeader)
	default:
		s.Headers = append(s.Headers, name)
	}
	return nil
}

func validateStream(stream *catalog.Stream) error {
	switch {
	case stream == nil:
	case stream.Name == "":
		return fielderror.Wrap("stream.name", errRequired)
	case validateSubjectToken(stream.Name) != nil || strings.ContainsAny(stream.Name, `/\`):
		return fieldErrorf("stream.name", "%q is not a valid stream name", stream.Name)
	case strings.HasPrefix(strings.TrimPrefix(strings.ToUpper(stream.Name), "KV_"), "TIDINGS_"):
		return fieldErrorf("stream.name", "%q is reserved for Tidings' own streams", stream.Name)
	case stream.Subject != "" && !subjectFilter.MatchString(stream.Subject):
		return fieldErrorf("stream.subject", "%q is not a subject such as orders.>", stream.Subject)
	}
	return nil
}

var subjectFilter = regexp.MustCompile(`^([^\s.>]+\.)*([^\s.>]+|>)$`)
