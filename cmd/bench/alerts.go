package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	alertsPerGroup = 100
	alertsPerPost  = 250
	refreshRounds  = 10
)

// groupingSettings makes Alertmanager group as the rule in newAlertCatalog does. The sink's URL is appended.
const groupingSettings = `route: {receiver: sink, group_by: [alertname, cluster]}
receivers:
  - name: sink
    webhook_configs:
      - url: `

func newAlertCatalog(s *catalogSpec) {
	s.Sources = []object{{"name": sourceName, "api_key": sourceKey, "preset": "alertmanager", "split": "alerts"}}
	s.Rules = []object{{
		"name": "alerts", "source_name": sourceName, "event": "*", "template_name": "preset:incident", "channels": []string{"hook"},
		"incident": object{"group_by": []string{"labels.alertname", "labels.cluster"}},
	}}
}

// measureAlerts compares the cost of firing alerts that a sender refreshes on one connection, as Prometheus does.
func (b *bench) measureAlerts(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, "\n| %d alerts in %d groups | New alerts per second | CPU µs per new alert | Refreshes per second | CPU µs per refresh | Peak MB |\n|---|--:|--:|--:|--:|--:|\n",
		b.alertCount, b.alertCount/alertsPerGroup)
	alertmanager, url, err := b.startAlertmanager(ctx, groupingSettings)
	if err != nil {
		return err
	}
	err = b.runAlertLoad(ctx, out, "Alertmanager", alertmanager, url)
	alertmanager.Kill()
	if err != nil {
		return err
	}
	server, err := b.startTidings(ctx, workload{modify: newAlertCatalog})
	if err != nil {
		return err
	}
	defer removeServer(server)
	err = b.runAlertLoad(ctx, out, "Tidings", server.Process, server.URL)
	if b.profileDir != "" {
		b.saveProfiles(ctx, server, "alerts")
	}
	return err
}

// runAlertLoad starts the alerts, waits for the notification of every group, and then refreshes them.
func (b *bench) runAlertLoad(ctx context.Context, out io.Writer, name string, p *harness.Process, url string) error {
	alertCount := b.alertCount
	post, startsAt := newHTTPPoster(url+"/api/v2/alerts", sourceKey)(), time.Now()
	postAll := func() (time.Duration, error) {
		bodies := formatAlertPosts(alertCount, startsAt)
		startedAt := time.Now()
		for _, body := range bodies {
			if !post(body) {
				return 0, fmt.Errorf("%s rejected a post:\n%s", name, p.Output())
			}
		}
		return time.Since(startedAt), ctx.Err()
	}

	initialCPU, expectedRequests := p.CPU(), b.sink.requests.Load()+int64(alertCount/alertsPerGroup)
	startDuration, err := postAll()
	if err != nil {
		return err
	}
	if err := p.WaitUntil(ctx, "every group is notified", func() bool { return b.sink.requests.Load() >= expectedRequests }); err != nil {
		return err
	}
	notifiedCPU := p.CPU()
	var refreshDuration time.Duration
	for range refreshRounds {
		duration, err := postAll()
		if err != nil {
			return err
		}
		refreshDuration += duration
	}
	newCount, refreshCount := float64(alertCount), float64(alertCount*refreshRounds)
	_, peak := p.Memory()
	fmt.Fprintf(out, "| %s | %.0f | %.0f | %.0f | %.1f | %d |\n", name,
		newCount/startDuration.Seconds(), float64((notifiedCPU-initialCPU).Microseconds())/newCount,
		refreshCount/refreshDuration.Seconds(), float64((p.CPU()-notifiedCPU).Microseconds())/refreshCount, peak)
	return nil
}

// formatAlertPosts returns the bodies of one round. The alerts of a group are consecutive, as those of one alerting rule are.
func formatAlertPosts(alertCount int, startsAt time.Time) (bodies []string) {
	times := fmt.Sprintf(`"endsAt":%q,"startsAt":%q`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339Nano), startsAt.UTC().Format(time.RFC3339Nano))
	for first := 0; first < alertCount; first += alertsPerPost {
		var alerts []string
		for i := first; i < min(first+alertsPerPost, alertCount); i++ {
			group := i / alertsPerGroup
			alerts = append(alerts, fmt.Sprintf(`{"annotations":{"summary":"Disk of node-%[1]d is nearly full"},%[2]s,`+
				`"generatorURL":"http://prometheus:9090/graph?g0.expr=disk_free_ratio+%%3C+0.1",`+
				`"labels":{"alertname":"DiskFull%[3]d","cluster":"cluster-%[4]d","instance":"node-%[1]d:9100","job":"node","severity":"warning"}}`,
				i, times, group/10, group%10))
		}
		bodies = append(bodies, "["+strings.Join(alerts, ",")+"]")
	}
	return bodies
}
