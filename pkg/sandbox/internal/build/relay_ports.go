package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// picksFile, in the folder of a name, holds the host port that was picked for each that asks for any.
// So it stays the same from one start or build to the next, for as long as it is free.
const picksFile = "ports.json"

// PublishedPorts returns the ports of the record, with the host ports that were last picked.
func (b *Build) PublishedPorts() []records.Port {
	ports := slices.Clone(b.Record.Settings.Publish)
	if !slices.ContainsFunc(ports, asksForAny) {
		return ports
	}
	var picks map[string]uint16
	if encoded, err := os.ReadFile(b.Entry.Path(picksFile)); err == nil {
		_ = json.Unmarshal(encoded, &picks) // without them, new ones are picked
	}
	for i, port := range ports {
		if asksForAny(port) {
			ports[i].HostPort = int(picks[port.String()])
		}
	}
	return ports
}

func asksForAny(port records.Port) bool { return port.HostPort == 0 }

func (b *Build) savePicks(ports []records.Port) error {
	if slices.Equal(ports, b.PublishedPorts()) {
		return nil
	}
	picks := map[string]int{}
	for i, asked := range b.Record.Settings.Publish {
		if asksForAny(asked) {
			picks[asked.String()] = ports[i].HostPort
		}
	}
	encoded, err := json.Marshal(picks)
	if err != nil {
		return err
	}
	draft := b.Entry.Path(picksFile + ".draft")
	if err := os.WriteFile(draft, encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, b.Entry.Path(picksFile))
}

// syncPorts gives the relay the ports of the record. While a build that this one replaces holds any,
// it only proves that the others are free, and reports that it has published none.
func (b *Build) syncPorts(ctx context.Context) (published bool, err error) {
	state, err := b.findRelay(ctx)
	if errors.Is(err, errNoRelay) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if held := b.portsOfOtherBuilds(ctx); len(held) > 0 {
		return false, b.checkPortsAreFree(held)
	}
	ports := b.PublishedPorts()
	if err := b.releaseMovedPorts(ctx, state.Listeners, ports); err != nil {
		return false, err
	}
	var listeners []*os.File
	defer func() { agentproto.CloseAll(listeners) }()
	request := relayproto.Request{Publish: []relayproto.Port{}}
	for i := range ports {
		if !slices.Contains(state.Listeners, ports[i].Host()) {
			listener, err := b.listen(&ports[i], asksForAny(b.Record.Settings.Publish[i]))
			if err != nil {
				return false, err
			}
			listeners = append(listeners, listener)
		}
		request.Publish = append(request.Publish, relayproto.Port{Host: ports[i].Host(), Port: uint16(ports[i].Port)})
	}
	if err := b.savePicks(ports); err != nil {
		return false, err
	}
	_, err = b.askRelay(ctx, request, listeners...)
	return err == nil, err
}

// releaseMovedPorts closes the listeners whose port number is wanted on another address, which they could block.
func (b *Build) releaseMovedPorts(ctx context.Context, held []netip.AddrPort, wanted []records.Port) error {
	var moved []netip.AddrPort
	for _, listener := range held {
		isSame := func(port records.Port) bool { return port.Host() == listener }
		hasNumber := func(port records.Port) bool { return port.Host().Port() == listener.Port() }
		if !slices.ContainsFunc(wanted, isSame) && slices.ContainsFunc(wanted, hasNumber) {
			moved = append(moved, listener)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	_, err := b.askRelay(ctx, relayproto.Request{Release: moved})
	return err
}

// portsOfOtherBuilds returns the numbers of the host ports that the name's other builds hold.
func (b *Build) portsOfOtherBuilds(ctx context.Context) map[int]bool {
	held := map[int]bool{}
	for _, id := range records.NamesIn(b.Entry.Path("builds")) {
		if id == b.ID {
			continue
		}
		state, _ := b.host.folder(b.Entry, id).askRelay(ctx, relayproto.Request{}) // most have no relay
		for _, listener := range state.Listeners {
			held[int(listener.Port())] = true
		}
	}
	return held
}

// checkPortsAreFree keeps a rebuild from ending the old build for a new one that cannot have its ports.
func (b *Build) checkPortsAreFree(except map[int]bool) error {
	for _, port := range b.Record.Settings.Publish {
		if except[port.HostPort] {
			continue
		}
		listener, err := b.listen(&port, false)
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

// listen takes a port of the host, and fills in the one that the kernel picks.
func (b *Build) listen(port *records.Port, anyWillDo bool) (*os.File, error) {
	network := "tcp4"
	if port.Address.Is6() {
		network = "tcp6"
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(port.Host()))
	if errors.Is(err, syscall.EADDRINUSE) && anyWillDo {
		port.HostPort = 0
		listener, err = net.ListenTCP(network, net.TCPAddrFromAddrPort(port.Host()))
	}
	if err != nil {
		return nil, b.cannotPublish(*port, err)
	}
	defer listener.Close()
	port.HostPort = listener.Addr().(*net.TCPAddr).Port
	return listener.File()
}

func (b *Build) cannotPublish(port records.Port, err error) error {
	problem := fmt.Sprintf("cannot publish port %d of sandbox %q on %s", port.Port, b.Name(), port.Host())
	other := "give --publish another"
	if b.CheckCurrent() == nil {
		other = fmt.Sprintf("give it another with `nativesandbox update %s --publish`", b.Name())
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return errkind.Errorf(errkind.ErrInUse, "%s, which is already in use; "+
			"free that port, or %s, such as 0:%d for any that is free", problem, other, port.Port)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return errkind.Errorf(errkind.ErrInvalid, "%s, since the host has no such address; %s", problem, other)
	case errors.Is(err, syscall.EACCES):
		return errkind.Errorf(errkind.ErrInvalid, "%s, since only root may take so low a port; %s", problem, other)
	}
	return fmt.Errorf("%s: %w", problem, err)
}
