// Package snapshot compiles the catalog into the immutable form that stages read.
//
// Compiling an object also validates it, so every object that can be saved can run. Objects reference
// each other by name. Names are resolved on use, and the referenced object may not exist.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/link"
	"github.com/tidings/tidings/internal/platform/secret"
)

// Env contains the server settings that compilation depends on.
type Env struct {
	Zone            *time.Location // nil for UTC
	Types           channels.Types
	ChannelDefaults map[string]channels.Config // by type name
	Backoff         []time.Duration
	SourceRate      int    // requests per second; 0 for unlimited
	PublicURL       string // the base of links in messages; empty if it is not set

	// StubTypes, by channel name, replace the types of the channels that a dry run has no credentials for.
	StubTypes map[string]*channels.Type
}

// Snapshot is the catalog at one revision. It is immutable, and safe for concurrent use.
type Snapshot struct {
	Revision uint64
	Env      Env

	// InstallationKey is random until [Snapshot.WithInstallationKey] sets it, so the links of a dry run are not valid anywhere.
	InstallationKey secret.InstallationKey
	Links           *link.Signer

	presets map[string]*Template

	sources   table[Source]
	templates table[Template]
	channels  table[Channel]
	rules     table[Rule]
	silences  table[Silence]
	apiKeys   table[catalog.APIKey] // with the hash of the key as its name

	schedules  table[Schedule]
	policies   table[EscalationPolicy]
	heartbeats table[Heartbeat]

	sourceKeys    sortedMap[string, *Source] // by the hash of the API key
	legacySources sortedMap[string, *Source] // by LegacyName
	ruleIndex     index[Rule]                // enabled rules only
	cancelIndex   index[Rule]                // by delay.cancel_events
	silenceIndex  index[Silence]

	getIncidentIndex func() *incidentIndex // builds it on first use
}

// New returns the snapshot of an empty catalog.
func New(env Env) *Snapshot {
	env.Zone = cmp.Or(env.Zone, time.UTC)
	s := &Snapshot{Env: env, presets: map[string]*Template{}}
	s.getIncidentIndex = sync.OnceValue(s.buildIncidentIndex)
	for _, def := range preset.ListTemplates() {
		t, err := compileTemplate(env, def)
		if err != nil {
			panic(fmt.Sprintf("the template %s: %v", def.Name, err))
		}
		s.presets[t.Name] = t
	}
	return s.WithInstallationKey(secret.NewInstallationKey())
}

// WithInstallationKey returns a copy of s whose links and hashes derive from key.
func (s *Snapshot) WithInstallationKey(key secret.InstallationKey) *Snapshot {
	next := *s
	next.InstallationKey, next.Links = key, link.NewSigner(s.Env.PublicURL, key)
	return &next
}

// Validate compiles obj, and returns a [*fielderror.Error] if it is invalid.
// It does not check that the objects that obj references exist.
func Validate(env Env, obj catalog.Object) error {
	if err := cmp.Or(catalog.ValidateName(obj), fielderror.Wrap("name", validateNameForKind(obj))); err != nil {
		return err
	}
	// Not a compile error, which would drop the rule in a process that lacks the setting.
	if rule, isRule := obj.(*catalog.Rule); isRule && rule.Category != "" && env.PublicURL == "" {
		return fielderror.Wrap("category", ErrNoPublicURL)
	}
	env.Zone = cmp.Or(env.Zone, time.UTC)
	if silence, isSilence := obj.(*catalog.Silence); isSilence { // they are numerous, and the indexes of a snapshot take 13 KB
		_, err := compileSilence(env, silence)
		return err
	}
	scratch := Snapshot{Env: env}
	if err := scratch.put(obj); err != nil {
		return err
	}
	if _, isTemplate := obj.(*catalog.Template); isTemplate {
		return scratch.Template(obj.Head().Name).Message.CheckEntryPoints()
	}
	return nil
}

// With returns a copy of s with the objects in put added or replaced, and the keys in removed deleted. The caller must
// not modify put afterwards. Unchanged data is shared with s, so the cost is proportional to the size of the change.
//
// The snapshot is usable even if the error, which lists the objects that failed to compile, is non-nil. Those objects
// are omitted, except channels, which remain and fail their deliveries with the compile error so that they can be resent.
func (s *Snapshot) With(revision uint64, put []catalog.Object, removed []catalog.Key) (*Snapshot, error) {
	next := *s
	next.Revision, next.getIncidentIndex = revision, sync.OnceValue(next.buildIncidentIndex)
	for _, kind := range catalog.Kinds {
		if plain := next.getPlainKind(kind); plain != nil {
			plain.copyOnWrite()
		}
	}
	next.sources.copyOnWrite()
	next.channels.copyOnWrite()
	next.rules.copyOnWrite()
	next.silences.copyOnWrite()
	next.apiKeys.copyOnWrite()
	next.ruleIndex.copyOnWrite()
	next.cancelIndex.copyOnWrite()
	next.silenceIndex.copyOnWrite()
	next.sourceKeys.copyOnWrite()
	next.legacySources.copyOnWrite()

	for _, key := range removed {
		next.remove(key)
	}
	var errs []error
	for _, obj := range put {
		if old := next.Channel(obj.Head().ID); old != nil && reflect.DeepEqual(old.definition, obj) {
			continue // keep the sender's connections and the queue's worker
		}
		next.remove(catalog.KeyOf(obj))
		if err := next.put(obj); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", catalog.Describe(obj), err))
		}
	}
	return &next, errors.Join(errs...)
}

func (s *Snapshot) put(obj catalog.Object) error {
	switch obj := obj.(type) {
	case *catalog.APIKey:
		return s.putAPIKey(obj)
	case *catalog.Source:
		source, err := compileSource(s.Env, obj)
		if err != nil {
			return err
		}
		s.sources.put(obj.Header, source)
		s.sourceKeys.set(source.KeyHash, source)
		if source.LegacyName != "" {
			s.legacySources.set(source.LegacyName, source)
		}
	case *catalog.Channel:
		channel, err := compileChannel(s.Env, obj)
		if err != nil {
			channel = newInvalidChannel(s.Env, obj, err)
		}
		s.channels.put(obj.Header, channel)
		return err
	case *catalog.Rule:
		rule, err := compileRule(s.Env, obj)
		if err != nil {
			return err
		}
		s.rules.put(obj.Header, rule)
		if rule.Enabled {
			s.ruleIndex.add(&rule.Selector, rule.ID, rule)
		}
		for _, selector := range rule.listCancelSelectors() {
			s.cancelIndex.add(selector, rule.ID, rule)
		}
	case *catalog.Silence:
		silence, err := compileSilence(s.Env, obj)
		if err != nil {
			return err
		}
		s.silences.put(obj.Header, silence)
		s.silenceIndex.add(&silence.selector, silence.ID, silence)
	default:
		return s.getPlainKind(obj.Kind()).put(s.Env, obj)
	}
	return nil
}

func (s *Snapshot) remove(key catalog.Key) {
	switch key.Kind {
	case catalog.APIKeys:
		s.apiKeys.remove(key.ID)
	case catalog.Sources:
		if source := s.sources.remove(key.ID); source != nil {
			deleteIfMapped(&s.sourceKeys, source.KeyHash, source)
			deleteIfMapped(&s.legacySources, source.LegacyName, source)
		}
	case catalog.Channels:
		s.channels.remove(key.ID)
	case catalog.Rules:
		rule := s.rules.remove(key.ID)
		if rule == nil {
			return
		}
		if rule.Enabled {
			s.ruleIndex.remove(&rule.Selector, rule.ID)
		}
		for _, selector := range rule.listCancelSelectors() {
			s.cancelIndex.remove(selector, rule.ID)
		}
	case catalog.Silences:
		if silence := s.silences.remove(key.ID); silence != nil {
			s.silenceIndex.remove(&silence.selector, silence.ID)
		}
	default:
		if plain := s.getPlainKind(key.Kind); plain != nil { // nil for a kind of a newer release
			plain.remove(key.ID)
		}
	}
}

// Source returns the named source, including the built-in source, or nil.
func (s *Snapshot) Source(name string) *Source {
	if name == message.BuiltinSource {
		return builtinSource
	}
	return s.sources.getByName(name)
}

// SourceByID returns the source with that id, or nil.
func (s *Snapshot) SourceByID(id int64) *Source { return s.sources.get(id) }

// SourceByKey returns the enabled source that has this API key, or nil.
func (s *Snapshot) SourceByKey(apiKey string) *Source {
	if source, ok := s.sourceKeys.lookup(secret.HashKey(apiKey)); ok && source.Status == catalog.Enabled {
		return source
	}
	return nil
}

// Sources returns the catalog's sources sorted by name, excluding the built-in source.
func (s *Snapshot) Sources() []*Source { return s.sources.list() }

// Channel returns the channel with that id, or nil.
func (s *Snapshot) Channel(id int64) *Channel { return s.channels.get(id) }

// ChannelNamed returns the channel of that name, or nil.
func (s *Snapshot) ChannelNamed(name string) *Channel { return s.channels.getByName(name) }

// Channels returns every channel in order of name.
func (s *Snapshot) Channels() []*Channel { return s.channels.list() }

// Rule returns the rule with that id, enabled or not, or nil.
func (s *Snapshot) Rule(id int64) *Rule { return s.rules.get(id) }

// Rules returns every rule, enabled or not, in order of name.
func (s *Snapshot) Rules() []*Rule { return s.rules.list() }

// HasRules reports whether any enabled rule has this source.
func (s *Snapshot) HasRules(source string) bool { return s.ruleIndex.hasSource(source) }
