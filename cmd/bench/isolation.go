package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/stages/edge"
)

const (
	expensiveSourceName = "expensive"
	expensiveSourceKey  = "the-key-of-the-expensive-source"
)

// alertProbeLoad is the traffic of the source whose latency is measured.
var alertProbeLoad = modifyLoad(newTradeLoad(300, 64), func(l *load) { l.rate = 50 })

// interference is the traffic of another source, which lasts as long as alertProbeLoad.
type interference struct {
	name     string
	load     load   // its rate is per connection, and its eventCount is a maximum if it is set
	split    string // of the source
	template string
	to       string // if set, the rule mails these contacts
}

var interferences = []interference{
	{name: "1 MB bodies", template: "{{.n}}", load: load{body: `{"n":1,"note":"RANDOM"}`, randomLength: 1_000_000, connections: 8}},
	{name: "1,000-part splits", template: "{{.note}}", split: "items", load: load{
		body: `{"items":[` + strings.Repeat(`{"note":"RANDOM"},`, 999) + `{"note":"RANDOM"}]}`, randomLength: noteLength, connections: 8,
	}},
	{name: "a runaway template", template: "{{range .l}}{{range $.l}}{{range $.l}}{{end}}{{end}}{{end}}done", load: load{
		body: `{"l":[` + strings.Repeat("1,", 299) + `1]}`, connections: 32, rate: 3,
	}},
	{name: "a broadcast", template: "Dear {{.Contact.display_name}}, {{.note}}", to: "tag:merchants", load: load{
		body: `{"note":"RANDOM"}`, randomLength: broadcastBytes, connections: 1, eventCount: 1,
	}},
}

// measureIsolation prints the latency of one source's alerts during each interference.
func (b *bench) measureIsolation(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "\n| Another source posts | Its requests | Its records | p99 ms of alerts (target 250) | Peak MB |\n|---|--:|--:|--:|--:|\n")
	for _, other := range interferences {
		if err := b.measureInterference(ctx, out, other); err != nil {
			return fmt.Errorf("isolation from %s: %w", other.name, err)
		}
	}
	return nil
}

func (b *bench) measureInterference(ctx context.Context, out io.Writer, other interference) error {
	mailPort, _, stopMail, err := startMailSink()
	if err != nil {
		return err
	}
	defer stopMail()
	server, err := b.startTidings(ctx, workload{usesContacts: other.to != "", modify: func(s *catalogSpec) {
		channel := object{"name": "hook"} // the one that the alerts use
		if other.to != "" {
			s.Channels = append(s.Channels, newMailChannel(mailPort))
			channel = object{"name": "mail", "to": other.to}
		}
		s.Sources = append(s.Sources, object{"name": expensiveSourceName, "api_key": expensiveSourceKey, "rate_limit": 0, "default_event": "bulk", "split": other.split})
		s.Templates = append(s.Templates, object{"name": "bulk", "content": other.template})
		s.Rules = append(s.Rules, object{"source_name": expensiveSourceName, "event": "bulk", "template_name": "bulk", "channels": []object{channel}})
	}})
	if err != nil {
		return err
	}
	defer removeServer(server)

	postCtx, stopPosting := context.WithCancel(ctx)
	var posters sync.WaitGroup
	var requestCount atomic.Int64
	newPoster := newHTTPPoster(server.URL+edge.Path, expensiveSourceKey)
	for range other.load.connections {
		posters.Go(func() { postUntilDone(postCtx, other.load, newPoster(), &requestCount) })
	}
	result, err := b.sink.runLoad(ctx, alertProbeLoad, newHTTPPoster(server.URL+edge.Path, sourceKey))
	stopPosting()
	posters.Wait()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, server.Output())
	}
	page, err := server.Client.Logs(ctx, api.Filter{Source: expensiveSourceName}, 1, 1)
	if err != nil {
		return err
	}
	_, peakMB := server.Memory()
	fmt.Fprintf(out, "| %s | %d | %d | %d | %d |\n", other.name, requestCount.Load(), page.Total, result.p99.Milliseconds(), peakMB)
	return nil
}

// postUntilDone ignores the responses, because a runaway template gets 422.
func postUntilDone(ctx context.Context, l load, post func(string) bool, requestCount *atomic.Int64) {
	template := compileBody(l)
	for ctx.Err() == nil && (l.eventCount == 0 || requestCount.Load() < int64(l.eventCount)) {
		startedAt := time.Now()
		post(string(template.appendBody(nil, int(requestCount.Add(1)))))
		if l.rate > 0 {
			retry.Sleep(ctx, time.Second/time.Duration(l.rate)-time.Since(startedAt))
		}
	}
}
