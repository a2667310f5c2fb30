version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      # The layers of docs/architecture.md: a package imports only its own layer and those below. Tests are exempt.
      # An entry is a prefix, or an exact path if it ends in $. The longest matching entry wins.
      rules:
        # Layer 1 imports nothing of the domain.
        base:
          list-mode: lax
          files:
            - "${config-path}/bus/**"
            - "${config-path}/internal/platform/**"
            - "${config-path}/migrations/**"
            - "!${config-path}/bus/bustest/**"
            - "!$test"
          allow:
            - github.com/tidings/tidings/bus
            - github.com/tidings/tidings/internal/platform/
          deny:
            - pkg: github.com/tidings/tidings/
              desc: base packages import only each other
        # Layer 2.
        model:
          list-mode: lax
          files:
            - "${config-path}/channels/**"
            - "${config-path}/internal/access/**"
            - "${config-path}/internal/audit/**"
            - "${config-path}/internal/catalog/**"
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/contact/**"
            - "${config-path}/internal/expr/**"
            - "${config-path}/internal/message/**"
            - "${config-path}/internal/report/**"
            - "!${config-path}/channels/channeltest/**"
            - "!${config-path}/internal/catalog/replica/**"
            - "!${config-path}/internal/catalog/service/**"
            - "!${config-path}/internal/contact/replica/**"
            - "!${config-path}/internal/contact/service/**"
            - "!$test"
          allow:
            - github.com/tidings/tidings/bus
            - github.com/tidings/tidings/channels
            - github.com/tidings/tidings/internal/access
            - github.com/tidings/tidings/internal/audit$
            - github.com/tidings/tidings/internal/catalog$
            - github.com/tidings/tidings/internal/catalog/file
            - github.com/tidings/tidings/internal/catalog/preset
            - github.com/tidings/tidings/internal/catalog/snapshot
            - github.com/tidings/tidings/internal/config
            - github.com/tidings/tidings/internal/contact$
            - github.com/tidings/tidings/internal/contact/importer
            - github.com/tidings/tidings/internal/expr/
            - github.com/tidings/tidings/internal/message$
            - github.com/tidings/tidings/internal/platform/
            - github.com/tidings/tidings/internal/report
          deny:
            - pkg: github.com/tidings/tidings/
              desc: the model imports only the model and base layers
        # The catalog compiles expressions, so expressions cannot depend on it.
        expressions:
          list-mode: lax
          files:
            - "${config-path}/internal/expr/**"
            - "!$test"
          deny:
            - pkg: github.com/tidings/tidings/internal/catalog
              desc: expressions do not import the catalog
        # Layers 3 and 4. Stages share only subjects and KV buckets, so they do not import each other.
        services-and-stages:
          list-mode: lax
          files:
            - "${config-path}/internal/alerts/**"
            - "${config-path}/internal/catalog/replica/**"
            - "${config-path}/internal/catalog/service/**"
            - "${config-path}/internal/contact/replica/**"
            - "${config-path}/internal/contact/service/**"
            - "${config-path}/internal/auditlog/**"
            - "${config-path}/internal/backup/**"
            - "${config-path}/internal/delivery/**"
            - "${config-path}/internal/heartbeat/**"
            - "${config-path}/internal/incidents/**"
            - "${config-path}/internal/erasure/**"
            - "${config-path}/internal/messagelog/**"
            - "${config-path}/internal/monitor/**"
            - "${config-path}/internal/optout/**"
            - "${config-path}/internal/pipeline/**"
            - "${config-path}/internal/store/**"
            - "${config-path}/stages/**"
            - "!$test"
          deny:
            - pkg: github.com/tidings/tidings/stages/
              desc: services and stages import no stage and no higher layer
            - pkg: github.com/tidings/tidings/internal/admin
              desc: services and stages import no stage and no higher layer
            - pkg: github.com/tidings/tidings/internal/dryrun
              desc: services and stages import no stage and no higher layer
            - pkg: github.com/tidings/tidings/internal/app$
              desc: services and stages import no stage and no higher layer
            - pkg: github.com/tidings/tidings/internal/cli
              desc: services and stages import no stage and no higher layer
            - pkg: github.com/tidings/tidings/tui
              desc: services and stages import no stage and no higher layer
        # Layer 5.
        api:
          list-mode: lax
          files:
            - "${config-path}/internal/admin/**"
            - "${config-path}/internal/dryrun/**"
            - "!$test"
          deny:
            - pkg: github.com/tidings/tidings/internal/app$
              desc: the API layer does not import the entry layer
            - pkg: github.com/tidings/tidings/internal/cli
              desc: the API layer does not import the entry layer
            - pkg: github.com/tidings/tidings/tui
              desc: the API layer does not import the entry layer
        # The console reaches the server only through the HTTP API.
        tui:
          list-mode: lax
          files:
            - "${config-path}/tui/**"
            - "!$test"
          allow:
            - github.com/tidings/tidings/channels$
            - github.com/tidings/tidings/internal/admin/api$
            - github.com/tidings/tidings/internal/access
            - github.com/tidings/tidings/internal/audit$
            - github.com/tidings/tidings/internal/catalog$
            - github.com/tidings/tidings/internal/contact$
            - github.com/tidings/tidings/internal/message$
            - github.com/tidings/tidings/internal/platform/
            - github.com/tidings/tidings/internal/report$
            - github.com/tidings/tidings/tui
          deny:
            - pkg: github.com/tidings/tidings/
              desc: the console imports only the API client and model types
        # Test helpers must not be linked into the binary.
        test-helpers:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${config-path}/cmd/bench/**"
            - "!${config-path}/cmd/faults/**"
            - "!${config-path}/internal/testing/**"
            - "!${config-path}/bus/bustest/**"
            - "!${config-path}/channels/channeltest/**"
            - "!${config-path}/internal/catalog/snapshot/snapshottest/**"
            - "!${config-path}/internal/store/storetest/**"
          deny:
            - pkg: github.com/tidings/tidings/bus/bustest
              desc: only tests import test helpers
            - pkg: github.com/tidings/tidings/channels/channeltest
              desc: only tests import test helpers
            - pkg: github.com/tidings/tidings/internal/catalog/snapshot/snapshottest
              desc: only tests import test helpers
            - pkg: github.com/tidings/tidings/internal/store/storetest
              desc: only tests import test helpers
            - pkg: github.com/tidings/tidings/internal/testing/
              desc: only tests import test helpers
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Functions are named with a verb and a noun, and each stage's package is named with the same verb.
      - linters: [revive]
        path: ^stages/
        text: "func name will be used as"
formatters:
  enable:
    - gofmt
