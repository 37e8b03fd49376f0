package netns_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// This needs root, and changes the network of the namespace that it runs in until Detach.
func ExampleBridge_Attach() {
	guest := exec.Command("sleep", "1")
	guest.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := guest.Start(); err != nil {
		log.Fatal(err)
	}
	bridge, err := netns.NewBridge("/var/lib/example", "10.50.0.0/24")
	if err != nil {
		log.Fatal(err)
	}
	address, err := bridge.Attach(context.Background(), netns.Guest{ID: "one", PID: guest.Process.Pid})
	fmt.Println(address, err)
	fmt.Println(guest.Wait(), bridge.Detach("one"))
}

func ExampleNewBridge() {
	_, err := netns.NewBridge("/var/lib/example", "10.0.0.0/8")
	fmt.Println(strings.ReplaceAll(err.Error(), "; ", ";\n"))
	// Output:
	// subnet "10.0.0.0/8" is not an IPv4 unicast subnet from /16 to /30;
	// set NATIVESANDBOX_SUBNET to one like 10.50.0.0/24
}
