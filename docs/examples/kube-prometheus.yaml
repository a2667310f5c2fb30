# The routing of kube-prometheus' default Alertmanager configuration: alerts are grouped by namespace, a more severe alert
# mutes the less severe ones with its name, and the two alerts that are only signals notify nobody.
#
#   tidings test docs/examples/kube-prometheus.yaml

sources:
  - {name: prometheus, preset: alertmanager, split: alerts}

channels: # in production, use slack, email, ntfy or another type
  - {name: default, type: log}
  - {name: critical, type: log}

# Watchdog always fires. If Prometheus stops posting it, this heartbeat raises a critical alert.
heartbeats:
  - {name: PrometheusDown, source_name: prometheus, alert_name: Watchdog, period: 3m, grace: 2m, fields: {severity: critical}}

rules:
  # An alert inhibits others only if it is part of an incident, so InfoInhibitor needs a rule, although one without channels.
  - name: signals
    source_name: prometheus
    event: "*"
    conditions: [{field: labels.alertname, op: in, value: &signals [Watchdog, InfoInhibitor]}]
    channels: []
    incident: {}

  - name: critical
    source_name: prometheus
    event: "*"
    conditions:
      - &critical {field: labels.severity, op: eq, value: critical}
      - &not-signal {field: labels.alertname, op: not_in, value: *signals}
    template_name: "preset:incident"
    channels: [critical]
    incident: &grouping
      group_by: [labels.namespace]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 12h

  # An inhibition applies to all alerts of its rule, so warnings and informational alerts have a rule each.
  - name: warning
    source_name: prometheus
    event: "*"
    conditions: [&warning {field: labels.severity, op: eq, value: warning}, *not-signal]
    template_name: "preset:incident"
    channels: [default]
    incident:
      <<: *grouping
      inhibited_by:
        - &by-critical {conditions: [*critical], equal: [labels.namespace, labels.alertname]}

  - name: info
    source_name: prometheus
    event: "*"
    conditions: [{field: labels.severity, op: eq, value: info}, *not-signal]
    template_name: "preset:incident"
    channels: [default]
    incident:
      <<: *grouping
      inhibited_by:
        - *by-critical
        - {conditions: [*warning], equal: [labels.namespace, labels.alertname]}
        - {conditions: [{field: labels.alertname, op: eq, value: InfoInhibitor}], equal: [labels.namespace]}

  - name: default
    source_name: prometheus
    event: "*"
    otherwise: true
    template_name: "preset:incident"
    channels: [default]
    incident: *grouping

# A step posts the body of Alertmanager's webhook, which rules see in the same shape as the alerts that Prometheus posts.
tests:
  - name: the alerts of a namespace share a notification
    steps:
      - source: prometheus
        body:
          alerts:
            - {status: firing, labels: {alertname: KubePodCrashLooping, namespace: shop, severity: warning}}
            - {status: firing, labels: {alertname: KubeJobFailed, namespace: shop, severity: warning}}
            - {status: firing, labels: {alertname: Watchdog, severity: none}}
        expect: {channels: []}
      - {after: 30s, expect: {channels: [default], count: 1, contains: [KubePodCrashLooping, KubeJobFailed], not_contains: Watchdog}}

  - name: a critical alert mutes the warning with its name in its namespace
    steps:
      - source: prometheus
        body:
          alerts:
            - {status: firing, labels: {alertname: VolumeFillingUp, namespace: shop, severity: critical}}
            - {status: firing, labels: {alertname: VolumeFillingUp, namespace: shop, severity: warning}}
      - {after: 30s, expect: {channels: [critical], count: 1}}
      - source: prometheus
        body:
          alerts: [{status: firing, labels: {alertname: VolumeFillingUp, namespace: billing, severity: warning}}]
      - {after: 30s, expect: {channels: [default], count: 1, contains: billing}}

  - name: an informational alert waits until InfoInhibitor resolves
    steps:
      - source: prometheus
        body:
          alerts:
            - {status: firing, labels: &inhibitor {alertname: InfoInhibitor, namespace: shop, severity: none}}
            - {status: firing, labels: {alertname: CPUThrottlingHigh, namespace: shop, severity: info}}
      - {after: 1m, expect: {channels: []}}
      - source: prometheus
        body:
          alerts: [{status: resolved, labels: *inhibitor}]
        expect: {channels: []}
      - {after: 3m, ping: PrometheusDown} # as the Watchdog alert does
      - {after: 2m, expect: {channels: [default], contains: CPUThrottlingHigh}}

  - name: an alert without a severity goes to the default channel
    steps:
      - source: prometheus
        body:
          alerts: [{status: firing, labels: {alertname: Custom}}]
      - {after: 30s, expect: {channels: [default], contains: Custom}}
