package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/units"
)

var apiRecipientModes = map[channels.RecipientMode]api.RecipientMode{
	channels.Fixed: api.Fixed, channels.Mentioned: api.Mentioned, channels.Addressed: api.Addressed,
}

func (a *Admin) listChannelTypes(*request) (any, error) {
	var all []api.ChannelType
	for _, t := range a.opts.Replica.Snapshot().Env.Types {
		all = append(all, api.ChannelType{
			Type: t.Name, Label: t.Label, Fields: append([]channels.Field{}, t.Fields...),
			RateLimit: t.Rate.String(), Timeout: units.Duration(cmp.Or(t.Timeout, channels.DefaultTimeout)),
			Ordered: t.Ordered, RecipientMode: apiRecipientModes[t.RecipientMode],
		})
	}
	return newSinglePage(all)
}

// testChannel makes one send attempt from this process. It counts against the channel's rate limit and creates no log record.
func (a *Admin) testChannel(r *request) (any, error) {
	var input api.TestRequest
	key, keyErr := r.parseObjectKey(catalog.Channels, "id")
	if err := errors.Join(keyErr, r.decodeBody(&input)); err != nil {
		return nil, err
	}
	channel := a.opts.Replica.Snapshot().Channel(key.ID)
	if channel == nil || !r.principal.CanAccess(channel.Team) {
		return nil, errkind.NotFoundf("there is no channel with id %d", key.ID)
	}
	m, err := buildTestMessage(channel, input)
	if err != nil {
		return nil, err
	}
	m.LimitRequest = func(request func()) time.Duration {
		return a.opts.RateLimiter.SendExtraRequest(a.opts.Replica.Snapshot(), channel, message.High, request)
	}
	action := a.opts.AuditLog.NewAction(r.ctx, audit.Test, string(catalog.Channels), channel.Name, channel.Team)
	var result api.TestResult
	var auditErr error
	wait, err := a.opts.RateLimiter.SendWithRateLimit(a.opts.Replica.Snapshot(), channel, message.High, func(int) (throttleDelay time.Duration) {
		if auditErr = action.Begin(); auditErr != nil {
			return 0
		}
		ctx, cancel := context.WithTimeout(r.ctx, channel.Timeout)
		defer cancel()
		startedAt := time.Now()
		response, err := channel.Notifier.Send(ctx, m)
		if result = (api.TestResult{OK: err == nil, Response: response, TookMS: time.Since(startedAt).Milliseconds()}); err != nil {
			result.Error = err.Error()
		}
		if failure, ok := errors.AsType[*channels.Failure](err); ok && failure.Class == channels.Throttled {
			return failure.Wait
		}
		return 0
	})
	if wait > 0 {
		seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
		r.http.Response.Header.Set(fasthttp.HeaderRetryAfter, seconds)
		return nil, &api.Error{
			Status: http.StatusTooManyRequests, Code: "rate_limit_exceeded",
			Message: fmt.Sprintf("channel %q exceeded its rate limit of %s: retry in %ss", channel.Name, channel.Rate, seconds),
		}
	}
	action.End(map[string]any{"ok": result.OK})
	if result.OK {
		a.opts.Monitor.RecordTestSuccess(channel.ID)
	}
	return result, cmp.Or(auditErr, err)
}

func buildTestMessage(channel *snapshot.Channel, input api.TestRequest) (*channels.Message, error) {
	to := strings.TrimSpace(input.To)
	if defaults := channel.DefaultRecipients(); len(defaults) > 0 {
		to = cmp.Or(to, defaults[0])
	} else if to == "" {
		return nil, newParamError("to", "is required, since channel %q has no default recipient", channel.Name)
	}
	if channel.Type.RecipientMode == channels.Addressed && len(message.SplitAddresses(to)) > 1 {
		return nil, newParamError("to", "must be a single recipient for a channel of type %s", channel.Type.Name)
	}
	now, payload := time.Now(), []byte(`{"test":true}`)
	event := &message.Event{
		ID: message.NewEventID(now), Source: message.BuiltinSource, Name: "channel.test", Time: now,
		Payload: payload, ContentType: "application/json", FieldsAt: message.Span{End: len(payload)},
	}
	m := &channels.Message{
		ID: message.RecordID(event.ID, 0, channel.ID, ""), Channel: channel.Name, Event: event,
		Format: message.Plain, Title: "Tidings test", Params: input.Params,
		Text: cmp.Or(input.Content, fmt.Sprintf("This is a test message through channel %s.", channel.Name)),
	}
	m.To = channel.SplitRecipients(to)
	return m, nil
}
