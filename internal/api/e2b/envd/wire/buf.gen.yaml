# The plugins are run at the versions that go.mod has for their libraries.
version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: .
    opt: [paths=source_relative, package_suffix, simple]
