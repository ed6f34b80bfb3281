version: "2"
run:
  timeout: 20m
  build-tags: [e2e, long]
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errchkjson
    - errorlint
    - ginkgolinter
    - gocritic
    - gosec
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        api:
          files: ["**/api/**"]
          deny:
            - {pkg: github.com/troth-platform/troth, desc: api imports nothing of ours}
        lib:
          files: ["**/lib/**", "!$test"]
          list-mode: lax
          allow: [github.com/troth-platform/troth/api, github.com/troth-platform/troth/lib]
          deny:
            - {pkg: github.com/troth-platform/troth, desc: lib imports only api}
        pipelines:
          files: ["**/pipelines/**", "!$test"]
          list-mode: lax
          allow: [github.com/troth-platform/troth/api, github.com/troth-platform/troth/lib, github.com/troth-platform/troth/pipelines]
          deny:
            - {pkg: github.com/troth-platform/troth, desc: pipelines imports only api and lib}
        sdk:
          files: ["**/pipelines/sdk/**", "!$test"]
          list-mode: strict
          allow: [$gostd, sigs.k8s.io/yaml, go.yaml.in/yaml/v2]
        workers:
          files: ["**/workers/**", "!$test"]
          list-mode: lax
          allow: [github.com/troth-platform/troth/api, github.com/troth-platform/troth/lib, github.com/troth-platform/troth/workers]
          deny:
            - {pkg: github.com/troth-platform/troth, desc: workers imports only api and lib}
        controllers:
          files: ["**/controllers/**", "!$test"]
          deny:
            - {pkg: github.com/troth-platform/troth/internal, desc: controllers do not import what people touch}
            - {pkg: github.com/troth-platform/troth/test, desc: only tests import test}
    gosec:
      # Troth runs programs, and reads and writes files, that its user names.
      excludes: [G204, G301, G302, G304, G306, G702, G703]
    misspell:
      ignore-rules: [fulfil]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Ginkgo and Gomega are made to be dot-imported.
      - {linters: [revive, staticcheck], text: "dot.imports", path: "(_test\\.go$|^test/)"}
      # Tests use seeded randomness and made-up credentials, and their OIDC provider redirects wherever it is told.
      - {linters: [gosec], text: "G404|G101|G710", path: "(_test\\.go$|^test/)"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/troth-platform/troth]
