# The source "shop" publishes over NATS, and a service subscribes to the channel "billing". See docs/nats.md.
sources:
  - name: shop
    api_key: ${SHOP_KEY}

templates:
  - name: order
    format: text
    content: "Order {{.order_id}} paid: {{.amount}}"

channels:
  - name: billing
    type: nats
    config:
      password: ${BILLING_PASSWORD}

rules:
  - source_name: shop
    event: order.paid
    template_name: order
    channels: [billing]
