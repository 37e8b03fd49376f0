version: "2"
run:
  build-tags: [netgo, osusergo, v8, integration, dist, image]
  timeout: 15m
linters:
  default: standard
  enable: [errorlint, lll, misspell, unconvert]
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    # Errors from Close, Remove and printing, which no caller can act on.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
