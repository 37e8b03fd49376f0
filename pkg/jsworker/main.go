//go:build v8

package jsworker

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/engine"
)

const (
	socketDescriptor = 3
	maxProcs         = 4
)

// Main is the whole of the nativesandbox-worker command. Its arguments are
// between it and nativesandbox, and may change from one release to the next.
func Main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "nativesandbox-worker:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(args []string) error {
	switch {
	case len(args) == 4 && args[0] == "serve":
		heapMiB, err := strconv.Atoi(args[3])
		if err != nil {
			return err
		}
		// Isolates run in C, outside this count. More would only spend the sandbox's pids on a large host.
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxProcs))
		if jsproto.Profile(args[2]) == jsproto.ProfileWorkflow {
			// It has one isolate, which takes turns with the host. Waking a second thread for each turn is waste.
			runtime.GOMAXPROCS(1)
		}
		return engine.Serve(os.NewFile(socketDescriptor, "host"), args[1], jsproto.Profile(args[2]), heapMiB)
	case len(args) == 2 && args[0] == "pack":
		return pack(args[1])
	case len(args) == 2 && args[0] == "cache":
		return engine.WriteCodeCaches(args[1])
	}
	return errors.New("nativesandbox starts this program itself; to run a module, use `nativesandbox js FILE`")
}
