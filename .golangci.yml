version: "2"

run:
  tests: true
  build-tags: [root]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - intrange
    - misspell
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    # Unchecked Close and Print. Code that writes a file checks its Sync.
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down only. Each rule lists the layers above its own;
      # a test may wire up whatever it needs.
      rules:
        base:
          files: ["**/internal/memory/**", "**/internal/record/**", "**/internal/partition/**", "**/internal/rpc/**", "**/internal/meta/**", "**/internal/version/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/catalog, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/disk, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/frame, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/store, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/member, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/roster, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/ledger, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        catalog:
          files: ["**/internal/catalog/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/disk, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/frame, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/store, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/member, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/roster, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/ledger, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        storage:
          files: ["**/internal/disk/**", "**/internal/frame/**", "**/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/member, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/roster, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/ledger, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        membership:
          files: ["**/internal/member/**", "**/internal/roster/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/ledger, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        ledger:
          files: ["**/internal/ledger/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        shard:
          files: ["**/internal/shard/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/route, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        route:
          files: ["**/internal/route/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/group, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/controller, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        coordinators:
          files: ["**/internal/group/**", "**/internal/controller/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/broker, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        broker:
          files: ["**/internal/broker/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        protocol:
          files: ["**/internal/protocol/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/store, desc: adapters reach storage through the broker}
            - {pkg: github.com/millrace-io/millrace/internal/ledger, desc: adapters reach storage through the broker}
            - {pkg: github.com/millrace-io/millrace/internal/state, desc: adapters reach storage through the broker}
            - {pkg: github.com/millrace-io/millrace/internal/shard, desc: adapters reach storage through the broker}
            - {pkg: github.com/millrace-io/millrace/internal/node, desc: a higher layer}
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}
        node:
          files: ["**/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/cli, desc: a higher layer}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
