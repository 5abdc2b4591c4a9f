version: "2"

run:
  build-tags: [e2e, machines]
  timeout: 10m

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, exhaustive, forbidigo, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    exhaustive:
      check: [switch, map]
      default-signifies-exhaustive: false
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: indent-error-flow
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|Tick|NewTimer|NewTicker)$
          msg: pure packages are given the time
    depguard:
      rules:
        pure:
          files:
            - "**/inventory/**"
            - "**/drift/**"
            - "**/internal/plan/**"
            - "**/internal/journal/**"
            - "**/internal/render/**"
            - "**/internal/query/**"
            - "**/internal/yamldoc/**"
            - "**/internal/nodespec/**"
            - "**/internal/hostfield/**"
            - "**/internal/drivetemplate/**"
            - "**/internal/configdrive/**"
            - "**/internal/redact/**"
            - "**/internal/annotation/**"
            - "**/internal/macaddr/**"
            - "**/internal/textfile/**"
            - "**/internal/ignorefile/**"
            - "**/internal/standin/**"
            - "**/internal/symlink/**"
            - "**/internal/parallel/**"
            - "**/internal/oneline/**"
            - "**/internal/phrase/**"
            - "**/internal/parts/**"
            - "!$test"
          deny:
            - {pkg: net/http, desc: pure packages have no network}
            - {pkg: os, desc: pure packages have no files or environment}
            - {pkg: log, desc: pure packages do not log}
            - {pkg: math/rand, desc: pure packages have no randomness}
            - {pkg: crypto/rand, desc: pure packages have no randomness}
            - {pkg: github.com/metalsync/metalsync/internal/ironic, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/redfish, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/gitrepo, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/forge, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/secrets, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/hooks, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/lease, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/subprocess, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/transport, desc: pure packages do not know the adapters}
            - {pkg: github.com/metalsync/metalsync/internal/engine, desc: data flows towards the engine}
            - {pkg: github.com/metalsync/metalsync/agent, desc: data flows towards the agent}
        adapters:
          files:
            - "**/internal/ironic/**"
            - "**/internal/redfish/**"
            - "**/internal/gitrepo/**"
            - "**/internal/forge/**"
            - "**/internal/secrets/**"
            - "**/internal/hooks/**"
            - "**/internal/lease/**"
            - "**/internal/transport/**"
            - "**/internal/sim/**"
            - "!$test"
          deny:
            - {pkg: github.com/metalsync/metalsync/internal/plan, desc: adapters and the simulator share nothing with the planner}
            - {pkg: github.com/metalsync/metalsync/internal/journal, desc: adapters and the simulator share nothing with the planner}
            - {pkg: github.com/metalsync/metalsync/internal/engine, desc: data flows towards the engine}
            - {pkg: github.com/metalsync/metalsync/agent, desc: data flows towards the agent}
        gophercloud:
          files: ["!**/internal/ironic/**", "!$test"]
          deny: [{pkg: github.com/gophercloud, desc: library types stay inside their adapter}]
        gofish:
          files: ["!**/internal/redfish/**", "!$test"]
          deny: [{pkg: github.com/stmcginnis/gofish, desc: library types stay inside their adapter}]
        go-git:
          files: ["!**/internal/gitrepo/**", "!**/internal/ignorefile/**", "!$test"]
          deny: [{pkg: github.com/go-git, desc: library types stay inside their adapter}]
        kustomize:
          files: ["!**/internal/kustomize/**"]
          deny: [{pkg: sigs.k8s.io/kustomize/api/krusty, desc: only the child process renders}]
        client-go:
          files: ["!**/internal/lease/**", "!$test"]
          deny: [{pkg: k8s.io/client-go, desc: library types stay inside their adapter}]
        forges:
          files: ["!**/internal/forge/**", "!$test"]
          deny:
            - {pkg: code.gitea.io, desc: library types stay inside their adapter}
            - {pkg: github.com/google/go-github, desc: library types stay inside their adapter}
            - {pkg: gitlab.com/gitlab-org, desc: library types stay inside their adapter}
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(inventory|drift|internal/(plan|parts|journal|hostfield|drivetemplate|configdrive|nodespec|redact|annotation|macaddr|render|yamldoc|textfile|symlink|phrase|parallel|oneline))/
      # Elsewhere, switches are over the long enums of libraries.
      - linters: [exhaustive]
        path-except: ^(agent|cmd|drift|inventory|internal/(plan|journal|hostfield|nodespec|engine|render|review|alert|metrics|convert))/
      # The kernel's default is to forget what it knew, which is right for any new kind of contents.
      - linters: [exhaustive]
        path: ^internal/plan/disks/events\.go$
      - linters: [exhaustive, forbidigo, unparam]
        path: _test\.go$

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
