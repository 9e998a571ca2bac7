version: "2"
linters:
  default: standard
  enable: [bidichk, copyloopvar, durationcheck, errorlint, nilnesserr, unconvert, usestdlibvars, wastedassign]
  settings:
    errorlint:
      comparison: false # a reader's bare io.EOF means something else than a wrapped one
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      - {path: e2e/protocol/, text: "SA1019: .*(sampling|logging|roots) feature"} # deprecated in MCP, and still relayed
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
