// Command nativesandbox-relay runs on the host beside a sandbox that has published ports, an allowlist or a bound
// secret. Users never run it: package sandbox does.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/relay"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

func main() {
	uid := flag.Int("uid", 0, "the user to become, if started as root")
	gid := flag.Int("gid", 0, "its group")
	flag.Parse()
	err := relay.Confine(*uid, *gid)
	if err == nil {
		err = relay.Run(netns.Locate)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "nativesandbox-relay:", err)
		os.Exit(1)
	}
}
