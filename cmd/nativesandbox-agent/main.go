// Command nativesandbox-agent is PID 1 of every sandbox. It is not run by hand.
package main

import (
	"fmt"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agent"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "nativesandbox-agent runs only as PID 1 of a sandbox; see `nativesandbox --help`")
		os.Exit(2)
	}
	if err := agent.Run(); err != nil {
		os.Exit(1) // Run has told the host, if the host is there
	}
}
