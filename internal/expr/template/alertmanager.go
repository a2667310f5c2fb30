package template

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// alertFieldNames are capitalized in Alertmanager and Grafana templates, but start in lower case in their webhooks.
// Without this mapping, a copied template would silently render empty fields.
var alertFieldNames = []string{
	"Receiver", "Status", "Alerts", "GroupKey", "GroupLabels", "CommonLabels", "CommonAnnotations", "ExternalURL",
	"TruncatedAlerts", "Labels", "Annotations", "StartsAt", "EndsAt", "GeneratorURL", "Fingerprint",
	"DashboardURL", "PanelURL", "SilenceURL", "ImageURL", "Values", "ValueString",
}

var alertmanagerHelpers = map[string]any{
	"toUpper":          strings.ToUpper,
	"toLower":          strings.ToLower,
	"trimSpace":        strings.TrimSpace,
	"match":            textHelpers["regexMatch"],
	"stringSlice":      collectionHelpers["list"],
	"tz":               timeHelpers["inZone"],
	"since":            timeHelpers["ago"],
	"humanizeDuration": timeHelpers["duration"],
	"mustToDate":       timeHelpers["toDate"],
	"base64encode":     func(text string) string { return base64.URLEncoding.EncodeToString([]byte(text)) },
	"base64decode":     func(text string) string { return decodeBase64(strings.NewReplacer("-", "+", "_", "/").Replace(text)) },
	"safeUrl":          func(value taggedValue) any { return value }, // a web URL is allowed anyway, and a script never is
	"safeHtml": func(r *renderer, value taggedValue) any {
		if r.out.format == message.HTML {
			return verbatim(r.toText(value))
		}
		return value
	},
	"urlUnescape": func(text string) string {
		if unescaped, err := url.QueryUnescape(text); err == nil {
			return unescaped
		}
		return text
	},
	"addDuration": func(r *renderer, duration string, value any) any {
		shift := r.requireDuration(duration)
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return fields.NumberFromInt(t.Add(shift).UnixMilli()) })
	},
	"highestSeverity": func(severities []any) string {
		return slices.MaxFunc(append(mapSlice(severities, fields.ToScalarText), ""), message.CompareSeverities)
	},
	"reReplaceAll": func(r *renderer, pattern *regexp.Regexp, replacement, text string) string {
		return r.regexReplace(pattern, text, replacement)
	},
}

var chinaStandardTime = time.FixedZone("CST", 8*60*60)

// bridgeHelpers are the helpers of prometheus-webhook-dingtalk and PrometheusAlert.
var bridgeHelpers = map[string]any{
	"markdown":        func(text string) markdownText { return markdownText(text) },
	"GetTimeDuration": timeHelpers["between"],
	"GetCSTtime": func(r *renderer, value any) any {
		if value == "" {
			value = r.getEventTime()
		}
		return r.transformTime(value, time.UTC, func(t time.Time) any { return t.In(chinaStandardTime).Format(time.DateTime) })
	},
	"TimeFormat": func(r *renderer, value any, layout string) any {
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return keepWrittenOffset(t, value).Format(layout) })
	},
	"GetTime": func(r *renderer, value any, layouts ...string) any {
		return r.formatDate(append(layouts, "2006-01-02T15:04:05")[0], value, r.zone)
	},
	// SplitString returns the characters from start to end. A negative end counts from the end of text.
	"SplitString": func(text string, start, end int) string {
		if end < 0 {
			end = max(0, utf8.RuneCountInString(text)+end)
		}
		return extractSubstring(start, end, text)
	},
}

// lookupAlertField resolves a field or method name of Alertmanager's template data, or returns nil.
func (r *renderer) lookupAlertField(parent any, name string) any {
	if slices.Contains(alertFieldNames, name) {
		if value := fields.LookupChild(parent, strings.ToLower(name[:1])+name[1:]); value != nil {
			return value
		}
	}
	switch parent := parent.(type) {
	case *fields.List:
		switch name {
		case "Firing", "Resolved":
			return r.normalizeResult(r.filterItems("status", strings.ToLower(name), r.toItems(parent)))
		case "Names", "Values": // of SortedPairs
			return r.normalizeResult(r.pluckField(strings.TrimSuffix(name, "s"), r.toItems(parent)))
		}
	case *fields.Object:
		switch name {
		case "SortedPairs":
			return r.sortLabelPairs(parent)
		case "Names", "Values":
			return r.lookupAlertField(r.sortLabelPairs(parent), name)
		}
	}
	return nil
}

// sortLabelPairs lists labels by name, with alertname first. It returns nil if any value is not a string.
func (r *renderer) sortLabelPairs(labels *fields.Object) any {
	var pairs []any
	for _, label := range r.toMembers(labels) {
		if _, isText := label.Value.(string); !isText {
			return nil
		}
		r.chargeSteps(callSteps)
		index := len(pairs)
		if label.Key == "alertname" {
			index = 0
		}
		pair := fields.NewObject([]fields.Member{{Key: "Name", Value: label.Key}, {Key: "Value", Value: label.Value}})
		pairs = slices.Insert(pairs, index, any(pair))
	}
	return fields.NewList(pairs)
}
