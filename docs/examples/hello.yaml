# A minimal catalog. A source receives an event, a rule matches it, a template renders the message,
# and a channel delivers it. This channel writes to the server's output, so it needs no provider account.
#
#   tidings serve --catalog docs/examples/hello.yaml
#   curl -H 'Authorization: Bearer hello-key' -d '{"text":"Hello, world"}' http://127.0.0.1:8080/api/v1/notify
#   tidings send text="Hello again"
#   tidings logs

sources:
  - name: hello
    api_key: hello-key # in production, use ${HELLO_KEY}, or omit api_key to generate a key

templates:
  - name: hello
    content: "{{or .text .Body}}" # the field "text", or the whole body if that field is missing

channels:
  - name: terminal
    type: log

  # For push notifications, add a channel here and to the rule. docs/channels.md lists every type.
  # - name: phone
  #   type: ntfy
  #   config: {topic: "${NTFY_TOPIC}"}

rules:
  - name: everything
    source_name: hello
    event: "*"
    template_name: hello
    channels: [terminal]

# tidings test docs/examples/hello.yaml
tests:
  - name: a greeting reaches the terminal
    steps:
      - source: hello
        body: {text: "Hello, world"}
        expect: {channels: [terminal], contains: "Hello, world"}
