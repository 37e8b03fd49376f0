package relay

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const confinedVariable = "NATIVESANDBOX_TEST_CONFINED"

func TestAConfinedProcessHasOnlyTheNetwork(t *testing.T) {
	if os.Getenv(confinedVariable) == "" {
		child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = []string{confinedVariable + "=1"}
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	const nobody = 65534
	parent := os.Getppid()
	if err := Confine(nobody, nobody); err != nil {
		t.Fatal(err)
	}
	_, openErr := os.Open(os.DevNull)
	_, forkErr := syscall.ForkExec("/bin/true", nil, nil)
	_, unixErr := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	_, netfilterErr := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER)
	for what, err := range map[string]error{
		"open a file": openErr, "start a program": forkErr, "make a Unix socket": unixErr,
		"reach the firewall": netfilterErr, "signal a thread": unix.Tgkill(parent, parent, 0),
		"signal a process": unix.Kill(parent, 0),
	} {
		if !errors.Is(err, unix.ENOSYS) {
			t.Errorf("it may %s: %v", what, err)
		}
	}
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	socket.Close()
}
