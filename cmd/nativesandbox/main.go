// Command nativesandbox runs untrusted commands and JavaScript under limits that the kernel enforces.
//
// It links only what must start quickly. For a line that names none of those commands, such as
// serve or --help, it becomes nativesandbox-full.
package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/cli"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
)

func main() {
	os.Exit(cli.NewApp().Main(os.Args, becomeFull))
}

// becomeFull returns only if it fails.
func becomeFull(line []string) error {
	full, err := libexec.Find("", libexec.Full)
	if err != nil {
		return err
	}
	err = syscall.Exec(full, line, os.Environ())
	return fmt.Errorf("start %s: %w; install nativesandbox again", full, err)
}
