//go:build v8

// Command nativesandbox-worker hosts V8 isolates inside a sandbox. Build it with `make`.
package main

import "github.com/nativesandbox/nativesandbox/pkg/jsworker"

func main() { jsworker.Main() }
