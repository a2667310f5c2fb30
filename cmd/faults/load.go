//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadSource = "load"
	// maxConnections limits the requests in flight.
	maxConnections = 512
	// eventsPerDedupeKey is the number of consecutive event indexes that share a dedupe key.
	eventsPerDedupeKey = 40
)

// client has a timeout well above the time that Tidings needs to return 503.
var client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: maxConnections}}

// eventKind is an event name in the load, and the channels that its rule sends to.
type eventKind struct {
	name     string
	channels []string
}

var (
	plain   = &eventKind{"plain", []string{"fast"}}
	retried = &eventKind{"retried", []string{"fast", flakyChannel}}
	ordered = &eventKind{"ordered", []string{"ordered"}}
	deduped = &eventKind{"deduped", []string{"fast"}}
	mailed  = &eventKind{"mailed", []string{"mail"}}

	// Few events are ordered, because that channel sends one message at a time.
	webhookMix = &eventMix{
		kinds: append(slices.Repeat([]*eventKind{plain, plain, plain, plain, plain, plain, plain, plain, retried, deduped}, 5), ordered), maxRate: math.MaxInt,
	}
	mailMix = &eventMix{kinds: []*eventKind{mailed}, maxRate: 10}
)

// eventMix is the kinds of events that a load chooses from.
type eventMix struct {
	kinds   []*eventKind
	maxRate int // events per second
}

// newSource returns a catalog source that postEvent can post to.
func newSource(name string, perSecond int) object {
	return object{"name": name, "api_key": apiKey(name), "rate_limit": perSecond}
}

func apiKey(source string) string { return "the-key-of-the-source-" + source }

// numberTemplate is the template of every rule. It renders only the event's number.
var numberTemplate = object{"name": "numbered", "content": "{{.n}}"}

func newRule(source, event string, channels ...string) object {
	return object{"name": source + "/" + event, "source_name": source, "event": event, "template_name": "numbered", "ref": "{{.n}}", "channels": channels}
}

func buildLoadCatalog(p *provider, dedupeWindow string) object {
	var rules []object
	for _, k := range []*eventKind{deduped, plain, retried, ordered} {
		rules = append(rules, newRule(loadSource, k.name, k.channels...))
	}
	rules[0]["dedupe"] = object{"key": "{{.key}}", "window": dedupeWindow}
	return object{
		"sources": []object{newSource(loadSource, 0)}, "templates": []object{numberTemplate}, "rules": rules,
		"channels": []object{p.newChannel("fast", object{}), p.newChannel(flakyChannel, object{}), p.newChannel("ordered", object{"ordered": true})},
	}
}

// ingestResponse is an edge's response. Its status is 0 if there was none.
type ingestResponse struct {
	status int
	ID     string
}

func (r ingestResponse) isAccepted() bool {
	return r.status == http.StatusOK || r.status == http.StatusAccepted
}

func postEvent(ctx context.Context, edge *node, source, event, body string) (response ingestResponse) {
	url := edge.URL + "/api/v1/notify?key=" + apiKey(source) + "&event=" + event
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body)) // the URL is always valid
	httpResponse, err := client.Do(request)
	if err != nil {
		return ingestResponse{}
	}
	defer httpResponse.Body.Close()
	if json.NewDecoder(httpResponse.Body).Decode(&response) == nil {
		response.status = httpResponse.StatusCode
	}
	return response
}

// postedEvent is one event of the load.
type postedEvent struct {
	ingestResponse
	n                 int
	kind              *eventKind
	sent, respondedAt time.Time
	noResponse        bool // no response came, although the edge was running throughout
}

func (p *postedEvent) text() string   { return strconv.Itoa(p.n) }
func (p *postedEvent) dedupeKey() int { return p.n / eventsPerDedupeKey }

// loadGenerator posts a seeded mix of events at a constant rate to the available edges, as a load balancer would.
type loadGenerator struct {
	padding atomic.Int64           // random bytes added to each event
	latest  atomic.Pointer[string] // ID of the most recently accepted event

	posts   []*postedEvent
	stop    chan struct{}
	running sync.WaitGroup
}

func startLoad(ctx context.Context, d *deployment, mix *eventMix) *loadGenerator {
	l := &loadGenerator{stop: make(chan struct{})}
	l.running.Go(func() {
		random, semaphore := rand.New(rand.NewPCG(d.seed, 0)), make(chan struct{}, maxConnections)
		interval := time.Second / time.Duration(min(d.rate, mix.maxRate))
		for due := time.Now(); ; due = due.Add(interval) {
			select {
			case <-l.stop:
				return
			case <-time.After(time.Until(due)):
			}
			edges := d.nodesWithRole("edge")
			if len(edges) == 0 || len(semaphore) == maxConnections {
				continue
			}
			p := &postedEvent{n: len(l.posts), kind: mix.kinds[random.IntN(len(mix.kinds))]}
			l.posts = append(l.posts, p)
			semaphore <- struct{}{}
			l.running.Go(func() {
				l.sendEvent(ctx, edges[p.n%len(edges)], p)
				<-semaphore
			})
		}
	})
	return l
}

func (l *loadGenerator) sendEvent(ctx context.Context, edge *node, p *postedEvent) {
	padding := make([]byte, l.padding.Load())
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(p.text()))).Read(padding) // incompressible
	body := fmt.Sprintf(`{"n":%d,"key":%d,"padding":"%x"}`, p.n, p.dedupeKey(), padding)
	before := edge.transitions.Load()
	p.sent = time.Now()
	p.ingestResponse = postEvent(ctx, edge, loadSource, p.kind.name, body)
	p.respondedAt = time.Now()
	p.noResponse = p.status == 0 && before%2 == 0 && before == edge.transitions.Load()
	if p.isAccepted() {
		l.latest.Store(&p.ID)
	}
}

// finish waits for the requests in flight, and returns all events in the order in which they were posted.
func (l *loadGenerator) finish() []*postedEvent {
	close(l.stop)
	l.running.Wait()
	return l.posts
}
