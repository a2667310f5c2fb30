# Routes Alertmanager alerts to the on-call engineer. Critical alerts are sent immediately, and warnings are sent
# as a digest outside quiet hours. If a warning resolves while it is still scheduled, neither it nor its recovery is sent.
#
#   tidings test docs/examples/sre.yaml

sources:
  - name: alertmanager
    preset: alertmanager
    split: alerts # one event for each alert of a group

templates:
  - name: alert
    content: "[{{.status}}] {{.labels.alertname}} on {{.labels.instance}}"
  - name: warnings
    content: |
      **{{.Count}} to look at**
      {{range .Events}}
      - {{.labels.alertname}} on {{.labels.instance}}
      {{- end}}

channels:
  - {name: on-call, type: log} # in production, use dingtalk, slack, ntfy or another type

rules:
  # Critical alerts are sent immediately. With "state", a repeated status is a duplicate, but a changed status is sent.
  - name: critical
    source_name: alertmanager
    event: "*"
    conditions: [{field: labels.severity, op: eq, value: critical}]
    template_name: alert
    channels: [on-call]
    dedupe: {key: "{{.fingerprint}}", window: 30m, state: "{{.status}}"}

  # Other alerts are collected into a five-minute digest, which is delayed between 22:00 and 08:00.
  - name: the rest
    source_name: alertmanager
    event: "*"
    otherwise: true
    template_name: alert
    channels: [on-call]
    dedupe: {key: "{{.fingerprint}}", window: 12h, state: "{{.status}}"}
    digest: {window: 5m, template_name: warnings}
    quiet_hours: {from: "22:00", to: "08:00", timezone: Europe/Berlin}
    # A recovery skips the digest and quiet hours, and cancels its alert if that is still scheduled.
    bypass: [{field: status, op: eq, value: resolved}]

tests:
  - name: a critical alert is sent immediately at night, and is sent again only after a recovery
    start: &night 2026-03-02T23:00:00+01:00
    steps:
      - source: alertmanager
        body: &down
          alerts: [{status: firing, fingerprint: a1, labels: {alertname: Down, instance: db-1, severity: critical}}]
        expect: {channels: [on-call], contains: "[firing] Down on db-1"}
      - {after: 1m, source: alertmanager, body: *down, expect: {status: duplicate}}
      - after: 1m
        source: alertmanager
        body:
          alerts: [{status: resolved, fingerprint: a1, labels: {alertname: Down, instance: db-1, severity: critical}}]
        expect: {channels: [on-call], contains: "[resolved]"}
      - {after: 1m, source: alertmanager, body: *down, expect: {channels: [on-call]}}

  - name: daytime warnings are sent in one digest
    start: 2026-03-02T14:00:00+01:00
    steps:
      - source: alertmanager
        body: &warnings
          alerts:
            - {status: firing, fingerprint: b2, labels: {alertname: DiskFilling, instance: db-2, severity: warning}}
            - {status: firing, fingerprint: c3, labels: {alertname: SlowQueries, instance: db-3, severity: warning}}
        expect: {status: pending, count: 2}
      - after: 5m
        expect: {count: 1, contains: [2 to look at, DiskFilling on db-2, SlowQueries on db-3]}

  - name: warnings are delayed by quiet hours and do not block critical alerts
    start: *night
    steps:
      - {source: alertmanager, body: *warnings, expect: {status: pending}}
      - {after: 1h, source: alertmanager, body: *down, expect: {channels: [on-call]}}
      - {after: 7h59m, expect: {channels: []}}
      - {after: 1m, expect: {channels: [on-call], contains: 2 to look at}}

  - name: a warning that resolves during quiet hours wakes nobody
    start: *night
    steps:
      - {source: alertmanager, body: *warnings}
      - after: 1h
        source: alertmanager
        body: &recovery
          alerts: [{status: resolved, fingerprint: b2, labels: {alertname: DiskFilling, instance: db-2, severity: warning}}]
        expect: {channels: []}
      - {after: 8h, expect: {contains: SlowQueries, not_contains: DiskFilling}}

  - name: the recovery of a warning that was sent is sent immediately
    start: 2026-03-02T14:00:00+01:00
    steps:
      - {source: alertmanager, body: *warnings}
      - {after: 12h, source: alertmanager, body: *recovery, expect: {channels: [on-call], contains: "[resolved] DiskFilling"}}
