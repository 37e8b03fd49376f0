package netns

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	slirpGuest   = 100 // the address within its subnet that slirp4netns gives out
	slirpTimeout = time.Minute
)

func findSlirp() (string, error) {
	path, err := exec.LookPath("slirp4netns")
	if err != nil {
		return "", fmt.Errorf("%w: without root it needs slirp4netns; run `sudo apt-get install slirp4netns`, or use --network none", ErrUnsupported)
	}
	if err := unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK); err != nil {
		return "", fmt.Errorf("%w: /dev/net/tun: %w; run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`, or use --network none", ErrUnsupported, err)
	}
	return path, nil
}

// attachSlirp gives the guest a network stack of its own, which no other guest shares.
func (b *Bridge) attachSlirp(ctx context.Context, guest Guest) (netip.Addr, error) {
	if guest.Lifeline == nil {
		return netip.Addr{}, errors.New("a guest needs a Lifeline when the caller is not root")
	}
	path, err := findSlirp()
	if err != nil {
		return netip.Addr{}, err
	}
	routes, err := readRoutes()
	if err != nil {
		return netip.Addr{}, err
	}
	subnet, err := b.chooseSubnet(routes.taken(-1))
	if err != nil {
		return netip.Addr{}, err
	}
	if guestCount(subnet) < slirpGuest {
		return netip.Addr{}, fmt.Errorf("without root the subnet must be a /25 or larger, not %s; change or unset %s", subnet, SubnetVariable)
	}
	cmd := exec.Command(path, "--configure", "--disable-host-loopback", "--disable-dns", "--enable-sandbox", "--enable-seccomp",
		"--mtu", strconv.Itoa(routes.mtu), "--cidr", subnet.String(), "--exit-fd", "3", "--ready-fd", "4",
		strconv.Itoa(guest.PID), guestLink)
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.ExtraFiles = []*os.File{guest.Lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := startSlirp(ctx, cmd); err != nil {
		return netip.Addr{}, err
	}
	return nth(subnet, slirpGuest), nil
}

// startSlirp returns once cmd has written to its last descriptor, and leaves it running.
func startSlirp(ctx context.Context, cmd *exec.Cmd) error {
	// A pipe would end slirp4netns at its first message after we exit. The seal bounds what a guest can make it log.
	const logSize = 4096
	fd, err := unix.MemfdCreate("slirp4netns", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return err
	}
	log := os.NewFile(uintptr(fd), "slirp4netns")
	defer log.Close()
	if err := log.Truncate(logSize); err != nil {
		return err
	}
	if _, err := unix.FcntlInt(log.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW); err != nil {
		return err
	}
	ready, signal, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd.Stderr, cmd.ExtraFiles = log, append(cmd.ExtraFiles, signal)
	err = cmd.Start()
	signal.Close()
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, slirpTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { ready.Close() })()
	if _, err := ready.Read(make([]byte, 1)); err == nil {
		return nil
	}
	_ = cmd.Process.Kill()
	if ctx.Err() != nil {
		return fmt.Errorf("wait for slirp4netns: %w", ctx.Err())
	}
	said, _ := io.ReadAll(io.NewSectionReader(log, 0, logSize))
	return fmt.Errorf("%w: slirp4netns failed: %s; fix that, or use --network none", ErrUnsupported, strings.Trim(string(said), "\x00\n"))
}
