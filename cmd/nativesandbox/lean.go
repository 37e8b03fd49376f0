//go:build lean

package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
)

// `make` builds this package twice. The tag lean leaves out serve, workflow and bundle, whose libraries
// are half of the program and a quarter of the time that exec takes. That build is the one on PATH,
// and it becomes the other for every line that names none of its commands, such as --help.
func init() {
	onOtherCommand = func() error {
		full, err := libexec.Find("", "nativesandbox-full")
		if err != nil {
			return err
		}
		return fmt.Errorf("start %s: %w; install nativesandbox again", full, syscall.Exec(full, os.Args, os.Environ()))
	}
}
