package jsworker_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Package sandbox starts the installed worker in a container. Here the worker's watchdog ends a loop.
func Example() {
	m, err := sandbox.Open(sandbox.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := m.RunJS(context.Background(), sandbox.Script{Code: "for (;;);", CPUTime: 50 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Reason, result.ExitCode) // cpu-limit 124
}
