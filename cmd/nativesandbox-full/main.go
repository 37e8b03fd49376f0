// Command nativesandbox-full is nativesandbox with every command. Users need not run it: nativesandbox
// becomes it for the commands that it lacks, and pkg/rootfs starts it to fetch an image.
package main

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/cli/servecmd"
)

func main() {
	os.Exit(servecmd.NewApp().Main(os.Args, nil))
}
