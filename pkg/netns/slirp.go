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

var errNoLifeline = errors.New("a guest needs a Lifeline when the caller is not root")

func findSlirp() (string, error) {
	path, err := exec.LookPath("slirp4netns")
	if err != nil {
		return "", fmt.Errorf("%w: without root it needs slirp4netns; "+
			"run `sudo apt-get install slirp4netns`, or use --network none", ErrUnsupported)
	}
	if err := unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK); err != nil {
		return "", fmt.Errorf("%w: /dev/net/tun: %w; "+
			"run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`, or use --network none", ErrUnsupported, err)
	}
	return path, nil
}

// attachSlirp gives the guest a network stack of its own, which no other guest shares.
func (b *Bridge) attachSlirp(ctx context.Context, guest Guest, guard *guard) (netip.Addr, error) {
	if guest.Lifeline == nil {
		return netip.Addr{}, errNoLifeline
	}
	path, err := findSlirp()
	if err != nil {
		return netip.Addr{}, err
	}
	routes, err := readRoutes()
	if err != nil {
		return netip.Addr{}, err
	}
	subnet, err := b.chooseSubnet(routes.taken(noLink))
	if err != nil {
		return netip.Addr{}, err
	}
	if guestCount(subnet) < slirpGuest {
		return netip.Addr{}, fmt.Errorf("without root the subnet must be a /25 or larger, not %s; "+
			"change or unset %s", subnet, SubnetVariable)
	}
	address := nth(subnet, slirpGuest)
	policy := newPolicy(guest, routes, slirpNeighbours(address), guard.nameServers)
	if err := guard.write(policy); err != nil {
		return netip.Addr{}, explain(err)
	}
	guest.tellOf(policy)
	cmd := exec.Command(path,
		"--configure", "--disable-host-loopback", "--disable-dns", "--enable-sandbox", "--enable-seccomp",
		"--mtu", strconv.Itoa(routes.mtu), "--cidr", subnet.String(), "--exit-fd", "3", "--ready-fd", "4",
		strconv.Itoa(guest.PID), guestLink)
	cmd.Dir = "/"
	cmd.Env = []string{}
	cmd.ExtraFiles = []*os.File{guest.Lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := startSlirp(ctx, cmd); err != nil {
		return netip.Addr{}, err
	}
	if guest.Adopt == nil {
		return address, nil
	}
	if err := guest.Adopt(cmd.Process.Pid); err != nil {
		return netip.Addr{}, errors.Join(err, stopSlirp(context.WithoutCancel(ctx), guest))
	}
	return address, nil
}

// stopSlirp ends the guest's slirp4netns, if it has one, and waits until it has taken eth0 with it.
// The lifeline tells it from those of other guests, whichever call started it and whatever cgroup it is in.
func stopSlirp(ctx context.Context, guest Guest) error {
	if guest.Lifeline == nil {
		return errNoLifeline
	}
	lifeline, err := guest.Lifeline.Stat()
	if err != nil {
		return err
	}
	holdsLifeline := func(pid int) bool {
		held, err := os.Stat(fmt.Sprintf("/proc/%d/fd/3", pid))
		if err != nil || !os.SameFile(held, lifeline) {
			return false
		}
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.Contains(string(command), "\x00--exit-fd\x003\x00")
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !holdsLifeline(pid) {
			continue
		}
		if err := killIf(ctx, pid, holdsLifeline); err != nil {
			return fmt.Errorf("end slirp4netns: %w", err)
		}
	}
	return nil
}

// killIf kills a process and waits for it. It asks wanted once it has a handle, as the pid may have been reused.
func killIf(ctx context.Context, pid int, wanted func(pid int) bool) error {
	handle, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(handle)
	if !wanted(pid) {
		return nil
	}
	err = unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0)
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, slirpTimeout)
	defer cancel()
	for ctx.Err() == nil {
		const pollMs = 100
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, pollMs); ended > 0 {
			return nil
		}
	}
	return ctx.Err()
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
	cmd.Stderr = log
	cmd.ExtraFiles = append(cmd.ExtraFiles, signal)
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
	return fmt.Errorf("%w: slirp4netns failed: %s; fix that, or use --network none",
		ErrUnsupported, strings.Trim(string(said), "\x00\n"))
}
