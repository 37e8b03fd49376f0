package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// connect gives the container that is starting the network of its settings, and fills in its address, if any.
// The lifeline is the read end of a pipe that closes when the agent ends.
func (b *Build) connect(ctx context.Context, agent *AgentInfo, lifeline *os.File) error {
	if b.Record.Settings.Network != records.NetworkBridge {
		return nil
	}
	guest := b.guest(ctx, agent.PID, lifeline)
	guest.Guarding = func(stamp string) { agent.HostStamp = stamp }
	leased, err := b.host.Bridge.Attach(ctx, guest)
	if err != nil {
		return err
	}
	agent.Address = leased.String()
	b.host.guardOlderSandboxes(b.Name())
	return nil
}

func (b *Build) guest(ctx context.Context, agentPID int, lifeline *os.File) netns.Guest {
	return netns.Guest{
		ID: b.ID, PID: agentPID, Lifeline: lifeline, AllowPrivateNet: b.Record.Settings.AllowPrivateNet,
		Adopt: func(pid int) error { return b.Resources().Cgroup.Adopt(ctx, pid) },
	}
}

// liveAgent returns the agent of a running sandbox. Its pid counts only while the sandbox's cgroup lists it,
// as the number passes to another process once the agent has ended.
func (b *Build) liveAgent() (agent AgentInfo, live bool) {
	agent = b.Agent()
	return agent, b.Resources().Cgroup.HasAgent(agent.PID)
}

// changeNetwork brings a running sandbox to the network of its record. It goes by what the sandbox has and not by
// its settings before, so it also finishes or undoes a change that was cut short. The caller holds the name's lock.
func (b *Build) changeNetwork(ctx context.Context) error {
	wanted := b.Record.Settings.Network == records.NetworkBridge
	if !wanted && !b.Resources().Bridge {
		return nil
	}
	agent, live := b.liveAgent()
	if !live {
		return b.unlessEnded(b.errNoAgent())
	}
	if agent.Address != "" && wanted {
		return b.rewriteGuard()
	}
	lifeline, err := b.reopenLifeline(agent.PID)
	if err != nil {
		return b.unlessEnded(err)
	}
	defer lifeline.Close()
	err = b.disconnect(ctx, agent, lifeline)
	if err == nil && wanted {
		err = b.reconnect(ctx, agent, lifeline)
	}
	return b.unlessEnded(err)
}

func (b *Build) errNoAgent() error {
	return fmt.Errorf("cannot find the agent of sandbox %q; stop it, and try again", b.Name())
}

// unlessEnded drops the error of a change to a sandbox that has stopped meanwhile. Its next start reads the record.
func (b *Build) unlessEnded(err error) error {
	if err != nil && b.agentState() != Running {
		return nil
	}
	return err
}

// disconnect forgets the address first, so that an address on record is always that of a whole network.
func (b *Build) disconnect(ctx context.Context, agent AgentInfo, lifeline *os.File) error {
	taken := b.Resources()
	if !taken.Bridge {
		return nil
	}
	agent.Address = ""
	if err := b.replace(agentFile, agent); err != nil {
		return err
	}
	if err := b.host.Bridge.Disconnect(ctx, b.guest(ctx, agent.PID, lifeline)); err != nil {
		return err
	}
	taken.Bridge = false
	return b.replace(resourcesFile, taken)
}

// reconnect writes down that it takes a network before it does, as a start does.
func (b *Build) reconnect(ctx context.Context, agent AgentInfo, lifeline *os.File) error {
	taken := b.Resources()
	taken.Bridge = true
	if err := b.replace(resourcesFile, taken); err != nil {
		return err
	}
	if err := b.connect(ctx, &agent, lifeline); err != nil {
		return err
	}
	if err := b.replace(agentFile, agent); err != nil {
		return errors.Join(err, b.host.Bridge.Disconnect(context.WithoutCancel(ctx), b.guest(ctx, agent.PID, lifeline)))
	}
	return nil
}

// reopenLifeline returns a new read end of the pipe that the agent holds for as long as it lives. Root needs none.
// The agent got its files in one message, so they are numbered in that order, and the pipe follows the status file.
func (b *Build) reopenLifeline(agentPID int) (*os.File, error) {
	if os.Geteuid() == 0 {
		return nil, nil
	}
	status, err := os.Stat(b.path(agentclient.StatusFile))
	if err != nil {
		return nil, err
	}
	folder := fmt.Sprintf("/proc/%d/fd", agentPID)
	var numbers []int
	for _, name := range records.NamesIn(folder) {
		number, _ := strconv.Atoi(name)
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	pastStatus := false
	for _, number := range numbers {
		path := filepath.Join(folder, strconv.Itoa(number))
		info, err := os.Stat(path)
		if err != nil { // it was a command's, and has been closed
			continue
		}
		if pastStatus && info.Mode().Type() == os.ModeNamedPipe {
			return os.Open(path)
		}
		pastStatus = pastStatus || os.SameFile(info, status)
	}
	return nil, fmt.Errorf("cannot reach the agent of sandbox %q through /proc; stop it, and try again", b.Name())
}

// BlockedConnections returns the count of a running sandbox's guard, which lasts from its start to its stop.
func (b *Build) BlockedConnections() (int64, error) {
	agent, live := b.liveAgent()
	if !live {
		return 0, nil
	}
	count, err := netns.Blocked(agent.PID)
	count += uint64(max(b.relayRefusals(), 0))
	if agent.Address == "" { // `none` works on a host that has no nftables
		return int64(count), nil
	}
	return int64(count), b.unlessEnded(err)
}
