package cli

import (
	"fmt"
	"runtime"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/urfave/cli/v2"
)

func printVersion(c *cli.Context) {
	fmt.Printf("nativesandbox %s (%s, %s/%s)\n", c.App.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if worker, err := jshost.InstalledRuntime(""); err != nil {
		fmt.Printf("no V8: %v\n", err)
	} else {
		fmt.Printf("V8 %s (worker %s)\n", worker.V8, worker.Digest)
	}
}
