package markup

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/message"
)

// buildAlertGroup returns a message of about 200 bytes per alert.
func buildAlertGroup(alerts int) message.Content {
	const alert = "- **{}** on `{}`: {} ([graph]({}))\n"
	return buildContent("### Firing\n"+strings.Repeat(alert, alerts), "DiskWillFill", "db-2.prod:9100",
		"磁盘 /var/lib/mysql_data is 91% full & grows by 1.5*2 GB an hour", "https://prometheus.example/graph?g0.expr=node_disk_free&g0.tab=1")
}

// BenchmarkRender measures the cost per byte at several message sizes, with and without truncation.
func BenchmarkRender(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(dialects)) {
		for _, limit := range []int{0, 4096} {
			for _, alerts := range []int{1, 10, 100, 1000} {
				b.Run(fmt.Sprintf("%s/limit=%d/alerts=%d", name, limit, alerts), func(b *testing.B) {
					content := buildAlertGroup(alerts)
					b.ReportAllocs()
					for b.Loop() {
						dialects[name].Render(ScopeFull, Limit{Max: limit}, content)
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(content.Text)), "ns/byte")
				})
			}
		}
	}
}

func BenchmarkHeadline(b *testing.B) {
	for name, content := range map[string]message.Content{
		"plain":  buildContent("Order {} was paid by {}\nthanks", "A_1024", "*someone*"),
		"marked": buildContent("### **Order** {} was paid by {}\nthanks", "A_1024", "*someone*"),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				ExtractHeadline(content)
			}
		})
	}
}
