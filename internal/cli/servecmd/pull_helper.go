package servecmd

import (
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagepull"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"github.com/urfave/cli/v2"
)

// pullHelperCommand is the process that pkg/rootfs starts to fetch and unpack one image.
func pullHelperCommand() *cli.Command {
	return &cli.Command{
		Name:   pullproto.Command,
		Usage:  "fetch an image for the image store, which asks on standard input; use `nativesandbox pull`",
		Hidden: true,
		Action: runPullHelper,
	}
}

func runPullHelper(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	syscall.Umask(0o022)
	if err := imagepull.Serve(os.Stdin, os.Stdout, os.Stderr); err != nil {
		return exit.Status(exit.Failure) // the store has the reason, and prints it
	}
	return nil
}
