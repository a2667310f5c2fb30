//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/platform/units"
)

// check is a group of rows in the second table. Each result describes a measurement, whether or not it passed.
type check struct {
	name string
	run  func(*suite, context.Context) (results []string, err error)
}

var checks = []check{
	{"broadcast", (*suite).checkBroadcast}, {"incidents", checkIncidents(single)}, {"incidents-cluster", checkIncidents(pairs)},
	{"scale-out", (*suite).checkScaleOut}, {"start", (*suite).checkStartupFailures},
}

// checkScaleOut checks the state that three processes share, each with all roles.
func (s *suite) checkScaleOut(ctx context.Context) (results []string, err error) {
	d, err := s.startDeployment(ctx, "scale-out", threeReplicas)
	if err != nil {
		return nil, err
	}
	defer d.close()
	if err := d.applyCatalog(ctx, object{"templates": []object{numberTemplate}}); err != nil {
		return nil, err
	}
	return runSteps(ctx, d.checkChannelRateLimit, d.checkDedupe, d.checkFlapping, d.checkCaps, d.checkDigests, d.checkCatalogPropagation, d.checkSourceRateLimit)
}

// runSteps runs the parts of a check in order, and continues after a failure.
func runSteps(ctx context.Context, steps ...func(context.Context) (string, error)) (results []string, err error) {
	for _, runStep := range steps {
		result, failure := runStep(ctx)
		if err = errors.Join(err, failure); result != "" {
			results = append(results, result)
		}
	}
	return results, err
}

// postBurst adds a source, a channel and a rule with the same name, and posts events to all edges concurrently.
// Event n has the key n % keys. It returns when the pipeline has drained.
func (d *deployment) postBurst(ctx context.Context, name string, settings object, events, keys int, channels ...object) error {
	if channels == nil {
		channels = []object{d.provider.newChannel(name, object{})}
	}
	var names []string
	for _, channel := range channels {
		names = append(names, channel["name"].(string))
	}
	r := newRule(name, "burst", names...)
	maps.Copy(r, settings)
	if err := d.applyCatalog(ctx, object{"sources": []object{newSource(name, 0)}, "channels": channels, "rules": []object{r}}); err != nil {
		return err
	}
	var requests errgroup.Group
	requests.SetLimit(100)
	for n := range events {
		requests.Go(func() error {
			if response := postEvent(ctx, d.nodes[n%len(d.nodes)], name, "burst", fmt.Sprintf(`{"n":%d,"key":%d}`, n, n%keys)); !response.isAccepted() {
				return fmt.Errorf("%s: event %d got status %d", name, n, response.status)
			}
			return nil
		})
	}
	return errors.Join(requests.Wait(), d.waitForDrain(ctx))
}

// formatResult returns the formatted result, and also an error with that text unless ok is true.
func formatResult(ok bool, format string, args ...any) (string, error) {
	result := fmt.Sprintf(format, args...)
	if !ok {
		return result, errors.New("check failed: " + result)
	}
	return result, nil
}

// checkChannelRateLimit sends through two channels that share a token. The mock rejects requests above its rate limit.
func (d *deployment) checkChannelRateLimit(ctx context.Context) (string, error) {
	const events = 20
	dingTalk := *mock.DingTalk
	dingTalk.Rate = units.Rate{Count: 10, Per: time.Second}
	robot := mock.Start(&dingTalk)
	defer robot.Close()
	channel := func(name string) object {
		return object{"name": name, "type": "dingtalk", "config": robot.Config(), "rate_limit": dingTalk.Rate.String()}
	}
	if err := d.postBurst(ctx, "rate-limited", nil, events, 1, channel("rate-limited-1"), channel("rate-limited-2")); err != nil {
		return "", err
	}
	accepted, rejected := len(robot.Delivered()), len(robot.Exchanges())-len(robot.Delivered())
	return formatResult(accepted == 2*events && rejected == 0, "Rate limit: %d messages through two channels with one token, %d of them over its %s", accepted, rejected, dingTalk.Rate)
}

func (d *deployment) checkDedupe(ctx context.Context) (string, error) {
	const events, keys = 400, 4
	if err := d.postBurst(ctx, "dedupe", object{"dedupe": object{"key": "{{.key}}", "window": "1h"}}, events, keys); err != nil {
		return "", err
	}
	return d.checkSentCount(ctx, "dedupe", events, keys, message.Duplicate, fmt.Sprintf("Dedupe: of %d events with %d keys", events, keys))
}

// checkFlapping changes one key's state with each event, and posts each to the next edge once the previous one is matched.
func (d *deployment) checkFlapping(ctx context.Context) (string, error) {
	if err := d.postBurst(ctx, "flapping", object{"dedupe": object{"key": "host", "state": "{{.key}}", "window": "1h"}}, 0, 2); err != nil {
		return "", err
	}
	const events = 100
	for n := range events {
		response := postEvent(ctx, d.nodes[n%len(d.nodes)], "flapping", "burst", fmt.Sprintf(`{"n":%d,"key":%d}`, n, n%2))
		if response.status != http.StatusOK {
			if err := d.waitForDrain(ctx); err != nil {
				return "", err
			}
		}
	}
	if err := d.waitForDrain(ctx); err != nil {
		return "", err
	}
	return d.checkSentCount(ctx, "flapping", events, events, message.Duplicate, fmt.Sprintf("Dedupe: of %d events that each change the state", events))
}

func (d *deployment) checkCaps(ctx context.Context) (string, error) {
	const events, keys, limit = 400, 4, 25
	if err := d.postBurst(ctx, "caps", object{"caps": []object{{"key": "{{.key}}", "limit": limit, "per": "1h"}}}, events, keys); err != nil {
		return "", err
	}
	return d.checkSentCount(ctx, "caps", events, keys*limit, message.Capped, fmt.Sprintf("Caps: of %d events with %d keys and a cap of %d", events, keys, limit))
}

var numberLine = regexp.MustCompile(`(?m)^\d+$`)

func (d *deployment) checkDigests(ctx context.Context) (string, error) {
	const events, keys = 200, 20
	if err := d.postBurst(ctx, "digests", object{"digest": object{"key": "{{.key}}", "window": "4s"}}, events, keys); err != nil {
		return "", err
	}
	// The number of windows depends on machine speed, but each event must be in exactly one digest.
	var eventNumbers []string
	messages := d.provider.acceptedTexts("digests")
	for _, text := range messages {
		eventNumbers = append(eventNumbers, numberLine.FindAllString(text, -1)...)
	}
	slices.Sort(eventNumbers)
	total, distinct := len(eventNumbers), len(slices.Compact(eventNumbers))
	return formatResult(total == events && distinct == events, "Digests: %d scheduled events arrived in %d messages, %d of them more than once", distinct, len(messages), total-distinct)
}

// checkSentCount checks that the expected number of a burst's events arrived, and that the others are logged with suppressedStatus.
func (d *deployment) checkSentCount(ctx context.Context, name string, events, expected int, suppressedStatus message.Status, description string) (string, error) {
	sent := len(d.provider.acceptedTexts(name))
	records, err := d.fetchRecords(ctx, api.Filter{Source: name, Statuses: []message.Status{suppressedStatus}})
	if err != nil {
		return "", err
	}
	return formatResult(sent == expected && len(records) == events-expected, "%s, %d were sent and %d logged as %s", description, sent, len(records), suppressedStatus)
}

// checkCatalogPropagation changes a template through one process, and immediately posts to the next.
func (d *deployment) checkCatalogPropagation(ctx context.Context) (string, error) {
	const changes = 30
	r := newRule("changes", "next", "changes")
	r["template_name"] = "changing"
	for n := range changes {
		edited := object{"templates": []object{{"name": "changing", "content": fmt.Sprint("{{.n}} in version ", n)}}}
		if n == 0 {
			edited["sources"], edited["channels"], edited["rules"] = []object{newSource("changes", 0)}, []object{d.provider.newChannel("changes", object{})}, []object{r}
		}
		if _, err := d.nodes[n%len(d.nodes)].Client.Apply(ctx, edited, api.ApplyOptions{}); err != nil {
			return "", err
		}
		// Wait for the delivery, because otherwise the next change could apply to this event.
		response := postEvent(ctx, d.nodes[(n+1)%len(d.nodes)], "changes", "next", fmt.Sprintf(`{"n":%d}`, n))
		err := waitUntil(ctx, func() error {
			if response.isAccepted() && len(d.provider.acceptedTexts("changes")) <= n {
				return fmt.Errorf("the event after change %d never arrived", n)
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	var applied int
	for n := range changes {
		applied += d.provider.getReceipt("changes", fmt.Sprintf("%d in version %d", n, n)).acceptedCount
	}
	return formatResult(applied == changes, "Admin changes: %d of %d applied to the next event, on another edge", applied, changes)
}

// checkSourceRateLimit posts to each edge at the source's full rate limit.
func (d *deployment) checkSourceRateLimit(ctx context.Context) (string, error) {
	const limit, seconds = 100, 5
	if err := d.applyCatalog(ctx, object{"sources": []object{newSource("limited", limit)}}); err != nil {
		return "", err
	}
	var admitted, offered atomic.Int64
	var requests sync.WaitGroup
	startedAt := time.Now()
	for due := startedAt; time.Since(startedAt) < seconds*time.Second && retry.Sleep(ctx, time.Until(due)); due = due.Add(time.Second / limit) {
		for _, edge := range d.nodes {
			requests.Go(func() {
				if offered.Add(1); postEvent(ctx, edge, "limited", "any", "{}").status != http.StatusTooManyRequests {
					admitted.Add(1)
				}
			})
		}
	}
	requests.Wait()
	share := float64(admitted.Load()) / (limit * seconds)
	return formatResult(math.Abs(share-1) <= d.tolerance,
		"Source limit: of %d requests in %d s, %d were admitted, which is %.0f%% of %d per second", offered.Load(), seconds, admitted.Load(), 100*share, limit)
}
