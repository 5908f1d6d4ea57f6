version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, exhaustive, gosec, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      check-type-assertions: true
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      # podchurn opens and runs what its user names, and its results are for all to read.
      excludes: [G104, G115, G204, G301, G302, G304, G306, G702, G703, G706]
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [finalizer, finalizers, unauthorized, catalog, color]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
