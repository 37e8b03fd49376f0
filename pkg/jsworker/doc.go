// Package jsworker is the process that runs JavaScript inside a sandbox: V8 isolates
// with frozen globals, a virtual file system, and a watchdog for their limits.
// It links V8, so it builds only with the v8 tag and the flags that the Makefile
// supplies. To run JavaScript from Go, use sandbox.Sandbox.RunJS, which needs neither.
//
// Beneath it, prelude/ is the JavaScript side, internal/ops is the Go code that the prelude
// calls, internal/op is how it calls that, internal/engine has the pool and the limits, and
// internal/v8 is the shim. The folders web, node and workflow have the same names on both sides.
//
// A new Web API goes in the three folders named web:
//
//   - prelude/src/web has its TypeScript, and globals.ts there lists its globals.
//   - internal/ops/web has its Go operation, if it needs one. The worker has no network,
//     so what needs that is a service of the host, in the repository's internal/js/netservice.
//   - prelude/test/web has its test, a script that `go test ./internal/js/webtest` finds
//     and runs after `make runtime`.
package jsworker
