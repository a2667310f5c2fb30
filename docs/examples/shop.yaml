# A shop notifies its merchants in China, Germany and the US, each in their language and time zone.
# Events carry only a merchant's number, and there is one rule for each kind of event.
#
#   tidings test docs/examples/shop.yaml
#
# To run it, start a server that has server.public_url, for the unsubscribe links,
# and set SMTP_HOST, TWILIO_SID and TWILIO_TOKEN:
#
#   tidings apply -f docs/examples/shop.yaml
#   tidings contacts import docs/examples/merchants.csv
#   tidings erase --contact merchant-4    # when a merchant closes their account
#
# The backend posts events to /api/v1/notify, or up to 10,000 at once to /api/v1/notify/batch.

sources:
  - name: shop
    rate_limit: 0 # accept every event; the rules decide which ones to send

# The tests use these contacts. The other merchants are imported from a spreadsheet.
contacts:
  - name: merchant-1
    display_name: 上海茶具店
    addresses: {email: shanghai@example.com, phone: "+8613800000001"}
    timezone: Asia/Shanghai
    locale: zh-CN
    tags: [merchants]
  - name: merchant-2
    display_name: Teeladen Berlin
    addresses: {email: berlin@example.com, phone: "+4915100000002"}
    timezone: Europe/Berlin
    locale: de
    tags: [merchants]
    attributes: {tier: gold}
  - name: merchant-3
    display_name: New York Tea Store
    addresses: {email: new-york@example.com, phone: "+12125550103"}
    timezone: America/New_York
    locale: en-US
    tags: [merchants]

templates:
  # Every mail includes this layout, and replaces its "body" block.
  - name: layout
    content: |
      Hello {{.Contact.display_name}},

      {{block "body" .}}{{end}}

      {{with .UnsubscribeURL}}[Unsubscribe]({{.}}){{end}}
    locales:
      de:
        content: |
          Guten Tag, {{.Contact.display_name}},

          {{block "body" .}}{{end}}

          {{with .UnsubscribeURL}}[Abbestellen]({{.}}){{end}}
      zh-CN:
        content: |
          {{.Contact.display_name}}，您好：

          {{block "body" .}}{{end}}

          {{with .UnsubscribeURL}}[退订]({{.}}){{end}}

  - name: low-stock
    title: "Low stock: {{.sku}}"
    content: '{{define "body"}}Only {{.stock}} of {{.sku}} left at {{date "time" .Time}}.{{end}}{{template "layout" .}}'
    locales:
      de:
        title: "Niedriger Bestand: {{.sku}}"
        content: '{{define "body"}}Um {{date "time" .Time}} Uhr waren nur noch {{.stock}} Stück {{.sku}} auf Lager.{{end}}{{template "layout" .}}'
      zh-CN:
        title: "库存不足：{{.sku}}"
        content: '{{define "body"}}截至 {{date "time" .Time}}，{{.sku}} 仅剩 {{.stock}} 件。{{end}}{{template "layout" .}}'

  - name: sold-out
    title: "Still sold out: {{.sku}}"
    content: '{{define "body"}}{{template "sold-out-text" .}}{{end}}{{template "layout" .}}'
    locales:
      de: {title: "Weiterhin ausverkauft: {{.sku}}"}
      zh-CN: {title: "仍然缺货：{{.sku}}"}

  # The body of the mail above, and the whole SMS.
  - name: sold-out-text
    content: '{{.sku}} has been sold out since {{date "long" .Time}}.'
    locales:
      de: {content: '{{.sku}} ist seit dem {{date "long" .Time}} ausverkauft.'}
      zh-CN: {content: '{{.sku}} 自{{date "long" .Time}}起缺货。'}

  - name: payout
    title: Payout {{.payout}}
    content: '{{define "body"}}We transferred {{number .amount 2}} {{.currency}}.{{end}}{{template "layout" .}}'
    attachments:
      - name: payout-{{.payout}}.csv
        content: |
          order,amount
          {{range .orders}}{{.id}},{{.amount}}
          {{end}}
    locales:
      de:
        title: Auszahlung {{.payout}}
        content: '{{define "body"}}Wir haben {{number .amount 2}} {{.currency}} überwiesen.{{end}}{{template "layout" .}}'
      zh-CN:
        title: 结算单 {{.payout}}
        content: '{{define "body"}}我们已转账 {{number .amount 2}} {{.currency}}。{{end}}{{template "layout" .}}'

  - name: maintenance
    title: Planned maintenance
    content: '{{define "body"}}The shop closes on {{date "long" .start}} at {{date "time" .start}}.{{end}}{{template "layout" .}}'
    locales:
      de:
        title: Geplante Wartung
        content: '{{define "body"}}Der Shop schließt am {{date "long" .start}} um {{date "time" .start}} Uhr.{{end}}{{template "layout" .}}'
      zh-CN:
        title: 维护通知
        content: '{{define "body"}}商城将于{{date "long" .start}} {{date "time" .start}} 暂停服务。{{end}}{{template "layout" .}}'

channels:
  - name: mail
    type: email
    config: {host: "${SMTP_HOST}", from: Tea Shop <shop@example.com>, reply_to: support@example.com}
    rate_limit: 600/1m # messages over this limit are queued on disk
  # A payout that cannot be mailed goes to the merchant's phone. A separate channel keeps broadcasts from doing so.
  - name: billing-mail
    type: email
    config: {host: "${SMTP_HOST}", from: Tea Shop <billing@example.com>}
    fallback: sms
  - name: sms
    type: twilio
    config: {account_sid: "${TWILIO_SID}", auth_token: "${TWILIO_TOKEN}", from: "+15005550006"}

rules:
  # If a bug emits 10,000 events at once, dedupe and the cap protect the inboxes.
  - name: low-stock
    source_name: shop
    event: stock.low
    conditions: [{field: stock, op: lt, value: 10}]
    contact: "merchant-{{.merchant}}"
    category: stock-alerts # merchants can unsubscribe from it
    template_name: low-stock
    channels: [mail]
    dedupe: {key: "{{.merchant}}/{{.sku}}", window: 30m}
    caps:
      # "day" is the merchant's calendar day. Duplicates do not count toward the cap.
      - {key: "{{.Contact.name}}", limit: '{{if eq .Contact.attributes.tier "gold"}}50{{else}}10{{end}}', per: day}

  # stock.restocked needs no rule of its own, only the fields of the key.
  - name: sold-out-reminder
    source_name: shop
    event: stock.out
    contact: "merchant-{{.merchant}}"
    category: stock-alerts
    template_name: sold-out
    channels:
      - mail
      - {name: sms, template_name: sold-out-text, quiet_hours: {from: "21:00", to: "08:00"}} # in the merchant's time zone
    delay: {key: "{{.merchant}}/{{.sku}}", duration: 24h, cancel_events: [stock.restocked]}

  # Without a category, the mail has no unsubscribe link, and no opt-out stops it.
  - name: payout
    source_name: shop
    event: payout.sent
    contact: "merchant-{{.merchant}}"
    template_name: payout
    channels: [billing-mail]
    ref: "{{.payout}}" # "tidings logs --ref P-1001" lists its log records

  - name: maintenance
    source_name: shop
    event: maintenance.planned
    category: announcements
    template_name: maintenance
    channels: [{name: mail, to: "tag:merchants"}]

# Times are in UTC. In January, Shanghai is 8 hours ahead, Berlin 1 hour ahead, and New York 5 hours behind.
tests:
  - name: each merchant gets their language and local time
    start: 2026-01-05T12:00:00Z
    steps:
      - source: shop
        body: &low-shanghai {event: stock.low, data: {merchant: 1, sku: cups, stock: 3}}
        expect: {to: shanghai@example.com, contains: [上海茶具店，您好, 截至 20:00，cups 仅剩 3 件, 退订]}
      - source: shop
        body: &low-berlin {event: stock.low, data: {merchant: 2, sku: cups, stock: 3}}
        expect: {to: berlin@example.com, contains: ["Guten Tag, Teeladen Berlin", Um 13:00 Uhr, Abbestellen]}
      - source: shop
        body: &low-new-york {event: stock.low, data: {merchant: 3, sku: cups, stock: 3}}
        expect: {to: new-york@example.com, contains: [Hello New York Tea Store, Only 3 of cups left at 7:00, /unsubscribe/]}

  - name: an event with sufficient stock is filtered, and one for an unknown merchant fails
    steps:
      - source: shop
        body: {event: stock.low, data: {merchant: 1, sku: cups, stock: 40}}
        expect: {status: filtered}
      - source: shop
        body: {event: stock.low, data: {merchant: 99, sku: cups, stock: 3}}
        expect: {status: failed, reason: unknown contact "merchant-99"}

  - name: 10,000 duplicates produce one message in 30 minutes
    steps:
      - {repeat: 10000, source: shop, body: *low-shanghai, expect: {count: 1}}
      - {after: 29m, source: shop, body: *low-shanghai, expect: {status: duplicate}}
      - {after: 1m, source: shop, body: *low-shanghai, expect: {count: 1}}

  - name: the daily cap is 10 and resets at the merchant's midnight
    start: 2026-01-05T10:00:00Z # 18:00 in Shanghai
    steps:
      - {repeat: 10, after: 30m, source: shop, body: *low-shanghai, expect: {count: 10}}
      - {after: 59m, source: shop, body: *low-shanghai, expect: {status: capped}}
      - {after: 1m, source: shop, body: *low-shanghai, expect: {count: 1}}

  - name: the gold tier has a higher cap
    start: 2026-01-05T06:00:00Z
    steps:
      - {repeat: 20, after: 30m, source: shop, body: *low-berlin, expect: {count: 20}}

  - name: a reminder is due after 24 hours, and only its SMS waits for the merchant's morning
    start: 2026-01-05T14:00:00Z # 22:00 in Shanghai, 15:00 in Berlin
    steps:
      - source: shop
        body: &out-shanghai {event: stock.out, data: {merchant: 1, sku: cups}}
        expect: {status: pending}
      - source: shop
        body: &out-berlin {event: stock.out, data: {merchant: 2, sku: cups}}
        expect: {status: pending}
      - {after: 23h, source: shop, body: *out-berlin, expect: {status: duplicate}}
      - after: 1h
        expect: {to: [shanghai@example.com, berlin@example.com, "+4915100000002"], contains: cups ist seit dem 5. Januar 2026 ausverkauft.}
      - {after: 9h59m, expect: {channels: []}}
      - {after: 1m, expect: {to: "+8613800000001", contains: cups 自2026年1月5日起缺货。}}

  - name: restocking cancels the reminder, even an SMS that waits for the morning
    start: 2026-01-05T14:00:00Z
    steps:
      - {source: shop, body: *out-shanghai}
      - after: 23h
        source: shop
        body: &restocked {event: stock.restocked, data: {merchant: 1, sku: cups}}
        expect: {status: ignored, channels: [mail, sms], reason: cancelled by event}
      - {after: 1h, source: shop, body: *out-shanghai, expect: {status: pending}}
      - {after: 24h, expect: {channels: [mail]}}
      - {after: 1h, source: shop, body: *restocked, expect: {status: ignored, channels: [sms]}}
      - {after: 24h, expect: {channels: []}}

  - name: a payout has the merchant's number format and an attachment
    steps:
      - source: shop
        body: &payout
          event: payout.sent
          data: {merchant: 2, payout: P-1001, amount: 1234.5, currency: EUR, orders: [{id: 71, amount: 1200}, {id: 72, amount: 34.5}]}
        expect: {to: berlin@example.com, contains: ["1.234,50 EUR", payout-P-1001.csv, "72,34.5"], not_contains: Abbestellen}

  - name: an opt-out stops waiting and later messages of its category only
    start: 2026-01-05T12:00:00Z
    steps:
      - {source: shop, body: *out-berlin, expect: {status: pending}}
      - opt_out: {category: stock-alerts, contact: merchant-2}
      - {after: 24h, expect: {status: silenced, channels: [mail, sms]}}
      - {source: shop, body: *low-berlin, expect: {status: silenced, reason: opted out}}
      - {source: shop, body: *payout, expect: {to: berlin@example.com}}
      - {source: shop, body: *low-new-york, expect: {to: new-york@example.com}}
      - opt_in: {category: stock-alerts, contact: merchant-2}
      - {source: shop, body: *low-berlin, expect: {to: berlin@example.com}}

  - name: an announcement reaches every subscribed merchant, with their local date
    steps:
      - source: shop
        body: &maintenance {event: maintenance.planned, data: {start: "2026-02-01T02:00:00Z"}}
        expect: {count: 3, contains: [2026年2月1日 10:00, 1. Februar 2026 um 03:00, "January 31, 2026 at 9:00"]}
      - opt_out: {category: announcements, address: new-york@example.com}
      - {source: shop, body: *maintenance, expect: {to: [shanghai@example.com, berlin@example.com]}}
