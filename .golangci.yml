version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, modernize, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # Closing what was only read, or cleaning up after a test.
      exclude-functions:
        - (*os.File).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*github.com/gofrs/flock.Flock).Close
        - (*google.golang.org/grpc.ClientConn).Close
        - os.RemoveAll
  exclusions:
    rules:
      # Grafana 10 and 11 import only the classic format.
      - {path: ^dashboards/, text: "SA1019: .*Prefer using dashboardv2"}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
