package netns

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// linkPrefix starts the name of every link that any root makes.
const linkPrefix = "nsb"

// lockPath orders changes by all roots, which share the host's routes and its forwarding switches.
const lockPath = "/run/nativesandbox-network.lock"

// Bridge is the network of one state root: a bridge of the kernel's for each thousand guests or so.
// It exists only while a guest is attached.
type Bridge struct {
	hash   [sha256.Size]byte // of the root's path
	name   string
	subnet netip.Prefix // the zero value means any that is free
}

// Guest is a network namespace to attach.
type Guest struct {
	// ID tells the guest from the root's others, in at most 64 letters and digits.
	ID string
	// PID is a process in the namespace.
	PID int
	// Lifeline is needed when the caller is not root: it is the read end of a
	// pipe, and the guest's slirp4netns exits when the write end is closed.
	Lifeline *os.File
	// Adopt, if set, is given the pid of the guest's slirp4netns, to move it to a cgroup that outlives the caller's.
	Adopt func(pid int) error
	// AllowPrivateNet opens ranges that the guard would refuse.
	AllowPrivateNet []netip.Prefix
	// Guarding, if set, is told what HostStamp was for the guard that Attach or Guard has put in force.
	Guarding func(hostStamp string)
}

func (g Guest) tellOf(p policy) {
	if g.Guarding != nil {
		g.Guarding(stampOf(p.host))
	}
}

// NewBridge names the bridge of a state root, and changes nothing. An empty
// subnet means that of SubnetVariable, or else one that no host route covers.
func NewBridge(root, subnet string) (*Bridge, error) {
	b := &Bridge{hash: sha256.Sum256([]byte(root))}
	b.name = linkPrefix + hex.EncodeToString(b.hash[:4])
	subnet = strings.TrimSpace(cmp.Or(subnet, os.Getenv(SubnetVariable)))
	if subnet == "" {
		return b, nil
	}
	var err error
	b.subnet, err = parseSubnet(subnet)
	return b, err
}

// Attach gives the guest its guard, and then an eth0 with an address and a
// default route. If it fails, it leaves nothing behind on the host.
func (b *Bridge) Attach(ctx context.Context, guest Guest) (netip.Addr, error) {
	if err := ctx.Err(); err != nil {
		return netip.Addr{}, err
	}
	guard, err := openGuard(guest.PID)
	if err != nil {
		return netip.Addr{}, explain(err)
	}
	defer guard.close()
	if os.Geteuid() != 0 {
		return b.attachSlirp(ctx, guest, guard)
	}
	lease, err := b.lease(guest, guard.nameServers)
	if err == nil {
		err = guard.write(lease.policy)
	}
	if err == nil {
		err = lease.configure(guest.PID)
	}
	if err != nil {
		return netip.Addr{}, errors.Join(explain(err), b.Detach(guest.ID))
	}
	guest.tellOf(lease.policy)
	return lease.address, nil
}

// Disconnect takes eth0 from a guest that goes on running, and ends the TCP connections that went through it.
// Attach can connect it again.
func (b *Bridge) Disconnect(ctx context.Context, guest Guest) error {
	outward := func(c connection) bool { return !c.remote.Addr().IsLoopback() }
	abortConnections(guest.PID, outward) // while the peers can still be told
	var err error
	if os.Geteuid() == 0 {
		err = b.Detach(guest.ID)
	} else {
		err = stopSlirp(ctx, guest)
	}
	if err != nil {
		return err
	}
	abortConnections(guest.PID, outward)
	return nil
}

// Detach frees a guest's address, if it has one, and then calls Prune.
func (b *Bridge) Detach(id string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	if err := deleteLink(b.portAlias(id)); err != nil {
		return err
	}
	return b.Prune()
}

// Prune removes the bridges and their firewall tables if no guest is attached.
// After the last bridge of any root, it puts forwarding back as it was.
func (b *Bridge) Prune() error {
	if os.Geteuid() != 0 {
		return nil
	}
	if link, err := findLink(b.name); link == nil {
		return err
	}
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	names, err := linkNames()
	if err != nil {
		return err
	}
	lastRoot := true
	for _, name := range names {
		if !strings.HasPrefix(name, b.name) {
			lastRoot = lastRoot && !isBridge(name)
			continue
		}
		if isBridge(name) {
			continue
		}
		held, err := holdsLease(name)
		if held || err != nil {
			return err
		}
	}
	return b.removeSegments(lastRoot)
}

// removeSegments needs the lock. A bridge comes before its table and goes after it, and so marks unfinished work.
func (b *Bridge) removeSegments(lastRoot bool) error {
	segments, err := b.segments(hostRoutes{})
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(segments) {
		if err := s.removeFirewall(lastRoot && s.number == 0); err != nil {
			return fmt.Errorf("remove the firewall table of %s: %w", s.name, err)
		}
		if err := deleteLink(s.name); err != nil {
			return err
		}
	}
	return nil
}

// holdsLease reports whether a port is a guest's. The caller holds the lock, under which a port is both made
// and given its alias. So one without an alias is from a call that was killed, and Detach will never find it.
// It is deleted here, as the kernel takes its time to do that after the namespace has ended.
func holdsLease(name string) (bool, error) {
	port, err := findLink(name)
	if port == nil { // one that is being deleted is listed a while longer
		return false, err
	}
	if len(port.Attrs().AltNames) > 0 {
		return true, nil
	}
	return false, deleteLink(name)
}

func explain(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		switch errno {
		case unix.EPERM, unix.EACCES, unix.EROFS:
			return fmt.Errorf("%w: %w; it needs CAP_NET_ADMIN and a writable /proc/sys, or use --network none",
				ErrUnsupported, err)
		case unix.EOPNOTSUPP, unix.EPROTONOSUPPORT, unix.ENOENT:
			const modules = "bridge veth nf_tables nft_ct nft_masq nft_nat nft_chain_nat nft_reject_ipv4 nft_fib_ipv4"
			return fmt.Errorf("%w: %w; run `modprobe -a %s`, or use --network none", ErrUnsupported, err, modules)
		case unix.EXFULL: // only an earlier release gave a bridge more addresses than ports
			return fmt.Errorf("%w: the bridge of an earlier release holds 1023 sandboxes; "+
				"stop them all and run `nativesandbox sweep`", ErrExhausted)
		}
	}
	return err
}

// lock is shared by every root on the host.
func lock() (unlock func(), err error) {
	file := flock.New(lockPath, flock.SetFlag(os.O_RDONLY|os.O_CREATE|unix.O_NOFOLLOW), flock.SetPermissions(0o600))
	if err := file.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lockPath, err)
	}
	return func() { _ = file.Unlock() }, nil
}
