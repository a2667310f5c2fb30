openapi: 3.0.3
info:
  title: Tidings
  version: "1"
  description: >-
    A notification gateway. Events are posted with a source's key. All other operations require an API key whose role allows them (403 otherwise);
    a key with a team gets 404 for what belongs to other teams. A write to a catalog object with a stale If-Match header gets 412.
    Credentials are masked as ******** when read, and writing the mask back keeps them.
  license: {name: Apache-2.0}
security: [{adminKey: []}]
paths:
  /api/v1/notify:
    post:
      operationId: notify
      tags: [events]
      summary: "Send an event"
      description: "Without a body, the query's other parameters are the event's fields, and the method may be GET. HEAD, or GET with only the key, stores nothing. Errors: 400 parse failed, 401, 413, 422 template render failed, 429, 503. After 400 and 422 the event is stored, and the response contains its id."
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      requestBody: {content: {"*/*": {}}}
      parameters:
        - {name: event, in: query, description: "Overrides the event name", schema: {type: string}}
        - {name: Idempotency-Key, in: header, description: "A request that repeats the key within 24 hours of a delivery is a duplicate", schema: {type: string}}
        - {name: Prefer, in: header, description: "respond-async returns 202 as soon as the event is stored", schema: {type: string}}
      responses:
        "200": {description: "Stored, with the ingest result", content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}}
        "202": {description: "Stored; the ingest result is not yet available", content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/notify/batch:
    post:
      operationId: notifyBatch
      tags: [events]
      summary: "Send up to 10,000 events"
      description: "Each item is handled as if it were posted alone to /api/v1/notify, and may have an idempotency_key. Errors of the whole request: 400 (an empty body or a malformed array), 401, 413, 429, 503."
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, maxItems: 10000, items: {}}}
          application/x-ndjson: {}
      parameters:
        - {name: event, in: query, description: "Overrides the event name of every item", schema: {type: string}}
        - {name: Idempotency-Key, in: header, description: "An item without an idempotency_key is a duplicate if a request with this key had the same item within 24 hours of its delivery", schema: {type: string}}
        - {name: Prefer, in: header, description: "respond-async responds as soon as the items are stored, with status 202 for each", schema: {type: string}}
      responses:
        "200": {description: "One result for each item, in order. Any of them may be an error", content: {application/json: {schema: {type: object, required: [results], properties: {results: {type: array, items: {$ref: "#/components/schemas/BatchResult"}}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sources:
    get:
      operationId: listSources
      tags: [sources]
      summary: "List sources, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Source"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSource
      tags: [sources]
      summary: "Create a source"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
      responses:
        "201": {description: "The source", content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sources/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getSource
      tags: [sources]
      summary: "Read a source"
      responses:
        "200": {description: "The source", content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateSource
      tags: [sources]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
      responses:
        "200": {description: "The source", content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSource
      tags: [sources]
      summary: "Delete a source"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sources/{id}/rotate-key:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: rotateKey
      tags: [sources]
      summary: "Replace a source's API key"
      responses:
        "200": {description: "The source, with its new key", content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sources/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: sendEvent
      tags: [sources]
      summary: "Send an event on behalf of a source"
      requestBody: {required: true, content: {application/json: {schema: {type: object, properties: {event: {type: string}, body: {$ref: "#/components/schemas/Body"}}}}}}
      responses:
        "200": {description: "Stored", content: {application/json: {schema: {$ref: "#/components/schemas/NewEvent"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/templates:
    get:
      operationId: listTemplates
      tags: [templates]
      summary: "List templates, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Template"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createTemplate
      tags: [templates]
      summary: "Create a template"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}
      responses:
        "201": {description: "The template", content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/templates/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getTemplate
      tags: [templates]
      summary: "Read a template"
      responses:
        "200": {description: "The template", content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateTemplate
      tags: [templates]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}
      responses:
        "200": {description: "The template", content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTemplate
      tags: [templates]
      summary: "Delete a template"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/channels:
    get:
      operationId: listChannels
      tags: [channels]
      summary: "List channels, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Channel"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createChannel
      tags: [channels]
      summary: "Create a channel"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
      responses:
        "201": {description: "The channel", content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/channels/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getChannel
      tags: [channels]
      summary: "Read a channel"
      responses:
        "200": {description: "The channel", content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateChannel
      tags: [channels]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
      responses:
        "200": {description: "The channel", content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteChannel
      tags: [channels]
      summary: "Delete a channel"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/channels/{id}/test:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: testChannel
      tags: [channels]
      summary: "Send a test message, within the channel's rate limit"
      requestBody: {content: {application/json: {schema: {type: object, properties: {content: {type: string}, to: {type: string}, params: {$ref: "#/components/schemas/Texts"}}}}}}
      responses:
        "200": {description: "The provider's response", content: {application/json: {schema: {$ref: "#/components/schemas/TestResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules:
    get:
      operationId: listRules
      tags: [rules]
      summary: "List rules, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Rule"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createRule
      tags: [rules]
      summary: "Create a rule"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
      responses:
        "201": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getRule
      tags: [rules]
      summary: "Read a rule"
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateRule
      tags: [rules]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteRule
      tags: [rules]
      summary: "Delete a rule"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules/{id}/enable:
    parameters: [{$ref: "#/components/parameters/id"}]
    patch:
      operationId: enableRule
      tags: [rules]
      summary: "Enable a rule"
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules/{id}/disable:
    parameters: [{$ref: "#/components/parameters/id"}]
    patch:
      operationId: disableRule
      tags: [rules]
      summary: "Disable a rule"
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules/{id}/channels/{channel_id}/enable:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/channel_id"}]
    patch:
      operationId: enableRuleChannel
      tags: [rules]
      summary: "Enable one of a rule's channels"
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rules/{id}/channels/{channel_id}/disable:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/channel_id"}]
    patch:
      operationId: disableRuleChannel
      tags: [rules]
      summary: "Disable one of a rule's channels"
      responses:
        "200": {description: "The rule", content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/silences:
    get:
      operationId: listSilences
      tags: [silences]
      summary: "List silences, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Silence"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSilence
      tags: [silences]
      summary: "Create a silence"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
      responses:
        "201": {description: "The silence", content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/silences/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getSilence
      tags: [silences]
      summary: "Read a silence"
      responses:
        "200": {description: "The silence", content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateSilence
      tags: [silences]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
      responses:
        "200": {description: "The silence", content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSilence
      tags: [silences]
      summary: "Delete a silence"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/silences/by-name/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      operationId: putSilence
      tags: [silences]
      summary: "Create or replace the silence with this name"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
      responses:
        "200": {description: "The silence", content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: endSilence
      tags: [silences]
      summary: "Delete the silence with this name, if it exists"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/silences/preview:
    post:
      operationId: previewSilence
      tags: [silences]
      summary: "Count the recent events that a draft silence would have matched"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
      responses:
        "200": {description: "The count", content: {application/json: {schema: {$ref: "#/components/schemas/SilenceReach"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules:
    get:
      operationId: listSchedules
      tags: [on-call]
      summary: "List schedules, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSchedule
      tags: [on-call]
      summary: "Create a schedule"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
      responses:
        "201": {description: "The schedule", content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getSchedule
      tags: [on-call]
      summary: "Read a schedule"
      responses:
        "200": {description: "The schedule", content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateSchedule
      tags: [on-call]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
      responses:
        "200": {description: "The schedule", content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSchedule
      tags: [on-call]
      summary: "Delete a schedule"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/escalation-policies:
    get:
      operationId: listEscalationPolicies
      tags: [on-call]
      summary: "List escalation policies, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/EscalationPolicy"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createEscalationPolicy
      tags: [on-call]
      summary: "Create an escalation policy"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EscalationPolicy"}}}}
      responses:
        "201": {description: "The escalation policy", content: {application/json: {schema: {$ref: "#/components/schemas/EscalationPolicy"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/escalation-policies/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getEscalationPolicy
      tags: [on-call]
      summary: "Read an escalation policy"
      responses:
        "200": {description: "The escalation policy", content: {application/json: {schema: {$ref: "#/components/schemas/EscalationPolicy"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateEscalationPolicy
      tags: [on-call]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EscalationPolicy"}}}}
      responses:
        "200": {description: "The escalation policy", content: {application/json: {schema: {$ref: "#/components/schemas/EscalationPolicy"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteEscalationPolicy
      tags: [on-call]
      summary: "Delete an escalation policy"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/heartbeats:
    get:
      operationId: listHeartbeats
      tags: [on-call]
      summary: "List heartbeats, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Heartbeat"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createHeartbeat
      tags: [on-call]
      summary: "Create a heartbeat"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}}
      responses:
        "201": {description: "The heartbeat", content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/heartbeats/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getHeartbeat
      tags: [on-call]
      summary: "Read a heartbeat"
      responses:
        "200": {description: "The heartbeat", content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateHeartbeat
      tags: [on-call]
      summary: "Update the given fields; null resets a field to its default"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}}
      responses:
        "200": {description: "The heartbeat", content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteHeartbeat
      tags: [on-call]
      summary: "Delete a heartbeat"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/contacts:
    get:
      operationId: listContacts
      tags: [contacts]
      summary: "List contacts, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - {name: tag, in: query, description: "Only the members of this tag", schema: {type: string}}
        - {name: q, in: query, description: "A case-insensitive substring of the name, the display name or an address", schema: {type: string}}
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Contact"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createContact
      tags: [contacts]
      summary: "Create a contact"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
      responses:
        "201": {description: "The contact", content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/contacts/import:
    post:
      operationId: importContacts
      tags: [contacts]
      summary: "Create or update the contacts of a CSV or NDJSON file; if a row is invalid, nothing changes"
      parameters:
        - $ref: "#/components/parameters/dry_run"
        - {name: progress, in: query, description: "Respond with NDJSON: lines with progress, then one with result or error", schema: {type: boolean}}
      requestBody: {required: true, content: {text/csv: {}, application/x-ndjson: {}}}
      responses:
        "200": {description: "The counts", content: {application/json: {schema: {$ref: "#/components/schemas/ContactImport"}}, application/x-ndjson: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/contacts/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getContact
      tags: [contacts]
      summary: "Read a contact"
      responses:
        "200": {description: "The contact", content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateContact
      tags: [contacts]
      summary: "Update the given fields; addresses and attributes are merged by key, and null removes a key or a field"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
      responses:
        "200": {description: "The contact", content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteContact
      tags: [contacts]
      summary: "Delete a contact, and keep its records"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/contacts/by-name/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getContactByName
      tags: [contacts]
      summary: "Read the contact with this name"
      responses:
        "200": {description: "The contact", content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putContact
      tags: [contacts]
      summary: "Create or replace the contact with this name"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
      responses:
        "200": {description: "The contact", content: {application/json: {schema: {$ref: "#/components/schemas/Contact"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteContactByName
      tags: [contacts]
      summary: "Delete the contact with this name"
      parameters:
        - {name: erase, in: query, description: "Also erase its records and events, and cancel its waiting deliveries", schema: {type: boolean}}
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/erasures:
    post:
      operationId: erasePerson
      tags: [contacts]
      summary: "Erase a contact, an address or a ref, with its records and events"
      parameters:
        - $ref: "#/components/parameters/dry_run"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ErasureRequest"}}}}
      responses:
        "200": {description: "What was erased", content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules/on-call:
    get:
      operationId: listOnCall
      tags: [on-call]
      summary: "List who is on call in every schedule, in order of name"
      parameters:
        - {name: at, in: query, description: "A time, in the schedule's zone unless it has an offset. Default: now", schema: {type: string}}
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/OnCall"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules/{id}/on-call:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getOnCall
      tags: [on-call]
      summary: "Read who is on call, until when, and who is next"
      parameters:
        - {name: at, in: query, description: "A time, in the schedule's zone unless it has an offset. Default: now", schema: {type: string}}
      responses:
        "200": {description: "Who is on call", content: {application/json: {schema: {$ref: "#/components/schemas/OnCall"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules/{id}/calendar.ics:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getCalendar
      tags: [on-call]
      summary: "Export the shifts of the last month and the next year"
      parameters:
        - {name: contact, in: query, description: "Only the shifts of this contact", schema: {type: string}}
        - {name: key, in: query, description: "The API key, for calendar programs that cannot set a header", schema: {type: string}}
      responses:
        "200": {description: "An iCalendar file", content: {text/calendar: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/schedules/{id}/overrides:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: addOverride
      tags: [on-call]
      summary: "Add an ad hoc override"
      description: "from defaults to now. until may be a duration, and defaults to the end of the shift."
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Override"}}}}
      responses:
        "201": {description: "The override, with its times resolved", content: {application/json: {schema: {$ref: "#/components/schemas/Override"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/heartbeats/status:
    get:
      operationId: listHeartbeatStatuses
      tags: [on-call]
      summary: "List the status of every heartbeat, in order of name"
      parameters:
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/HeartbeatStatus"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/heartbeats/{id}/status:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getHeartbeatStatus
      tags: [on-call]
      summary: "Read the status of a heartbeat"
      responses:
        "200": {description: "The status", content: {application/json: {schema: {$ref: "#/components/schemas/HeartbeatStatus"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/ping/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getPing
      tags: [on-call]
      summary: "Report a successful run; HEAD works too"
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      responses:
        "200": {description: "The ping is on disk", content: {application/json: {schema: {type: object, properties: {accepted: {type: boolean}}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: postPing
      tags: [on-call]
      summary: "Report a successful run"
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      requestBody: {description: "The job's output. The event of a failure has its last 1,000 bytes", content: {"*/*": {}}}
      responses:
        "200": {description: "The ping is on disk", content: {application/json: {schema: {type: object, properties: {accepted: {type: boolean}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/ping/{name}/{signal}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}, {name: signal, in: path, required: true, description: "start, fail, or an exit code, of which 0 is a success", schema: {type: string}}]
    get:
      operationId: getPingSignal
      tags: [on-call]
      summary: "Report the start or the result of a run; HEAD works too"
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      responses:
        "200": {description: "The ping is on disk", content: {application/json: {schema: {type: object, properties: {accepted: {type: boolean}}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: postPingSignal
      tags: [on-call]
      summary: "Report the start or the result of a run"
      security: [{sourceKey: []}, {sourceKeyAsPassword: []}, {sourceKeyInQuery: []}]
      requestBody: {description: "The job's output. The event of a failure has its last 1,000 bytes", content: {"*/*": {}}}
      responses:
        "200": {description: "The ping is on disk", content: {application/json: {schema: {type: object, properties: {accepted: {type: boolean}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/catalog/apply:
    post:
      operationId: applyCatalog
      tags: [catalog]
      summary: "Apply a catalog document atomically"
      parameters:
        - $ref: "#/components/parameters/dry_run"
        - {name: prune, in: query, description: "Also delete the objects that are not in the document, except silences and contacts", schema: {type: boolean}}
        - {name: prune_contacts, in: query, description: "Also delete the contacts that are not in the document", schema: {type: boolean}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Catalog"}}}}
      responses:
        "200": {description: "The changes made, or those that a dry run would make", content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/catalog/export:
    get:
      operationId: exportCatalog
      tags: [catalog]
      summary: "Export the catalog with credentials masked"
      parameters:
        - {name: contacts, in: query, description: "Include the contacts", schema: {type: boolean}}
      responses:
        "200": {description: "The catalog", content: {application/json: {schema: {$ref: "#/components/schemas/Catalog"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/channel-types:
    get:
      operationId: listChannelTypes
      tags: [catalog]
      summary: "List the channel types"
      responses:
        "200": {description: "All items, as one page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/ChannelType"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/presets:
    get:
      operationId: listPresets
      tags: [catalog]
      summary: "List the presets and their templates"
      responses:
        "200": {description: "All items, as one page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Preset"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/preview:
    post:
      operationId: preview
      tags: [catalog]
      summary: "Dry-run an event through the rules and templates"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PreviewRequest"}}}}
      responses:
        "200": {description: "The dry-run result", content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents:
    get:
      operationId: listIncidents
      tags: [incidents]
      summary: "List incidents, newest first"
      parameters:
        - {name: status, in: query, description: "firing, acknowledged or resolved, comma-separated", schema: {type: string}}
        - $ref: "#/components/parameters/rule"
        - {name: q, in: query, description: "An incident's ID, or text in its title or in one of its alerts", schema: {type: string}}
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Incident"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/stream:
    get:
      operationId: streamIncidents
      tags: [incidents]
      summary: "Follow the changes of incidents as server-sent events"
      responses:
        "200": {description: "An event of type incident is a new state (schema Incident). The types missed and behind are those of the message log's stream.", content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/{id}:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    get:
      operationId: getIncident
      tags: [incidents]
      summary: "Read an incident with its alerts and timeline"
      responses:
        "200": {description: "The incident", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Incident"}, {required: [alerts, timeline]}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/{id}/acknowledge:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: acknowledgeIncident
      tags: [incidents]
      summary: "Acknowledge an incident, which stops its reminders and escalation"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/IncidentCommand"}}}}
      responses:
        "200": {description: "The new state; a resolved incident is unchanged", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        "202": {description: "The earlier state: the action is stored, but not applied yet", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/{id}/unacknowledge:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: unacknowledgeIncident
      tags: [incidents]
      summary: "Withdraw the acknowledgement, which restarts the escalation"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/IncidentCommand"}}}}
      responses:
        "200": {description: "The new state; a resolved incident is unchanged", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        "202": {description: "The earlier state: the action is stored, but not applied yet", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/{id}/resolve:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: resolveIncident
      tags: [incidents]
      summary: "Resolve an incident and its alerts"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/IncidentCommand"}}}}
      responses:
        "200": {description: "The new state; a resolved incident is unchanged", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        "202": {description: "The earlier state: the action is stored, but not applied yet", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/incidents/{id}/silence:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: silenceIncident
      tags: [incidents]
      summary: "Mute an incident for one hour"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/IncidentCommand"}}}}
      responses:
        "200": {description: "The new state; a resolved incident is unchanged", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        "202": {description: "The earlier state: the action is stored, but not applied yet", content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/opt-outs:
    get:
      operationId: listOptOuts
      tags: [opt-outs]
      summary: "List opt-outs, newest first"
      parameters:
        - $ref: "#/components/parameters/category"
        - $ref: "#/components/parameters/opt_out_contact"
        - $ref: "#/components/parameters/address"
        - $ref: "#/components/parameters/address_kind"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/OptOut"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createOptOut
      tags: [opt-outs]
      summary: "Opt a contact or an address out of a category"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}}
      responses:
        "200": {description: "The opt-out, which already existed", content: {application/json: {schema: {$ref: "#/components/schemas/OptOut"}}}}
        "201": {description: "The opt-out", content: {application/json: {schema: {$ref: "#/components/schemas/OptOut"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteOptOut
      tags: [opt-outs]
      summary: "Subscribe a contact or an address again. The parameters may also be sent as a JSON body"
      parameters:
        - $ref: "#/components/parameters/category"
        - $ref: "#/components/parameters/opt_out_contact"
        - $ref: "#/components/parameters/address"
        - $ref: "#/components/parameters/address_kind"
      responses:
        "204": {description: "The recipient is subscribed"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/opt-outs/{id}:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    delete:
      operationId: deleteOptOutByID
      tags: [opt-outs]
      summary: "Delete an opt-out"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs:
    get:
      operationId: listRows
      tags: [log]
      summary: "List log records, newest first"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/Row"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/stream:
    get:
      operationId: followRows
      tags: [log]
      summary: "Stream log record states as server-sent events"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
      responses:
        "200": {description: "An event of the default type is a log record (schema Row), with its payload if that is still cached. A missed event gives, in its field missed, the number of records dropped for a slow reader. A behind event reports that an unknown number of states is missing: the database has not yet stored all earlier ones, or the server lost some.", content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/resend:
    post:
      operationId: resendRows
      tags: [log]
      summary: "Resend by filter, oldest first; status defaults to failed,expired"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/dry_run"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Resend"}}}}
      responses:
        "200": {description: "The record counts", content: {application/json: {schema: {$ref: "#/components/schemas/BulkResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/ignore:
    post:
      operationId: ignoreRows
      tags: [log]
      summary: "Ignore by filter; status defaults to pending,retrying,failed"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/dry_run"
      responses:
        "200": {description: "The record counts", content: {application/json: {schema: {$ref: "#/components/schemas/BulkResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/delete:
    post:
      operationId: deleteRows
      tags: [log]
      summary: "Delete by filter"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/dry_run"
      responses:
        "200": {description: "The record counts", content: {application/json: {schema: {$ref: "#/components/schemas/BulkResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/{id}:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    get:
      operationId: getRow
      tags: [log]
      summary: "Read an untruncated log record with its attempts"
      responses:
        "200": {description: "The log record", content: {application/json: {schema: {$ref: "#/components/schemas/Row"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteRow
      tags: [log]
      summary: "Delete a log record, and cancel its delivery if it is pending or retrying"
      responses:
        "204": {description: "Deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/{id}/resend:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: resendRow
      tags: [log]
      summary: "Resend a log record, optionally to another channel as a new record"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Resend"}}}}
      responses:
        "200": {description: "The pending log record", content: {application/json: {schema: {$ref: "#/components/schemas/Row"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message-logs/{id}/ignore:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: ignoreRow
      tags: [log]
      summary: "Ignore a pending, retrying or failed log record"
      responses:
        "200": {description: "The log record", content: {application/json: {schema: {$ref: "#/components/schemas/Row"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/events:
    get:
      operationId: listEvents
      tags: [log]
      summary: "List the parent events that have a matching log record, newest first"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/page_size"
        - {name: before, in: query, description: "The next_before of the previous page", schema: {type: string}}
      responses:
        "200": {description: "A page", content: {application/json: {schema: {$ref: "#/components/schemas/EventPage"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/events/replay:
    post:
      operationId: replayEvents
      tags: [log]
      summary: "Replay the events that have a matching log record, oldest first and at most 10,000"
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/channel"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/contact"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/event_id"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/hide_filtered"
        - $ref: "#/components/parameters/dry_run"
      responses:
        "200": {description: "The event counts", content: {application/json: {schema: {$ref: "#/components/schemas/BulkResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/events/{id}:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    get:
      operationId: getEvent
      tags: [log]
      summary: "Read an event with its log records"
      responses:
        "200": {description: "The event", content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/events/{id}/replay:
    parameters: [{$ref: "#/components/parameters/opaque_id"}]
    post:
      operationId: replayEvent
      tags: [log]
      summary: "Replay an event through the current rules, as a new event"
      responses:
        "200": {description: "Stored", content: {application/json: {schema: {$ref: "#/components/schemas/NewEvent"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/stats:
    get:
      operationId: getStats
      tags: [server]
      summary: "Read rates, backlogs and the health of channels"
      responses:
        "200": {description: "At most a second old", content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/api-keys:
    get:
      operationId: listAPIKeys
      tags: [access]
      summary: "List the named API keys, oldest first"
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/APIKey"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createAPIKey
      tags: [access]
      summary: "Create an API key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/APIKey"}}}}
      responses:
        "201": {description: "The key. Only this response contains its value", content: {application/json: {schema: {$ref: "#/components/schemas/APIKey"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/api-keys/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getAPIKey
      tags: [access]
      summary: "Read an API key, without its value"
      responses:
        "200": {description: "The key", content: {application/json: {schema: {$ref: "#/components/schemas/APIKey"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: revokeAPIKey
      tags: [access]
      summary: "Revoke an API key, and end its open streams"
      responses:
        "204": {description: "Revoked"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit-logs:
    get:
      operationId: listAuditEntries
      tags: [access]
      summary: "List the audit log, newest first"
      parameters:
        - {name: actor, in: query, description: "The name of an API key", schema: {type: string}}
        - {name: action, in: query, description: "An action, such as update", schema: {type: string}}
        - {name: kind, in: query, description: "A kind, such as rules", schema: {type: string}}
        - $ref: "#/components/parameters/name"
        - {name: team, in: query, description: "A team", schema: {type: string}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/page_size"
      responses:
        "200": {description: "A page", content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {data: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}}]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit-logs/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getAuditEntry
      tags: [access]
      summary: "Read an audit entry"
      responses:
        "200": {description: "The entry", content: {application/json: {schema: {$ref: "#/components/schemas/AuditEntry"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit-logs/{id}/revert:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: revertAuditEntry
      tags: [access]
      summary: "Restore an object to its state before this entry, credentials included"
      responses:
        "200": {description: "The restored object", content: {application/json: {schema: {type: object}}}}
        "204": {description: "The entry created the object, so it was deleted"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/catalog/shared:
    get:
      operationId: listSharedNames
      tags: [catalog]
      summary: "List the names of the objects without a team, which every team may refer to"
      responses:
        "200": {description: "The names by kind", content: {application/json: {schema: {type: object, additionalProperties: {type: array, items: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backup:
    get:
      operationId: getBackup
      tags: [server]
      summary: "Download a consistent copy of the data directory, without its key files"
      responses:
        "200": {description: "A gzip-compressed tar archive", content: {application/gzip: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/whoami:
    get:
      operationId: whoami
      tags: [server]
      summary: "Read the role of the API key"
      responses:
        "200": {description: "The role", content: {application/json: {schema: {$ref: "#/components/schemas/Identity"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [server]
      summary: "Read this document"
      security: []
      responses:
        "200": {description: "This document", content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [server]
      summary: "Read metrics for Prometheus"
      responses:
        "200": {description: "The Prometheus text format", content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: healthz
      tags: [server]
      summary: "Liveness check"
      security: []
      responses:
        "200": {description: "The process is running", content: {application/json: {schema: {$ref: "#/components/schemas/Texts"}}}}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: readyz
      tags: [server]
      summary: "Readiness check"
      security: []
      responses:
        "200": {description: "The process is ready", content: {application/json: {schema: {$ref: "#/components/schemas/Texts"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    adminKey: {type: http, scheme: bearer, description: "A key from /api-keys, server.admin_key or server.viewer_key"}
    sourceKey: {type: http, scheme: bearer}
    sourceKeyAsPassword: {type: http, scheme: basic}
    sourceKeyInQuery: {type: apiKey, in: query, name: key}
  responses:
    Error: {description: "An error response", content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
    channel_id: {name: channel_id, in: path, required: true, schema: {type: integer}}
    opaque_id: {name: id, in: path, required: true, schema: {type: string}}
    page: {name: page, in: query, schema: {type: integer, minimum: 1, default: 1}}
    page_size: {name: page_size, in: query, description: "Capped at 500", schema: {type: integer, minimum: 1, default: 20}}
    dry_run: {name: dry_run, in: query, description: "Report the result without changing anything", schema: {type: boolean}}
    name: {name: name, in: query, description: "The exact name", schema: {type: string}}
    source: {name: source, in: query, description: "A source's name", schema: {type: string}}
    event: {name: event, in: query, description: "An event's exact name", schema: {type: string}}
    status: {name: status, in: query, description: "Statuses, comma-separated", schema: {type: string}}
    channel: {name: channel, in: query, description: "A channel's name", schema: {type: string}}
    rule: {name: rule, in: query, description: "A rule's name", schema: {type: string}}
    ref: {name: ref, in: query, description: "A business id", schema: {type: string}}
    contact: {name: contact, in: query, description: "The name of a contact that the record is addressed to, mentions or is about", schema: {type: string}}
    to: {name: to, in: query, description: "The exact address of a recipient", schema: {type: string}}
    category: {name: category, in: query, description: "A rule's category", schema: {type: string}}
    opt_out_contact: {name: contact, in: query, description: "A contact's name", schema: {type: string}}
    address: {name: address, in: query, description: "An address, in any spelling", schema: {type: string}}
    address_kind: {name: address_kind, in: query, description: "A key of a contact's addresses. Default: email or phone, by the form of the address", schema: {type: string}}
    event_id: {name: event_id, in: query, description: "An event id; also matches its split parts", schema: {type: string}}
    since: {name: since, in: query, description: "A time in RFC 3339, or a duration before now", schema: {type: string}}
    until: {name: until, in: query, description: "A time in RFC 3339, or a duration before now", schema: {type: string}}
    where: {name: where, in: query, description: "A condition on the event's fields, such as labels.instance=db-2. All must be true", schema: {type: array, items: {type: string}}}
    hide_filtered: {name: hide_filtered, in: query, description: "Exclude the filtered records of rules whose conditions failed, if another rule took the event", schema: {type: boolean}}
    q: {name: q, in: query, description: "A case-insensitive substring of payload, content, ref or recipient", schema: {type: string}}
  schemas:
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {type: string, description: "A stable, machine-readable error code"}
        message: {type: string}
        field: {type: string, description: "The path of the invalid field or parameter"}
        line: {type: integer, description: "The first invalid line of an imported file"}
        id: {type: string, description: "The event id, if the event was stored despite the error"}
        retry_after: {type: integer}
    Verdict:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
        accepted: {type: boolean}
        matched: {type: boolean}
        channels: {type: array, items: {type: string}}
        errors: {type: array, items: {type: string}}
        filtered: {type: boolean}
        reason: {type: string}
        duplicate_of: {type: string}
        sent: {type: integer}
    BatchResult:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: integer, description: "The HTTP status that the item would get if it were posted alone"}
        id: {type: string, description: "Present if the item was stored"}
        error: {type: string}
        message: {type: string}
        accepted: {type: boolean}
        matched: {type: boolean}
        channels: {type: array, items: {type: string}}
        errors: {type: array, items: {type: string}}
        filtered: {type: boolean}
        reason: {type: string}
        duplicate_of: {type: string}
        sent: {type: integer}
    Page:
      type: object
      additionalProperties: false
      required: [data, total, page, page_size]
      properties:
        data: {type: array, items: {}}
        total: {type: integer, description: "The number of items on all pages"}
        total_is_lower_bound: {type: boolean, description: "Present and true if a search of the message log with q, to or where stopped counting. The next page then has at least one record"}
        page: {type: integer}
        page_size: {type: integer}
    Duration: {type: string, example: 30m}
    Role: {type: string, enum: [viewer, responder, editor, admin]}
    Team: {type: string, maxLength: 190, description: "The team that owns the object"}
    ETag: {type: string, readOnly: true, description: "The object's version, as in the ETag header. A write that sends another one as If-Match gets 412"}
    Texts: {type: object, additionalProperties: {type: string}}
    Body: {description: "A string is the body itself; any other JSON value is used verbatim"}
    Format: {type: string, enum: [markdown, text, json, html, native]}
    Status: {type: string, enum: [pending, retrying, success, failed, expired, ignored, merged, unmatched, filtered, duplicate, capped, silenced, invalid, rejected]}
    Source:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        api_key: {type: string, description: "Generated unless given; shown once"}
        status: {type: integer, enum: [0, 1], default: 1}
        parse_mode: {type: string, enum: [json, regex, text], default: json}
        parse_pattern: {type: string}
        rate_limit: {type: integer, description: "Requests per second; 0 for no limit"}
        default_event: {type: string, default: default}
        event_path: {type: string}
        event_header: {type: string}
        split: {type: string}
        preset: {type: string}
        secret: {type: string, description: "The sender's signing secret"}
        stream: {type: object, properties: {name: {type: string}, subject: {type: string}}}
    Template:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        content: {type: string, description: 'Here and in the other fields, {{template "name" .}} includes the content of another template'}
        title: {type: string}
        link: {type: string}
        params: {$ref: "#/components/schemas/Texts"}
        format: {$ref: "#/components/schemas/Format"}
        locales:
          type: object
          description: "Translations by locale, such as de or zh-CN. A field that a translation omits defaults to the template's own"
          additionalProperties:
            type: object
            additionalProperties: false
            properties:
              title: {type: string}
              content: {type: string}
              link: {type: string}
              params: {$ref: "#/components/schemas/Texts"}
        attachments:
          type: array
          maxItems: 10
          description: "Files for mail, 1 MiB in total. name and content are templates"
          items:
            type: object
            additionalProperties: false
            required: [name, content]
            properties:
              name: {type: string}
              content: {type: string}
              encoding: {type: string, enum: [text, base64], default: text}
    Attachment:
      type: object
      additionalProperties: false
      required: [name, size]
      properties:
        name: {type: string}
        size: {type: integer, description: "In bytes"}
    Channel:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        type: {type: string, description: "One of /channel-types; it cannot change"}
        config: {type: object, description: "PUT merges it by key, and null removes one"}
        status: {type: integer, enum: [0, 1], default: 1}
        rate_limit: {type: string, example: 20/1m}
        backoff: {type: array, items: {$ref: "#/components/schemas/Duration"}}
        timeout: {$ref: "#/components/schemas/Duration"}
        max_age: {$ref: "#/components/schemas/Duration"}
        ordered: {type: boolean}
        concurrency: {type: integer}
        merge_backlog: {type: boolean}
        redrive: {type: boolean, description: "Keep retrying temporary failures until max_age. Default: true, unless the channel sets backoff, the backoff is empty, or the type is nats"}
        timezone: {type: string, description: "The zone of printed times and quiet hours for recipients that have none. Default: the server's"}
        fallback: {type: string, description: "A channel's name"}
    Rule:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        source_name: {type: string}
        event: {type: string, description: "An exact name, or a pattern with *"}
        template_name: {type: string}
        channels:
          type: array
          description: "Each is a name, an ID or an object. A type that is no channel's name means the only channel of that type"
          items: {oneOf: [{type: string}, {type: integer}, {$ref: "#/components/schemas/RuleChannel"}]}
        source_id: {type: integer, writeOnly: true, description: "Instead of source_name"}
        template_id: {type: integer, writeOnly: true, description: "Instead of template_name"}
        channel_ids: {type: array, items: {type: integer}, writeOnly: true, description: "Instead of channels"}
        conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
        enabled: {type: boolean, default: true}
        otherwise: {type: boolean}
        priority: {type: string, enum: [high, normal, low], default: normal, description: "A higher priority leaves a channel's queue first"}
        category: {type: string, maxLength: 64, description: "Recipients can opt out of it. Requires the setting server.public_url"}
        ref: {type: string}
        contact: {type: string, description: "A template that renders the name of the contact that the event is about"}
        dedupe: {$ref: "#/components/schemas/Dedupe"}
        caps: {type: array, items: {$ref: "#/components/schemas/Cap"}}
        delay: {$ref: "#/components/schemas/Delay"}
        digest: {$ref: "#/components/schemas/Digest"}
        incident: {$ref: "#/components/schemas/IncidentSettings"}
        quiet_hours: {$ref: "#/components/schemas/QuietHours"}
        bypass: {type: array, items: {$ref: "#/components/schemas/Condition"}}
    RuleChannel:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, description: "The channel's ID. A request's id is ignored if it has a name"}
        channel_id: {type: integer, writeOnly: true, description: "Instead of name"}
        name: {type: string}
        enabled: {type: boolean, default: true}
        template_name: {type: string}
        to: {type: string, description: "A template that renders the recipients: addresses, contact:NAME, tag:NAME or schedule:NAME"}
        quiet_hours: {$ref: "#/components/schemas/QuietHours"}
    Condition:
      type: object
      additionalProperties: false
      description: "Has field and op, or else only any or all, nested up to 8 deep"
      properties:
        any: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Condition"}, description: "At least one must hold"}
        all: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Condition"}, description: "Every one must hold"}
        field: {type: string, description: "A dotted path, in which * stands for any element of a list"}
        op: {type: string, enum: [eq, ne, gt, gte, lt, lte, exists, not_exists, contains, in, not_in, matches, not_matches]}
        value: {description: "Text, a number, true or false, or a list of those"}
        value_field: {type: string}
    Dedupe:
      type: object
      additionalProperties: false
      required: [key, window]
      properties:
        key: {type: string}
        window: {$ref: "#/components/schemas/Duration"}
        state: {type: string}
    Cap:
      type: object
      additionalProperties: false
      required: [limit, per]
      properties:
        name: {type: string}
        key: {type: string}
        limit: {oneOf: [{type: integer}, {type: string}], description: "A number, or a template that renders one"}
        per: {type: string, description: "day, or a duration"}
    Delay:
      type: object
      additionalProperties: false
      description: Needs either duration or until. It excludes digest and, if it has a key, dedupe and bypass
      properties:
        key: {type: string, description: "A template. Each key has at most one waiting delay. Required with restart or cancel_events"}
        duration: {$ref: "#/components/schemas/Duration"}
        until: {type: string, description: "A template that renders a time or a Unix timestamp, at most 366 days after the event"}
        restart: {type: boolean, description: "A repeat of the key replaces the waiting delay instead of being a duplicate"}
        cancel_events: {type: array, items: {type: string}, description: "Names or patterns of the source's events that cancel the delay of their key"}
    IncidentSettings:
      type: object
      description: Treats the rule's events as alerts, and notifies about groups of them. It excludes dedupe, digest and delay
      properties:
        alert_key: {type: string, description: A template that identifies the alert. Required unless the source's preset or a heartbeat gives one}
        resolve_when: {type: array, items: {$ref: "#/components/schemas/Condition"}}
        group_by: {type: array, items: {type: string}, description: Field paths. Without them each alert is an incident}
        group_wait: {type: string, description: "The default is 30s with group_by, else 0s"}
        group_interval: {type: string, description: "The default is 5m with group_by, else 0s"}
        repeat_interval: {type: string, default: 4h}
        resolve_delay: {type: string, description: A recovery counts only after this long}
        resolve_timeout: {type: string, description: An alert that is not repeated for this long resolves}
        send_resolved: {type: boolean, default: true}
        inhibited_by:
          type: array
          items:
            type: object
            required: [conditions]
            properties:
              conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
              equal: {type: array, items: {type: string}}
        escalation_policy: {type: string}
        ack_timeout: {type: string, description: An acknowledgement lapses after this long}
    Digest:
      type: object
      additionalProperties: false
      required: [window]
      properties:
        key: {type: string}
        window: {$ref: "#/components/schemas/Duration"}
        template_name: {type: string}
    QuietHours:
      type: object
      additionalProperties: false
      required: [from, to]
      properties:
        from: {type: string, example: "22:00"}
        to: {type: string}
        days: {type: array, items: {type: string}}
        timezone: {type: string, description: "A zone or a template that renders one. Default: the recipient's, then the channel's, then the server's"}
    Silence:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        created_by: {type: string, readOnly: true}
        updated_by: {type: string, readOnly: true}
        comment: {type: string}
        author: {type: string}
        source_name: {type: string}
        event: {type: string}
        conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
        channels: {type: array, items: {type: string}}
        from: {type: string, format: date-time}
        until: {type: string, format: date-time}
    Schedule:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        timezone: {type: string, description: "Default: the server's"}
        rotations: {type: array, maxItems: 20, description: "A later rotation takes precedence", items: {$ref: "#/components/schemas/Rotation"}}
        overrides: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/Override"}}
    Rotation:
      type: object
      additionalProperties: false
      required: [contacts, start, shift]
      properties:
        contacts: {type: array, minItems: 1, maxItems: 100, items: {type: string}}
        start: {type: string, example: "2027-01-04 09:00"}
        shift: {$ref: "#/components/schemas/Duration"}
        hours:
          type: object
          additionalProperties: false
          properties:
            from: {type: string, example: "09:00"}
            to: {type: string}
            days: {type: array, items: {type: string}}
    Override:
      type: object
      additionalProperties: false
      required: [contact]
      properties:
        contact: {type: string}
        from: {type: string, example: "2027-01-09 09:00"}
        until: {type: string}
        ad_hoc: {type: boolean, description: "Applying a catalog keeps this override"}
    EscalationPolicy:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        steps:
          type: array
          maxItems: 20
          items:
            type: object
            additionalProperties: false
            required: [channels]
            properties:
              after: {$ref: "#/components/schemas/Duration"}
              channels: {type: array, maxItems: 20, items: {oneOf: [{type: string}, {$ref: "#/components/schemas/RuleChannel"}]}}
        repeat: {type: integer, minimum: 0, maximum: 100, description: "Additional runs of the steps"}
    Heartbeat:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        source_name: {type: string, description: "The source whose key pings it, and which emits its events"}
        period: {$ref: "#/components/schemas/Duration"}
        cron: {type: string, example: "0 2 * * *", description: "Instead of period"}
        timezone: {type: string, description: "The zone of cron. Default: the server's"}
        grace: {$ref: "#/components/schemas/Duration"}
        fields: {type: object, description: "Added to its events"}
        alert_name: {type: string, description: "Each post of a firing alert of this name to /api/v2/alerts is a ping"}
        enabled: {type: boolean, default: true}
    Contact:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        team: {$ref: "#/components/schemas/Team"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
        etag: {$ref: "#/components/schemas/ETag"}
        display_name: {type: string, maxLength: 190}
        addresses:
          type: object
          additionalProperties: false
          properties:
            email: {type: string}
            phone: {type: string}
            wechat: {type: string}
            bark: {type: string}
            dingtalk: {type: string}
            wecom: {type: string}
            feishu: {type: string}
            slack: {type: string}
            telegram: {type: string}
            discord: {type: string}
        timezone: {type: string, example: Europe/Berlin}
        locale: {type: string, example: de-AT}
        tags: {type: array, maxItems: 64, items: {type: string, maxLength: 190}}
        attributes: {type: object, description: "Up to 4,096 bytes of JSON"}
    ErasureRequest:
      type: object
      additionalProperties: false
      minProperties: 1
      maxProperties: 1
      properties:
        contact: {type: string}
        address: {type: string}
        ref: {type: string}
    Erasure:
      type: object
      additionalProperties: false
      required: [dry_run, contacts, records, cancelled, redacted]
      properties:
        dry_run: {type: boolean}
        contacts: {type: array, items: {type: string}}
        records: {type: integer}
        cancelled: {type: integer, description: "Those of the records that were still to be sent"}
        redacted: {type: integer, description: "Other records in whose message or event an address was overwritten"}
    ContactImport:
      type: object
      additionalProperties: false
      required: [dry_run, created, updated, unchanged]
      properties:
        dry_run: {type: boolean}
        created: {type: integer}
        updated: {type: integer}
        unchanged: {type: integer}
    Incident:
      type: object
      additionalProperties: false
      required: [id, version, status, title, rule_id, rule, source, alert_count, firing_count, created_at, updated_at]
      properties:
        id: {type: string}
        version: {type: integer, description: "Increases with each change"}
        status: {type: string, enum: [firing, acknowledged, resolved]}
        title: {type: string}
        severity: {type: string, description: "The highest of its alerts"}
        rule_id: {type: integer}
        rule: {type: string}
        source: {type: string}
        group: {type: array, description: "The fields of group_by", items: {type: object, properties: {path: {type: string}, value: {type: string}}}}
        alert_count: {type: integer, description: "Including those that have resolved"}
        firing_count: {type: integer}
        mute_reason: {type: string, description: "Present if all its firing alerts are silenced or inhibited"}
        escalation_step: {type: integer, description: "The last step that ran, from 1"}
        next_step_at: {type: string, format: date-time}
        acknowledged_by: {type: string}
        acknowledged_at: {type: string, format: date-time}
        resolved_by: {type: string, description: "Absent if its alerts resolved"}
        resolved_at: {type: string, format: date-time}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        alerts: {type: array, description: "Only when one incident is read; firing ones first", items: {$ref: "#/components/schemas/IncidentAlert"}}
        timeline: {type: array, description: "Only when one incident is read; oldest first", items: {$ref: "#/components/schemas/TimelineEntry"}}
    IncidentAlert:
      type: object
      additionalProperties: false
      required: [id, key, status, name, event_id, event, started_at]
      properties:
        id: {type: string}
        key: {type: string, description: "The output of alert_key"}
        status: {type: string, enum: [firing, resolved]}
        name: {type: string}
        severity: {type: string}
        summary: {type: string}
        mute_reason: {type: string}
        event_id: {type: string, description: "Its latest event"}
        event: {type: string}
        fields: {description: "The fields of its latest event"}
        started_at: {type: string, format: date-time}
        resolved_at: {type: string, format: date-time}
    TimelineEntry:
      type: object
      additionalProperties: false
      required: [time, kind, text]
      properties:
        time: {type: string, format: date-time}
        kind: {type: string, enum: [opened, alert_fired, alert_resolved, notified, muted, escalated, step_skipped, acknowledged, unacknowledged, silenced, resolved]}
        text: {type: string}
        actor: {type: string}
        comment: {type: string}
        event_id: {type: string, description: "The event of an alert or a notification"}
    IncidentCommand:
      type: object
      additionalProperties: false
      properties:
        comment: {type: string, maxLength: 1000}
    Subscription:
      type: object
      additionalProperties: false
      description: "A category, and either a contact or an address"
      required: [category]
      properties:
        category: {type: string, maxLength: 64}
        contact: {type: string}
        address: {type: string}
        address_kind: {type: string, description: "A key of a contact's addresses. Default: email or phone, by the form of the address"}
    OptOut:
      type: object
      additionalProperties: false
      description: "After an erasure, it has no contact and no address"
      required: [id, category, origin, created_at]
      properties:
        id: {type: string}
        category: {type: string}
        contact: {type: string}
        address: {type: string}
        address_kind: {type: string}
        origin: {type: string, enum: [link, api]}
        created_at: {type: string, format: date-time}
    OnCall:
      type: object
      additionalProperties: false
      required: [schedule_id, schedule, at, contacts]
      properties:
        schedule_id: {type: integer}
        schedule: {type: string}
        at: {type: string, format: date-time}
        contacts: {type: array, items: {type: string}, description: "Empty in a gap of the schedule"}
        until: {type: string, format: date-time, description: "Absent if contacts do not change within a year"}
        next:
          type: object
          additionalProperties: false
          required: [contacts, from]
          properties:
            contacts: {type: array, items: {type: string}}
            from: {type: string, format: date-time}
            until: {type: string, format: date-time}
    HeartbeatStatus:
      type: object
      additionalProperties: false
      required: [id, name, status]
      properties:
        id: {type: integer}
        name: {type: string}
        status: {type: string, enum: [new, up, late, down, disabled]}
        reason: {type: string, description: "Why it is down"}
        down_since: {type: string, format: date-time}
        last_ping_at: {type: string, format: date-time}
        last_success_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time, description: "Of the run in progress"}
        last_run_ms: {type: integer, description: "The duration of the last run that sent a start ping"}
        next_due_at: {type: string, format: date-time}
        deadline_at: {type: string, format: date-time, description: "When it goes down without a successful ping"}
    SilenceReach:
      type: object
      additionalProperties: false
      required: [matched, examined, window]
      properties:
        matched: {type: integer}
        examined: {type: integer}
        window: {$ref: "#/components/schemas/Duration"}
    Catalog:
      type: object
      additionalProperties: false
      properties:
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
        templates: {type: array, items: {$ref: "#/components/schemas/Template"}}
        channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        silences: {type: array, items: {$ref: "#/components/schemas/Silence"}}
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
        escalation_policies: {type: array, items: {$ref: "#/components/schemas/EscalationPolicy"}}
        heartbeats: {type: array, items: {$ref: "#/components/schemas/Heartbeat"}}
        contacts: {type: array, items: {$ref: "#/components/schemas/Contact"}}
    Diff:
      type: object
      additionalProperties: false
      required: [dry_run, changes, unchanged]
      properties:
        dry_run: {type: boolean}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        unchanged: {type: integer}
    Change:
      type: object
      additionalProperties: false
      required: [action, kind, name]
      properties:
        action: {type: string, enum: [create, update, delete]}
        kind: {type: string, enum: [sources, templates, channels, schedules, escalation_policies, heartbeats, rules, silences, contacts]}
        name: {type: string}
        fields: {type: array, items: {type: object, required: [field], properties: {field: {type: string}, old: {}, new: {}}}}
        api_key: {type: string, description: "Generated for a new source; shown once"}
    ChannelType:
      type: object
      additionalProperties: false
      required: [type, label, fields, rate_limit, ordered, audience]
      properties:
        type: {type: string}
        label: {type: string}
        fields: {type: array, items: {$ref: "#/components/schemas/Setting"}}
        rate_limit: {type: string}
        timeout: {$ref: "#/components/schemas/Duration"}
        ordered: {type: boolean}
        audience: {type: string, enum: [fixed, mentioned, addressed]}
    Setting:
      type: object
      additionalProperties: false
      required: [name, type, help]
      properties:
        name: {type: string}
        type: {type: string, enum: [string, text, url, int, bool, list, map]}
        help: {type: string}
        required: {type: boolean}
        secret: {type: boolean}
        options: {type: array, items: {type: string}}
        default: {type: string}
        example: {type: string}
    Preset:
      type: object
      additionalProperties: false
      required: [name, description, template]
      properties:
        name: {type: string}
        description: {type: string}
        template: {$ref: "#/components/schemas/Template"}
    TestResult:
      type: object
      additionalProperties: false
      required: [ok, response, took_ms]
      properties:
        ok: {type: boolean}
        response: {type: string}
        error: {type: string}
        took_ms: {type: integer}
    PreviewRequest:
      type: object
      additionalProperties: false
      properties:
        source_name: {type: string}
        body: {$ref: "#/components/schemas/Body"}
        event: {type: string}
        content_type: {type: string}
        headers: {$ref: "#/components/schemas/Texts"}
        event_id: {type: string, description: "The id of a stored event; replaces all the fields above"}
        template: {$ref: "#/components/schemas/Template"}
    Preview:
      type: object
      additionalProperties: false
      required: [events]
      properties:
        error: {type: string, description: "The parse error"}
        events: {type: array, items: {$ref: "#/components/schemas/PreviewEvent"}}
        more: {type: integer, description: "The number of split parts omitted"}
    PreviewEvent:
      type: object
      additionalProperties: false
      required: [event, rules]
      properties:
        event: {type: string}
        fields: {}
        rules: {type: array, items: {$ref: "#/components/schemas/PreviewRule"}}
        more: {type: integer, description: "The number of rules omitted"}
        draft: {$ref: "#/components/schemas/PreviewMessage"}
    PreviewRule:
      type: object
      additionalProperties: false
      required: [rule_id, rule, status]
      properties:
        rule_id: {type: integer}
        rule: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        reason: {type: string}
        ref: {type: string}
        messages: {type: array, items: {$ref: "#/components/schemas/PreviewMessage"}}
    PreviewMessage:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        channel: {type: string}
        channel_type: {type: string}
        template: {type: string}
        to: {type: string}
        contact: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        reason: {type: string}
        held_until: {type: string, format: date-time}
        format: {$ref: "#/components/schemas/Format"}
        title: {type: string}
        content: {type: string}
        link: {type: string}
        params: {$ref: "#/components/schemas/Texts"}
        attachments: {type: array, items: {$ref: "#/components/schemas/Attachment"}}
        dialect: {type: string, description: "The text in the provider's own markup"}
        missing: {type: array, items: {type: string}, description: "Fields that the template reads but the event does not have"}
    Row:
      type: object
      description: "A log record. payload_base64 and the fields after it are returned only when a single record is read."
      additionalProperties: false
      required: [id, event_id, source, event, status, retry_count, resend_count, error_msg, created_at, updated_at]
      properties:
        id: {type: string}
        event_id: {type: string}
        rule_id: {type: integer}
        rule: {type: string}
        channel_id: {type: integer}
        channel: {type: string}
        source: {type: string}
        event: {type: string}
        ref: {type: string}
        to: {type: string}
        contact: {type: string, description: "The recipient, or else the contact that the event is about"}
        payload: {type: string}
        title: {type: string}
        content: {type: string}
        truncated: {type: array, items: {type: string}, description: "The fields that were truncated to limit the response size"}
        status: {$ref: "#/components/schemas/Status"}
        retry_count: {type: integer}
        resend_count: {type: integer}
        team: {$ref: "#/components/schemas/Team"}
        alert: {type: string, description: "The name and instance in the event's fields, such as DiskFull on db-2"}
        resent_by: {type: string}
        ignored_by: {type: string}
        step: {type: integer, description: "State changes since the last resend; for a rejected record, the request count"}
        response: {type: string}
        error_msg: {type: string, description: "The error, or the reason for a decision or a delay"}
        next_attempt_at: {type: string, format: date-time, nullable: true}
        delivered_at: {type: string, format: date-time, nullable: true, description: "When the provider last accepted the message. A resend does not clear it"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        payload_base64: {type: string, format: byte, description: "The exact bytes, if they are not UTF-8"}
        format: {$ref: "#/components/schemas/Format"}
        link: {type: string}
        params: {$ref: "#/components/schemas/Texts"}
        attachments: {type: array, items: {$ref: "#/components/schemas/Attachment"}}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
    Attempt:
      type: object
      additionalProperties: false
      required: [at, took_ms, resend, response, error]
      properties:
        at: {type: string, format: date-time}
        took_ms: {type: integer}
        resend: {type: integer}
        response: {type: string}
        error: {type: string}
    Event:
      type: object
      additionalProperties: false
      required: [id, source, event, payload, created_at, rows, row_count]
      properties:
        id: {type: string}
        source: {type: string}
        event: {type: string}
        content_type: {type: string}
        payload: {type: string}
        payload_base64: {type: string, format: byte, description: "The exact bytes, if they are not UTF-8"}
        fields: {description: "As conditions and templates see them", nullable: true}
        replay_of: {type: string}
        created_at: {type: string, format: date-time}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}, description: "The newest 500, without payload"}
        row_count: {type: integer}
    EventPage:
      type: object
      additionalProperties: false
      required: [data]
      properties:
        next_before: {type: string, description: "The before parameter of the next page; absent on the last page"}
        data:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, source, event, part_count, statuses, created_at]
            properties:
              id: {type: string}
              source: {type: string}
              event: {type: string, description: "Of the first matching part, if the body was split"}
              alert: {type: string, description: "Of the first matching part, if the body was split"}
              part_count: {type: integer, description: "The parts that have a matching record; 0 if the body was not split"}
              statuses: {type: object, additionalProperties: {type: integer}, description: "The matching records, counted by status"}
              replay_of: {type: string}
              created_at: {type: string, format: date-time}
    NewEvent:
      type: object
      additionalProperties: false
      required: [id, channels]
      properties:
        id: {type: string}
        replay_of: {type: string}
        channels: {type: array, items: {type: string}}
        errors: {type: array, items: {type: string}}
    Resend:
      type: object
      additionalProperties: false
      properties:
        to_channel: {type: string, description: "Send to this channel instead, as a new log record"}
    BulkResult:
      type: object
      additionalProperties: false
      required: [count, channels]
      properties:
        count: {type: integer}
        channels: {type: object, additionalProperties: {type: integer}}
        skipped: {type: integer, description: "Records that matched the filter but were not eligible"}
        reason: {type: string, description: "Why the first skipped record was not eligible"}
        dry_run: {type: boolean}
    Stats:
      type: object
      additionalProperties: false
      required: [time, catalog_revision, held, stages, channels]
      properties:
        time: {type: string, format: date-time}
        catalog_revision: {type: integer}
        held: {type: integer}
        incidents: {type: object, additionalProperties: false, properties: {firing: {type: integer}, acknowledged: {type: integer}}}
        stages: {type: array, items: {$ref: "#/components/schemas/StageStats"}}
        channels: {type: array, items: {$ref: "#/components/schemas/ChannelStats"}}
    StageStats:
      type: object
      additionalProperties: false
      required: [name, count, rate, backlog]
      properties:
        name: {type: string}
        count: {type: integer}
        rate: {type: number}
        backlog: {type: integer}
    ChannelStats:
      type: object
      additionalProperties: false
      required: [id, name, type, health, backlog, oldest_waiting_seconds, successes, failures, rate_limit]
      properties:
        id: {type: integer}
        name: {type: string}
        type: {type: string}
        health: {type: string, enum: [idle, ok, waiting, throttled, failing, disabled]}
        backlog: {type: integer}
        oldest_waiting_seconds: {type: number}
        successes: {type: integer}
        failures: {type: integer}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        rate_limit: {type: string}
        circuit: {type: string, enum: [open, closed], description: State of the circuit breaker. Absent if the channel has no redrive.}
        circuit_opened_at: {type: string, format: date-time}
        quota_left: {type: integer}
    APIKey:
      type: object
      additionalProperties: false
      required: [name, role]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 190}
        role: {$ref: "#/components/schemas/Role"}
        team: {$ref: "#/components/schemas/Team"}
        expires_at: {type: string, format: date-time}
        key: {type: string, readOnly: true, description: "Shown once"}
        etag: {$ref: "#/components/schemas/ETag"}
        created_at: {type: string, format: date-time, readOnly: true}
        updated_at: {type: string, format: date-time, readOnly: true}
    AuditEntry:
      type: object
      additionalProperties: false
      required: [id, created_at, actor, action, kind, name, revertible]
      properties:
        id: {type: integer}
        created_at: {type: string, format: date-time}
        actor: {type: string}
        action: {type: string, example: update}
        kind: {type: string, example: rules}
        name: {type: string}
        team: {$ref: "#/components/schemas/Team"}
        object_id: {type: integer}
        before: {type: object, description: "With credentials masked; absent if the change created the object"}
        after: {type: object, description: "With credentials masked; absent if the change deleted the object"}
        changes: {type: array, items: {type: object, required: [field], properties: {field: {type: string}, old: {}, new: {}}}}
        details: {type: object, description: "The parameters and result of an action"}
        revert_of: {type: integer}
        revertible: {type: boolean}
    Identity:
      type: object
      additionalProperties: false
      required: [name, role, version, timezone]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        team: {$ref: "#/components/schemas/Team"}
        version: {type: string}
        timezone: {type: string}
