package netns

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// The objects in a guard's table.
const (
	refusedSet     = "refused"
	nameServersSet = "nameservers"
	hostSet        = "host"
	blockedCounter = "blocked"
)

var errNoBridge = errors.New("the sandbox's bridge is not in this network namespace; call from the one that it was " +
	"started in, or stop it")

func guardTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nativesandbox"}
}

// guard is the firewall in a guest's own namespace. There it is the same with root and without, it judges one
// guest whatever address that uses, a reload of the host's firewall leaves it alone, and it ends with the guest.
type guard struct {
	conn      *nftables.Conn
	installed bool
	// policy is what it held when it was opened. Its name servers never change, as the guest's resolv.conf does not.
	policy
}

// Guard brings the guard of an attached guest up to date with its AllowPrivateNet and the host's addresses, and ends
// the connections that it no longer allows. It also repairs the host's side, as Attach does.
func (b *Bridge) Guard(guest Guest, address netip.Addr) error {
	guard, err := openGuard(guest.PID)
	if err != nil {
		return explain(err)
	}
	defer guard.close()
	want, err := b.policyOf(guest, address, guard.policy)
	if err != nil {
		return err
	}
	if !guard.refused.Equal(want.refused) {
		if err := guard.write(want); err != nil {
			return explain(err)
		}
		abortConnections(guest.PID, func(c connection) bool {
			wasRefused := guard.refused.Contains(c.remote.Addr()) // so it can only be the host's call
			isLocal := c.remote.Addr().IsLoopback()
			return !want.allows(c.remote) && !wasRefused && !isLocal && !c.accepted
		})
	}
	guest.tellOf(want)
	if os.Geteuid() != 0 {
		return nil
	}
	inUse := *b
	inUse.subnet = netip.Prefix{} // the guest is on the bridge as it is, whatever subnet this caller would choose
	return explain(inUse.whileEnsured(func(host *ensured) error {
		s, err := segmentOf(address, host.segments)
		if err != nil {
			return err
		}
		return s.setTrusted(host.firewall, address, want.opensPublicHostAddress())
	}))
}

// Guarded changes nothing, and reports whether the guard of an attached guest is up to date.
func (b *Bridge) Guarded(guest Guest, address netip.Addr) (bool, error) {
	guard, err := openGuard(guest.PID)
	if err != nil {
		return false, explain(err)
	}
	defer guard.close()
	want, err := b.policyOf(guest, address, guard.policy)
	if errors.Is(err, errNoBridge) { // from here, the host's addresses cannot be told
		return guard.installed, nil
	} else if err != nil {
		return false, err
	}
	return guard.refused.Equal(want.refused), nil
}

// Blocked returns how many connections and datagrams the guard has refused in the namespace of a process.
func Blocked(pid int) (uint64, error) {
	conn, err := dialGuest(pid)
	if err != nil {
		return 0, err
	}
	defer closeLater(conn)
	var blocked uint64
	for _, table := range []*nftables.Table{guardTable(), restrictionTable()} {
		counter, err := readCounter(conn, table)
		if err != nil {
			return 0, err
		}
		if counter != nil {
			blocked += counter.Packets
		}
	}
	return blocked, nil
}

// readCounter returns nil if the table is not there.
func readCounter(conn *nftables.Conn, table *nftables.Table) (*nftables.CounterObj, error) {
	objects, err := conn.GetObjects(table)
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's firewall: %w", err)
	}
	for _, object := range objects {
		counter, ok := object.(*nftables.CounterObj)
		if ok && counter.Name == blockedCounter {
			return counter, nil
		}
	}
	return nil, nil
}

// policyOf returns the policy that an attached guest should have in place of the one before.
func (b *Bridge) policyOf(guest Guest, address netip.Addr, before policy) (policy, error) {
	routes, err := readRoutes()
	if err != nil {
		return policy{}, err
	}
	if os.Geteuid() != 0 {
		// The caller may see other addresses than slirp4netns does, from another namespace, so none is forgotten.
		near := slirpNeighbours(address)
		near.host = before.host
		return newPolicy(guest, routes, near, before.nameServers), nil
	}
	segments, err := b.segments(routes)
	if err != nil {
		return policy{}, err
	}
	s, err := segmentOf(address, segments)
	if err != nil {
		return policy{}, err
	}
	return newPolicy(guest, routes, bridgeNeighbours(s.subnet), before.nameServers), nil
}

// dialGuest connects to nftables in the namespace of a process. Do not list tables or chains with it:
// those calls compare the reply's port id with that of the socket which moveToGuest has replaced.
func dialGuest(pid int) (*nftables.Conn, error) {
	return nftables.New(nftables.AsLasting(), nftables.WithSockOptions(func(conn *netlink.Conn) error {
		return moveToGuest(conn, unix.NETLINK_NETFILTER, pid)
	}))
}

func openGuard(pid int) (*guard, error) {
	conn, err := dialGuest(pid)
	if err != nil {
		return nil, fmt.Errorf("reach the sandbox's firewall: %w", err)
	}
	g := &guard{conn: conn}
	if err := g.read(); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *guard) close() { closeLater(g.conn) }

func (g *guard) read() error {
	counter, err := readCounter(g.conn, guardTable())
	if err != nil {
		return err
	}
	g.installed = counter != nil
	if g.installed {
		g.refused, err = readSet(g.conn, guardTable(), refusedSet)
		if err != nil {
			return err
		}
		g.host, err = readSet(g.conn, guardTable(), hostSet)
		if err != nil {
			return err
		}
		g.nameServers, err = readSet(g.conn, guardTable(), nameServersSet)
		return err
	}
	found, err := hostDNS()
	var servers netipx.IPSetBuilder
	for _, server := range found.servers {
		servers.Add(server)
	}
	g.policy = policy{refused: &netipx.IPSet{}, host: &netipx.IPSet{}, nameServers: buildSet(&servers)}
	return err
}

// write puts a policy in force in one transaction. Only the sets ever change, so the counter runs on.
func (g *guard) write(p policy) error {
	table := guardTable()
	if !g.installed {
		g.conn.AddTable(table)
	}
	err := errors.Join(
		writeSet(g.conn, table, refusedSet, p.refused),
		writeSet(g.conn, table, nameServersSet, p.nameServers),
		writeSet(g.conn, table, hostSet, p.host))
	if err != nil {
		return err
	}
	if !g.installed {
		addGuardRules(g.conn, table)
	}
	if err := g.conn.Flush(); err != nil {
		return fmt.Errorf("set up the sandbox's firewall: %w", err)
	}
	return nil
}

// addGuardRules judges each packet and not only a connection's first, so a grant that is taken back ends at once.
func addGuardRules(conn *nftables.Conn, table *nftables.Table) {
	conn.AddObj(&nftables.CounterObj{Table: table, Name: blockedCounter})

	// Tracking the loopback would slow it, and fill the kernel's table with connections that need no judging.
	// A relay's replies must be tracked, to get back the address that the guest had asked for.
	addChain(conn, hookedChain(table, "untracked", nftables.ChainHookOutput, nftables.ChainPriorityRaw),
		slices.Concat(addressIn(sourceOffset, expr.CmpOpEq, netip.PrefixFrom(relayAddress(), 32)), accept()),
		slices.Concat(linkIs(expr.MetaKeyOIFNAME, loopbackLink), []expr.Any{&expr.Notrack{}}))

	toNameServer := addressInSet(destinationOffset, nameServersSet)
	addChain(conn, hookedChain(table, "output", nftables.ChainHookOutput, nftables.ChainPriorityFilter),
		slices.Concat(linkIs(expr.MetaKeyOIFNAME, loopbackLink), accept()),
		slices.Concat(addressOutsideSet(destinationOffset, refusedSet), accept()),
		slices.Concat(directionIs(replyDirection), accept()),
		slices.Concat(wasDiverted(), accept()),
		slices.Concat(toNameServer, portIs(unix.IPPROTO_UDP, destinationPortOffset, dnsPort), accept()),
		slices.Concat(toNameServer, portIs(unix.IPPROTO_TCP, destinationPortOffset, dnsPort), accept()),
		// This tells the peer of a connection that is no longer allowed. A workload cannot put data in it.
		slices.Concat(resetOfEstablished(), accept()),
		// A reset for a stray packet would end the connection that it strayed from.
		slices.Concat(invalid(), drop()),
		countAsBlocked(),
		resetTCP(),
		prohibit())

	fromNameServer := addressInSet(sourceOffset, nameServersSet)
	addChain(conn, hookedChain(table, "input", nftables.ChainHookInput, nftables.ChainPriorityFilter),
		slices.Concat(linkIs(expr.MetaKeyIIFNAME, loopbackLink), accept()),
		slices.Concat(directionIs(originalDirection), addressInSet(sourceOffset, hostSet), accept()),
		slices.Concat(directionIs(originalDirection), drop()),
		slices.Concat(addressOutsideSet(sourceOffset, refusedSet), accept()),
		// A router on a private address may have to say that a packet is too big.
		slices.Concat(stateIs(expr.CtStateBitRELATED), accept()),
		slices.Concat(fromNameServer, portIs(unix.IPPROTO_UDP, sourcePortOffset, dnsPort), accept()),
		slices.Concat(fromNameServer, portIs(unix.IPPROTO_TCP, sourcePortOffset, dnsPort), accept()),
		drop())
}
