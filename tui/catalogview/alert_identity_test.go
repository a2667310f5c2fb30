package catalogview

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
)

func TestFindIdentityFields(t *testing.T) {
	for _, c := range []struct {
		fields   string
		rule     catalog.Rule
		expected string
	}{
		{`{"commonLabels":{"job":"node"},"labels":{"alertname":"Disk","instance":"db-1"}}`, catalog.Rule{}, "labels.alertname labels.instance"},
		{`{"commonLabels":{"alertname":"Disk"},"alerts":[{"labels":{"a":"b"}}]}`, catalog.Rule{}, "commonLabels.alertname"},
		{`{"name":"Tea","shop":{"id":7},"sku":"T-1"}`, catalog.Rule{Dedupe: &catalog.Dedupe{Key: "{{.shop.id}}/{{lower .sku}}"}}, "shop.id sku"},
		{`{"name":"Tea","sku":"T-1"}`, catalog.Rule{Dedupe: &catalog.Dedupe{Key: "sku"}}, "sku"},
		{`{"node":"a","zone":"eu","load":3}`, catalog.Rule{Incident: &catalog.Incident{AlertKey: "{{.node}}", GroupBy: []string{"zone"}}}, "node zone"},
		{`{"heartbeat":{"status":0},"monitor":{"name":"shop"}}`, catalog.Rule{}, "monitor.name"},
		{`{"host":"db-1","used":95}`, catalog.Rule{}, "host"},
		{`{"used":95}`, catalog.Rule{}, ""},
	} {
		var paths []string
		for _, field := range findIdentityFields(flattenFields([]byte(c.fields)), []*catalog.Rule{&c.rule}) {
			paths = append(paths, field.formatPath())
		}
		if actual := strings.Join(paths, " "); actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.fields, actual, c.expected)
		}
	}
}
