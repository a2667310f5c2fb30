//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// minAlertTimeout leaves an overloaded machine time to repeat an alert.
	minAlertTimeout = 10 * time.Second
	refreshInterval = 500 * time.Millisecond
	downtimeChannel = "downtime"
	// The sources: one whose rule has resolve_timeout, one that posts to /api/v2/alerts, and one with heartbeats.
	timeoutSource, prometheusSource, cronSource = "timeout", "prometheus", "cron"
)

// Senders with these names keep running after the downtime, or stop during it. The latter show that the check can detect an expiry.
const runningSender, stoppedSender = "running", "stopped"

func (d *deployment) buildDowntimeCatalog(timeout time.Duration) object {
	prometheus := newSource(prometheusSource, 0)
	prometheus["preset"], prometheus["split"] = "alertmanager", "alerts"
	var rules, heartbeats []object
	for source, settings := range map[string]object{
		timeoutSource: {"alert_key": "{{.labels.alertname}}", "resolve_timeout": timeout.String()}, prometheusSource: {}, cronSource: {},
	} {
		rules = append(rules, object{
			"name": source, "source_name": source, "event": "*", "template_name": downtimeChannel, "channels": []string{downtimeChannel}, "incident": settings,
		})
	}
	for _, name := range []string{runningSender, stoppedSender} {
		heartbeats = append(heartbeats, object{"name": name, "source_name": cronSource, "period": (timeout / 2).String(), "grace": (timeout / 2).String()})
	}
	return object{
		"sources":   []object{newSource(timeoutSource, 0), prometheus, newSource(cronSource, 0)},
		"templates": []object{{"name": downtimeChannel, "content": "{{.Receiver}} {{.CommonLabels.alertname}} {{.Status}}"}},
		"channels":  []object{d.provider.newChannel(downtimeChannel, object{})}, "rules": rules, "heartbeats": heartbeats,
	}
}

// checkDowntime stops every Tidings process for longer than alerts and heartbeats take to expire.
// It checks that only those whose senders have stopped expire afterwards.
func (d *deployment) checkDowntime(ctx context.Context) (string, error) {
	timeout := max(d.outage/5, minAlertTimeout)
	downtime := max(d.outage, timeout)
	if err := d.applyCatalog(ctx, d.buildDowntimeCatalog(timeout)); err != nil {
		return "", err
	}
	stopSenders := d.startSenders(ctx, timeout, runningSender, stoppedSender)
	err := d.waitForTexts(ctx, timeout, "timeout running firing", "timeout stopped firing", "prometheus running firing")
	if stopSenders(); err != nil {
		return "", err
	}

	for _, n := range d.nodes {
		n.Kill()
	}
	retry.Sleep(ctx, downtime)
	var restarts errgroup.Group
	for _, n := range d.nodes {
		restarts.Go(func() error { return n.Restart(ctx) })
	}
	if err := restarts.Wait(); err != nil {
		return "", err
	}
	retry.Sleep(ctx, timeout/4) // a sender does not notice the restart, and posts at its next interval
	defer d.startSenders(ctx, timeout, runningSender)()
	if err := d.waitForTexts(ctx, timeout, "timeout stopped resolved", "cron stopped firing"); err != nil {
		return "", err
	}

	countTexts := func(text string) int { return d.provider.getReceipt(downtimeChannel, text).acceptedCount }
	recoveryCount, alarmCount := countTexts("timeout running resolved")+countTexts("prometheus running resolved"), countTexts("cron running firing")
	return formatResult(recoveryCount == 0 && alarmCount == 0,
		"After %s of downtime, alerts and heartbeats that expire in %s sent %d false recoveries and %d false alarms, and those that had stopped were reported",
		downtime, timeout, recoveryCount, alarmCount)
}

// startSenders repeats two alerts and a ping for each of names, until stop is called.
func (d *deployment) startSenders(ctx context.Context, timeout time.Duration, names ...string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	post := func(source, path, body string) { // a failed post is not retried, as by Prometheus
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, d.nodes[0].URL+path, strings.NewReader(body)) // the URL is always valid
		request.Header.Set("Authorization", "Bearer "+apiKey(source))
		request.Header.Set("Content-Type", "application/json")
		if response, err := client.Do(request); err == nil {
			response.Body.Close()
		}
	}
	var senders sync.WaitGroup
	for _, name := range names {
		senders.Go(func() {
			for ; ctx.Err() == nil; retry.Sleep(ctx, refreshInterval) {
				labels := fmt.Sprintf(`"labels":{"alertname":%q}`, name)
				post(cronSource, "/api/v1/ping/"+name, "")
				post(prometheusSource, "/api/v2/alerts", fmt.Sprintf(`[{%s,"endsAt":%q}]`, labels, time.Now().Add(timeout).Format(time.RFC3339)))
				post(timeoutSource, "/api/v1/notify?event=alert", "{"+labels+"}")
			}
		})
	}
	return func() {
		cancel()
		senders.Wait()
	}
}

// waitForTexts waits until downtimeChannel has received each of expected, which may take twice alertTimeout.
func (d *deployment) waitForTexts(ctx context.Context, alertTimeout time.Duration, expected ...string) error {
	return waitWithTimeout(ctx, waitTimeout+2*alertTimeout, func() error {
		texts := d.provider.acceptedTexts(downtimeChannel)
		if slices.ContainsFunc(expected, func(text string) bool { return !slices.Contains(texts, text) }) {
			return fmt.Errorf("the provider received %q, expected each of %q", texts, expected)
		}
		return nil
	})
}
