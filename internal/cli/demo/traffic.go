package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
)

// eventInterval is the mean time between events, slow enough to read in the console.
const eventInterval = 700 * time.Millisecond

// stockQuota is the count in the rate_limit of the channel stock-wecom.
const stockQuota = 4

var (
	hosts    = []string{"db-1", "db-2", "web-1", "web-2", "cache-1", "queue-1"}
	alerts   = []string{"Disk above 90%", "High latency", "Memory pressure", "Replication lag"}
	products = []string{"茶杯", "Teapot", "龙井 250g", "Kettle", "Tea tray", "普洱茶饼"}
	projects = []string{"storefront", "payments", "search", "warehouse"}
)

// generateTraffic first produces one record of each status, and then posts random events until ctx is done.
func (d *Demo) generateTraffic(ctx context.Context) {
	for i := range 12 { // exceeds the channel's rate limit, so the rest are queued and merged
		d.postEvent(ctx, "shop", "stock.low", `{"sku":"T-%d","name":%q,"stock":%d}`, 100+i, pickRandom(products), rand.N(5))
		if i < stockQuota { // otherwise the backlog could be merged before the limit is reached, and none would wait
			_, _ = d.wecom.WaitForDeliveries(ctx, i+1) // fails only when ctx has ended
		}
	}
	d.postEvent(ctx, "ci", "deploy.started", `{"project":"search"}`) // matches no rule
	d.postAlert(ctx, "firing", "cache-1", "High latency", "warning")
	d.postFailingOrder(ctx)
	d.postRetriedBuild(ctx)
	d.postAlert(ctx, "firing", "db-2", "Disk above 90%", "critical")
	d.postAlert(ctx, "firing", "db-2", "Disk above 90%", "critical")
	d.postOutage(ctx)

	for n := 1; ; n++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(eventInterval/2 + rand.N(eventInterval)):
		}
		switch {
		case n%150 == 0:
			d.postOutage(ctx)
		case n%97 == 0:
			d.postFailingOrder(ctx)
		case n%41 == 0:
			d.postRetriedBuild(ctx)
		case n%9 == 0:
			d.postBuild(ctx, pickRandom([]string{"passed", "passed", "failed"}))
		case n%5 == 0:
			d.postAlert(ctx, pickRandom([]string{"firing", "firing", "firing", "resolved"}), pickRandom(hosts), pickRandom(alerts), pickRandom([]string{"warning", "warning", "critical"}))
		case n%4 == 0:
			d.postEvent(ctx, "shop", "stock.low", `{"sku":"T-%d","name":%q,"stock":%d}`, 100+rand.N(40), pickRandom(products), rand.N(14))
		default:
			d.postEvent(ctx, "shop", "order.paid", `{"order_id":"A-%d","amount":%d.50,"item":%q}`, 1000+n, 9+rand.N(300), pickRandom(products))
		}
	}
}

// postOutage opens an incident, which escalates until the user acknowledges it. While it is open, these alerts are duplicates.
func (d *Demo) postOutage(ctx context.Context) {
	for _, host := range []string{"db-1", "db-2"} {
		d.postEvent(ctx, "database", "check", `{"name":"ReplicaDown","cluster":"orders","host":%q,"severity":"critical","summary":"%s has not replicated for 5m"}`, host, host)
	}
}

// postFailingOrder makes the webhook reject one order once, so that resending it succeeds.
func (d *Demo) postFailingOrder(ctx context.Context) {
	d.billing.QueueResponses(mock.Response{Status: http.StatusConflict, Body: "the ledger was being closed: resend this order"})
	d.postEvent(ctx, "shop", "order.paid", `{"order_id":"B-%d","amount":1280.00,"item":"Tea set"}`, 100+rand.N(900))
}

// postRetriedBuild makes the DingTalk mock return 503 for two attempts.
func (d *Demo) postRetriedBuild(ctx context.Context) {
	unavailable := mock.Response{Status: http.StatusServiceUnavailable, Body: "temporarily unavailable"}
	d.dingtalk.QueueResponses(unavailable, unavailable)
	d.postBuild(ctx, "failed")
}

func (d *Demo) postBuild(ctx context.Context, result string) {
	d.postEvent(ctx, "ci", "build.finished", `{"project":%q,"number":%d,"result":%q}`, pickRandom(projects), 400+rand.N(99), result)
}

func (d *Demo) postAlert(ctx context.Context, status, host, summary, severity string) {
	d.postEvent(ctx, "monitor", "alert", `{"status":%q,"host":%q,"summary":%q,"severity":%q}`, status, host, summary, severity)
}

// postEvent posts as a sender does, because the admin API would add an audit entry for each event.
// It ignores failures: the user may have disabled or deleted the source.
func (d *Demo) postEvent(ctx context.Context, source, event, format string, args ...any) {
	body := strings.NewReader(fmt.Sprintf(format, args...))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.service.URL+api.Prefix+"/notify?event="+event, body)
	if err != nil {
		return
	}
	request.Header.Set("Authorization", "Bearer "+d.keyPrefix+source)
	request.Header.Set("Content-Type", "application/json")
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
	}
}

func pickRandom(choices []string) string { return choices[rand.N(len(choices))] }
