package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	sourceName = "bench"
	sourceKey  = "the-key-of-the-bench-source"

	noteLength = 80
	tradeJSON  = `{"event":"trade.open","data":{"ref":"MARK","symbol":"BTC","price":65000,"side":"long","shard":SHARD,"note":"RANDOM"}}`
	tradeText  = `MARK long BTC at 65000: RANDOM RANDOM`
	alertJSON  = `[{"labels":{"alertname":"trade.open","ref":"MARK","symbol":"BTC","side":"long"},"annotations":{"price":"65000","note":"RANDOM"}}]`

	// alertmanagerEvents is kept low because Alertmanager holds every alert in memory and slows down as they accumulate.
	alertmanagerEvents = 20_000
)

type object = map[string]any

// catalogSpec is a catalog document. Each workload modifies the base one: a source, a rule with a condition, a template and a webhook.
type catalogSpec struct {
	Sources   []object `json:"sources"`
	Templates []object `json:"templates"`
	Channels  []object `json:"channels"`
	Rules     []object `json:"rules"`
	Silences  []object `json:"silences,omitempty"`

	sink string
}

func newBaseCatalog(sinkURL string) *catalogSpec {
	s := &catalogSpec{
		sink:      sinkURL,
		Sources:   []object{{"name": sourceName, "api_key": sourceKey, "rate_limit": 0, "default_event": "trade.open"}},
		Templates: []object{{"name": "trade", "content": "{{.ref}}: {{.side}} {{.symbol}} at {{.price}}"}},
	}
	s.addRule("plain", object{"field": "price", "op": "gt", "value": "0"}, s.addChannel("hook"))
	return s
}

func (s *catalogSpec) addChannel(name string) string {
	s.Channels = append(s.Channels, object{"name": name, "type": "webhook", "config": object{"url": s.sink + "/" + name}})
	return name
}

func (s *catalogSpec) addRule(name string, condition object, channels ...string) {
	s.Rules = append(s.Rules, object{
		"name": name, "source_name": sourceName, "event": "trade.open", "template_name": "trade",
		"channels": channels, "conditions": []object{condition},
	})
}

// shardChannels gives each of n shards its own rule and channel.
func shardChannels(n int) func(*catalogSpec) {
	return func(s *catalogSpec) {
		s.Channels, s.Rules = nil, nil
		for shard := range n {
			s.addRule(fmt.Sprint("shard-", shard), object{"field": "shard", "op": "eq", "value": shard}, s.addChannel(fmt.Sprint("hook-", shard)))
		}
	}
}

// workload is one row of the result table.
type workload struct {
	name   string
	load   load
	modify func(*catalogSpec)
	// target is the minimum ratio to Alertmanager's throughput, or 0 if there is none.
	target                    float64
	alertmanager, nats, mysql bool
	usesContacts              bool // they are imported first, and each is a shard of the load
}

func newTradeLoad(eventCount, connections int) load {
	return load{body: tradeJSON, randomLength: noteLength, eventCount: eventCount, connections: connections, copies: 1}
}

// newLargeLoad returns trades with a random note of size bytes. The webhook sends the note too.
func newLargeLoad(size, eventCount int) load {
	return load{body: tradeJSON, randomLength: size, eventCount: eventCount, connections: 8, copies: 1}
}

func modifyLoad(l load, modify func(*load)) load {
	modify(&l)
	return l
}

var (
	alertLoad     = load{body: alertJSON, randomLength: noteLength, eventCount: alertmanagerEvents, connections: 256, copies: 1}
	plainLoad     = newTradeLoad(100_000, 256)
	useSteadyRate = func(l *load) { l.eventCount, l.rate, l.connections = 2500, 500, 64 }
	useTextBody   = func(l *load) { l.body = tradeText }
)

var baseline = workload{name: "alertmanager", alertmanager: true, load: alertLoad}

var workloads = []workload{
	baseline,
	{name: "plain", load: plainLoad, target: 2.5},
	{name: "contact", load: plainLoad, usesContacts: true, modify: func(s *catalogSpec) {
		s.Rules[0]["contact"] = "merchant-{{.shard}}"
		s.Templates[0]["content"] = "{{.ref}}: {{.side}} {{.symbol}} at {{.price}} for {{.Contact.display_name}}"
	}},
	{name: "plain-20000", load: newTradeLoad(alertmanagerEvents, 256)},
	{name: "200-channels", load: modifyLoad(plainLoad, func(l *load) { l.shardCount = 200 }), modify: shardChannels(200), target: 2.5},
	{name: "batch", load: modifyLoad(newTradeLoad(100_000, 4), func(l *load) { l.batchSize = 1000 }), target: 4},
	{name: "nats", load: plainLoad, nats: true, target: 2},
	{name: "regex", load: modifyLoad(plainLoad, useTextBody), target: 2, modify: func(s *catalogSpec) {
		s.Sources[0]["parse_mode"] = "regex"
		s.Sources[0]["parse_pattern"] = `(?P<ref>\S+) (?P<side>\w+) (?P<symbol>\w+) at (?P<price>\d+)`
	}},
	{name: "text", load: modifyLoad(plainLoad, useTextBody), target: 2, modify: func(s *catalogSpec) {
		s.Sources[0]["parse_mode"], s.Templates[0]["content"] = "text", "{{.Body}}"
		s.Rules[0]["conditions"] = []object{{"field": "Body", "op": "contains", "value": "BTC"}}
	}},
	{name: "64-connections", load: newTradeLoad(60_000, 64), target: 1.5},
	{name: "dedupe", load: plainLoad, target: 2, modify: func(s *catalogSpec) {
		s.Rules[0]["dedupe"] = object{"key": "{{.ref}}", "window": "30m"}
	}},
	{name: "mysql", load: plainLoad, mysql: true, target: 1},
	{name: "dingtalk", load: plainLoad, target: 1, modify: func(s *catalogSpec) {
		s.Channels[0] = object{"name": "hook", "type": "dingtalk", "rate_limit": "none", "ordered": false, "concurrency": 256,
			"config": object{"webhook_url": s.sink + "/robot/send?access_token=bench", "secret": "SECbench"}}
	}},
	{name: "10000-rules", load: plainLoad, modify: func(s *catalogSpec) {
		for i := range 9999 {
			s.addRule(fmt.Sprint("other-", i), object{"field": "symbol", "op": "eq", "value": fmt.Sprint("COIN", i)}, "hook")
		}
		for i := range 50_000 {
			s.Silences = append(s.Silences, object{"name": fmt.Sprint("off-", i), "conditions": []object{{"field": "ref", "op": "eq", "value": fmt.Sprint("shop", i)}}})
		}
	}},
	{name: "alertmanager-500/s", alertmanager: true, load: modifyLoad(alertLoad, useSteadyRate)},
	{name: "500/s", load: modifyLoad(plainLoad, useSteadyRate)},
	{name: "25KB-body", load: load{body: buildPullRequestBody(), randomLength: 40, eventCount: 8000, connections: 64, copies: 1}, modify: func(s *catalogSpec) {
		s.Sources[0]["preset"], s.Rules[0]["event"], s.Rules[0]["template_name"] = "github", "*", "trade"
		s.Templates[0]["content"] = "{{.sender.login}} opened {{.pull_request.title}} in {{.repository.full_name}}"
		s.Rules[0]["conditions"] = []object{{"field": "action", "op": "eq", "value": "opened"}}
	}},
	{name: "1MB-group", load: load{body: buildAlertGroupBody(), randomLength: 720, eventCount: 150, connections: 8, copies: 1}, modify: func(s *catalogSpec) {
		s.Sources[0]["preset"], s.Rules[0]["event"], s.Rules[0]["template_name"] = "alertmanager", "*", "preset:alertmanager"
		s.Rules[0]["conditions"] = []object{{"field": "status", "op": "eq", "value": "firing"}}
	}},
	{name: "1MB-body", load: newLargeLoad(1_000_000, 300)},
	{name: "3.9MB-body", load: newLargeLoad(3_900_000, 80)},
	{name: "fan-out-10", load: modifyLoad(newTradeLoad(15_000, 256), func(l *load) { l.copies = 10 }), modify: func(s *catalogSpec) {
		names := []string{"hook"}
		for i := range 9 {
			names = append(names, s.addChannel(fmt.Sprint("hook-", i)))
		}
		s.Rules[0]["channels"] = names
	}},
	{name: "200ms-provider", load: modifyLoad(newTradeLoad(10_000, 256), func(l *load) { l.delay = 200 * time.Millisecond })},
}

// buildPullRequestBody returns a body with the size and shape of a GitHub webhook: mostly URLs, in a few nested objects.
func buildPullRequestBody() string {
	var urls []string
	for i := range 55 {
		urls = append(urls, fmt.Sprintf(`"resource_%d_url":"https://api.github.example/RANDOM"`, i))
	}
	block := strings.Join(urls, ",")
	return fmt.Sprintf(`{"action":"opened","pull_request":{%[1]s,"head":{%[1]s},"base":{%[1]s},"title":"MARK"},`+
		`"repository":{%[1]s,"full_name":"acme/gateway"},"organization":{%[1]s},"sender":{"login":"octocat"}}`, block)
}

// buildAlertGroupBody returns an Alertmanager notification with 1,000 alerts of 1 KB each.
func buildAlertGroupBody() string {
	alert := `{"status":"firing","labels":{"alertname":"DiskFull","instance":"db-1:9100","severity":"warning"},"annotations":{"summary":"Disk almost full","description":"RANDOM"},` +
		`"startsAt":"2027-01-02T03:04:05Z","endsAt":"0001-01-01T00:00:00Z","fingerprint":"0123456789abcdef"}`
	return `{"version":"4","receiver":"MARK","status":"firing","groupLabels":{"alertname":"DiskFull"},"commonLabels":{"alertname":"DiskFull"},"alerts":[` +
		strings.Join(slices.Repeat([]string{alert}, 1000), ",") + `]}`
}
