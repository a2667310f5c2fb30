package alertmanager

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// The states of a silence.
const (
	Active  = "active"
	Pending = "pending"
	Expired = "expired"
)

// SilenceStates lists the states in the order in which silences are listed.
var SilenceStates = []string{Active, Pending, Expired}

// never is the endsAt of a permanent silence.
var never = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Silence is a silence in a request or a response. A request has no ID for a new one.
type Silence struct {
	ID          string            `json:"id"`
	Matchers    []Matcher         `json:"matchers"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
	CreatedBy   string            `json:"createdBy"`
	Comment     string            `json:"comment"`
	Annotations map[string]string `json:"annotations"` // in a response: the name, and any restriction that is not a matcher
	UpdatedAt   time.Time         `json:"updatedAt"`
	Status      struct {
		State string `json:"state"`
	} `json:"status"`
}

// silenceIDPrefix and 12 hexadecimal digits of a silence's ID make a UUID, which clients require.
const silenceIDPrefix = "00000000-0000-4000-8000-"

func formatSilenceID(id int64) string { return fmt.Sprintf("%s%012x", silenceIDPrefix, id) }

// convertSilence returns nil if matchers cannot express the conditions of stored. Such silences, a customer's
// opt-out for example, are not about alerts, and a client that expires all the silences that it sees must not end them.
func convertSilence(stored *catalog.Silence, now time.Time) *Silence {
	s := &Silence{
		ID: formatSilenceID(stored.ID), Matchers: toMatchers(stored.Conditions), CreatedBy: cmp.Or(stored.Author, stored.CreatedBy), Comment: stored.Comment,
		StartsAt: cmp.Or(stored.From, stored.CreatedAt), EndsAt: cmp.Or(stored.Until, never), UpdatedAt: stored.UpdatedAt, Annotations: map[string]string{},
	}
	if s.Matchers == nil {
		return nil
	}
	for name, value := range map[string]string{
		"name": stored.Name, "team": stored.Team, "source_name": stored.SourceName, "event": stored.Event, "channels": strings.Join(stored.Channels, ","),
	} {
		if value != "" {
			s.Annotations[name] = value
		}
	}
	switch {
	case !now.Before(s.EndsAt):
		s.Status.State = Expired
	case now.Before(stored.From):
		s.Status.State = Pending
	default:
		s.Status.State = Active
	}
	return s
}

// Silences reads and edits the catalog's silences as the principal of each call's context.
type Silences struct {
	Catalog *service.Catalog
	Now     func() time.Time
}

// List returns the silences in one of states that have every matcher of filter.
func (s Silences) List(ctx context.Context, filter Filter, states []string) ([]*Silence, error) {
	objects, _, err := s.Catalog.List(ctx, catalog.Silences, 0, math.MaxInt32)
	listed, now := []*Silence{}, s.Now()
	for _, object := range objects {
		silence := convertSilence(object.(*catalog.Silence), now)
		if silence != nil && slices.Contains(states, silence.Status.State) && containsAll(silence.Matchers, filter.matchers) {
			listed = append(listed, silence)
		}
	}
	slices.SortStableFunc(listed, compareSilences)
	return listed, err
}

func containsAll(matchers, required []Matcher) bool {
	return !slices.ContainsFunc(required, func(m Matcher) bool { return !slices.ContainsFunc(matchers, m.equals) })
}

// compareSilences orders by state, and within one by the distance of the nearest change of state.
func compareSilences(a, b *Silence) int {
	switch state := a.Status.State; {
	case state != b.Status.State:
		return slices.Index(SilenceStates, state) - slices.Index(SilenceStates, b.Status.State)
	case state == Active:
		return a.EndsAt.Compare(b.EndsAt)
	case state == Pending:
		return a.StartsAt.Compare(b.StartsAt)
	default:
		return b.EndsAt.Compare(a.EndsAt)
	}
}

// Get returns one silence.
func (s Silences) Get(ctx context.Context, id string) (*Silence, error) {
	_, silence, err := s.load(ctx, id)
	return silence, err
}

func (s Silences) load(ctx context.Context, id string) (*catalog.Silence, *Silence, error) {
	notFound := errkind.NotFoundf("there is no silence with id %.100q", id)
	number, _ := strconv.ParseInt(strings.TrimPrefix(id, silenceIDPrefix), 16, 64)
	if !strings.EqualFold(id, formatSilenceID(number)) {
		return nil, nil, notFound
	}
	object, err := s.Catalog.Get(ctx, catalog.Key{Kind: catalog.Silences, ID: number})
	if err != nil {
		return nil, nil, err
	}
	stored := object.(*catalog.Silence)
	silence := convertSilence(stored, s.Now())
	if silence == nil {
		return nil, nil, notFound
	}
	return stored, silence, nil
}

// Save creates a silence, or updates the one that posted.ID names, and returns its ID. As in Alertmanager,
// an expired silence and one whose matchers change remain as history, and a new one replaces them.
func (s Silences) Save(ctx context.Context, posted *Silence) (id string, err error) {
	now := s.Now()
	conditions, err := toConditions(posted.Matchers)
	if err := cmp.Or(err, validatePeriod(posted, now)); err != nil {
		return "", errkind.Invalid(err)
	}
	draft := &catalog.Silence{Conditions: conditions, From: posted.StartsAt, Until: posted.EndsAt, Author: posted.CreatedBy, Comment: posted.Comment}
	if draft.From.Before(now) {
		draft.From = now.UTC().Truncate(time.Millisecond)
	}
	if posted.ID == "" {
		return s.create(ctx, draft)
	}

	stored, previous, err := s.load(ctx, posted.ID)
	if err != nil {
		return "", err
	}
	if previous.Status.State != Expired && slices.EqualFunc(previous.Matchers, posted.Matchers, Matcher.equals) {
		changes := map[string]any{"until": draft.Until, "author": draft.Author, "comment": draft.Comment}
		if previous.Status.State == Pending || draft.From.After(now) {
			changes["from"] = draft.From
		}
		return previous.ID, s.update(ctx, stored, changes)
	}
	draft.Team, draft.SourceName, draft.Event, draft.Channels = stored.Team, stored.SourceName, stored.Event, stored.Channels
	if id, err = s.create(ctx, draft); err != nil { // first, so that no alert is unmuted in between
		return "", err
	}
	return id, s.Expire(ctx, previous.ID)
}

func validatePeriod(posted *Silence, now time.Time) error {
	switch {
	case posted.EndsAt.IsZero():
		return fielderror.Wrap("endsAt", errors.New("is required"))
	case !posted.EndsAt.After(posted.StartsAt):
		return fielderror.Wrap("endsAt", errors.New("must be after startsAt"))
	case posted.EndsAt.Before(now):
		return fielderror.Wrap("endsAt", errors.New("is in the past"))
	default:
		return nil
	}
}

func (s Silences) create(ctx context.Context, draft *catalog.Silence) (id string, err error) {
	created, err := s.Catalog.Create(ctx, draft)
	if err != nil {
		return "", err
	}
	return formatSilenceID(created.Head().ID), nil
}

func (s Silences) update(ctx context.Context, stored *catalog.Silence, changes map[string]any) error {
	patch, err := json.Marshal(changes)
	if err == nil {
		_, err = s.Catalog.Update(ctx, catalog.KeyOf(stored), patch)
	}
	return err
}

// Expire ends a silence now, unless it has ended. It stays in the list until the retention of the message log removes it.
func (s Silences) Expire(ctx context.Context, id string) error {
	stored, silence, err := s.load(ctx, id)
	if err != nil || silence.Status.State == Expired {
		return err
	}
	now := s.Now().UTC().Truncate(time.Millisecond)
	changes := map[string]any{"until": now}
	if stored.From.After(now) {
		changes["from"] = now
	}
	return s.update(ctx, stored, changes)
}
