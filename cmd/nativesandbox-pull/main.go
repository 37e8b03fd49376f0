// Command nativesandbox-pull fetches and unpacks an image for pkg/rootfs. It is
// a program of its own so that registry clients and decompressors add nothing
// to the start-up of the CLI, or of a program that imports pkg/sandbox.
package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagepull"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "nativesandbox-pull is run by nativesandbox; use `nativesandbox pull`")
		os.Exit(2)
	}
	syscall.Umask(0o022)
	if err := imagepull.Serve(os.Stdin, os.Stdout, os.Stderr); err != nil {
		os.Exit(1)
	}
}
