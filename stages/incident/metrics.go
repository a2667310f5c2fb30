package incident

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// scrapeTimeout keeps an unavailable NATS server from failing the scrape of the other metrics.
const scrapeTimeout = time.Second

var (
	openIncidentsDesc = prometheus.NewDesc("tidings_incidents_open", "Open incidents of the whole installation.", []string{"status"}, nil)
	openAlertsDesc    = prometheus.NewDesc("tidings_incident_alerts", "Alerts in the open incidents of the whole installation.", nil, nil)
)

// registerMetrics returns the function that observes the time to acknowledge.
func registerMetrics(registry prometheus.Registerer, reader incidents.Reader) func(age time.Duration) {
	ages := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tidings_incident_acknowledge_seconds", Help: "Time from the opening of an incident to its first acknowledgement.",
		Buckets: []float64{15, 30, 60, 120, 300, 600, 900, 1800, 3600, 14400, 86400},
	})
	registry.MustRegister(ages, totalsCollector{reader})
	return func(age time.Duration) { ages.Observe(age.Seconds()) }
}

// totalsCollector reads the totals from KV at each scrape.
type totalsCollector struct{ reader incidents.Reader }

// Describe implements [prometheus.Collector].
func (totalsCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- openIncidentsDesc
	descs <- openAlertsDesc
}

// Collect implements [prometheus.Collector]. It reports nothing while KV is unavailable.
func (c totalsCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	totals, err := c.reader.GetTotals(ctx)
	if err != nil {
		return
	}
	metrics <- prometheus.MustNewConstMetric(openIncidentsDesc, prometheus.GaugeValue, float64(totals.FiringCount), string(message.Firing))
	metrics <- prometheus.MustNewConstMetric(openIncidentsDesc, prometheus.GaugeValue, float64(totals.AcknowledgedCount), string(message.Acknowledged))
	metrics <- prometheus.MustNewConstMetric(openAlertsDesc, prometheus.GaugeValue, float64(totals.AlertCount))
}
