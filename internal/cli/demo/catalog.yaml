# The variables are the keys of the sources and the addresses of the mock providers.
sources:
  - {name: monitor, api_key: "${KEY_PREFIX}monitor"}
  - {name: shop, api_key: "${KEY_PREFIX}shop"}
  - {name: ci, api_key: "${KEY_PREFIX}ci"}
  - {name: database, api_key: "${KEY_PREFIX}database"}

templates:
  - name: alert
    title: '{{if eq .status "resolved"}}Resolved: {{end}}{{.summary}} on {{.host}}'
    content: "**{{.host}}** is {{.status}} ({{.severity}}): {{.summary}}"
  - name: low-stock
    title: "库存不足: {{.name}}"
    content: "Only **{{.stock}}** of {{.name}} ({{.sku}}) left."
  - name: order
    format: text
    content: "Order {{.order_id}} paid: {{.item}}, {{.amount}}"
  - name: build
    content: "Build {{.number}} of {{.project}} {{.result}}"

channels:
  - name: ops-dingtalk
    type: dingtalk
    config: {webhook_url: "${DINGTALK_URL}", secret: "${DINGTALK_SECRET}"}
  - name: stock-wecom
    type: wecom
    config: {webhook_url: "${WECOM_URL}"}
    rate_limit: 4/30s
  - name: oncall-phone
    type: bark
    config: {url: "${BARK_URL}"}
  - name: billing
    type: webhook
    config: {url: "${BILLING_URL}"}
    ordered: true

escalation_policies:
  - name: database
    repeat: 5
    steps:
      - {after: 0s, channels: [oncall-phone]}
      - {after: 20s, channels: [ops-dingtalk]}
      - {after: 1m, channels: [oncall-phone, ops-dingtalk]}

rules:
  - name: database-outage
    source_name: database
    event: check
    template_name: "preset:incident"
    channels: [ops-dingtalk]
    incident:
      alert_key: "{{.host}}/{{.name}}"
      resolve_when: [{field: status, op: eq, value: resolved}]
      group_by: [cluster]
      group_wait: 1s
      escalation_policy: database
  - name: critical-alerts
    source_name: monitor
    event: alert
    conditions: [{field: severity, op: eq, value: critical}]
    template_name: alert
    channels: [ops-dingtalk, oncall-phone]
    ref: "{{.host}}"
    dedupe: {key: "{{.host}}/{{.summary}}", window: 10m, state: "{{.status}}"}
  - name: other-alerts
    source_name: monitor
    event: alert
    otherwise: true
    template_name: alert
    channels: [ops-dingtalk]
    ref: "{{.host}}"
    dedupe: {key: "{{.host}}/{{.summary}}", window: 10m, state: "{{.status}}"}
    caps: [{key: "{{.host}}", limit: 5, per: 10m}]
  - name: low-stock
    source_name: shop
    event: stock.low
    conditions: [{field: stock, op: lt, value: 10}]
    template_name: low-stock
    channels: [stock-wecom]
    ref: "{{.sku}}"
    dedupe: {key: "{{.sku}}", window: 5m}
  - name: paid-orders
    source_name: shop
    event: order.paid
    template_name: order
    channels: [billing]
    ref: "{{.order_id}}"
  - name: broken-builds
    source_name: ci
    event: build.*
    conditions: [{field: result, op: eq, value: failed}]
    template_name: build
    channels: [ops-dingtalk]

silences:
  - name: cache-1-rebuild
    comment: being rebuilt
    source_name: monitor
    conditions: [{field: host, op: eq, value: cache-1}]
