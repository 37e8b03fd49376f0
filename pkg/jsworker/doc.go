// Package jsworker is the process that runs JavaScript inside a sandbox: V8 isolates
// with frozen globals, a virtual file system, and a watchdog for their limits.
// It links V8, so it builds only with the v8 tag and the flags that the Makefile
// supplies. To run JavaScript from Go, use sandbox.Sandbox.RunJS, which needs neither.
//
// Beneath it, internal/v8 is the shim, internal/engine has the pool and the limits,
// internal/op is how JavaScript calls Go, and prelude/ is the JavaScript side.
package jsworker
