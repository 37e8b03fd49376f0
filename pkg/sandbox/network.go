package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// connect gives the container that is starting the network of its settings, and returns its address, if any.
// The lifeline is the read end of a pipe that closes when the agent ends.
func (s *Sandbox) connect(ctx context.Context, agentPID int, lifeline *os.File) (address string, err error) {
	if s.record.Settings.Network != NetworkBridge {
		return "", nil
	}
	leased, err := s.m.bridge.Attach(ctx, s.guest(ctx, agentPID, lifeline))
	if err != nil {
		return "", err
	}
	s.m.guardOlderSandboxes(s.Name())
	return leased.String(), nil
}

func (s *Sandbox) guest(ctx context.Context, agentPID int, lifeline *os.File) netns.Guest {
	return netns.Guest{
		ID: s.ID(), PID: agentPID, Lifeline: lifeline, AllowPrivateNet: s.record.Settings.AllowPrivateNet,
		Adopt: func(pid int) error { return s.build.resources().Cgroup.Adopt(ctx, pid) },
	}
}

// checkRanges refuses a list of private ranges that is malformed or too long.
func checkRanges(ranges []netip.Prefix) error {
	const maxRanges = 256
	if len(ranges) > maxRanges {
		return errorOf(ErrInvalid,
			"%d private ranges are over the limit of %d; name wider ones", len(ranges), maxRanges)
	}
	for _, prefix := range ranges {
		if !prefix.IsValid() {
			return errorOf(ErrInvalid, "a private range is not valid; write it like 10.1.0.0/16")
		}
	}
	return nil
}

// liveAgent returns the agent of a running sandbox. Its pid counts only while the sandbox's cgroup lists it,
// as the number passes to another process once the agent has ended.
func (s *Sandbox) liveAgent() (agent agentInfo, live bool) {
	s.build.load(agentFile, &agent)
	return agent, s.build.resources().Cgroup.HasAgent(agent.PID)
}

// changeNetwork brings a running sandbox to the network of its record. It goes by what the sandbox has and not by
// its settings before, so it also finishes or undoes a change that was cut short. The caller holds the name's lock.
func (s *Sandbox) changeNetwork(ctx context.Context, _ settings) error {
	wanted := s.record.Settings.Network == NetworkBridge
	if !wanted && !s.build.resources().Bridge {
		return nil
	}
	agent, live := s.liveAgent()
	if !live {
		return s.unlessEnded(fmt.Errorf("cannot find the agent of sandbox %q; stop it, and try again", s.Name()))
	}
	if address, err := netip.ParseAddr(agent.Address); err == nil && wanted {
		return s.unlessEnded(s.m.bridge.Guard(s.guest(ctx, agent.PID, nil), address))
	}
	lifeline, err := s.reopenLifeline(agent.PID)
	if err != nil {
		return s.unlessEnded(err)
	}
	defer lifeline.Close()
	err = s.disconnect(ctx, agent, lifeline)
	if err == nil && wanted {
		err = s.reconnect(ctx, agent, lifeline)
	}
	return s.unlessEnded(err)
}

// unlessEnded drops the error of a change to a sandbox that has stopped meanwhile. Its next start reads the record.
func (s *Sandbox) unlessEnded(err error) error {
	if err != nil && s.build.state() != StateRunning {
		return nil
	}
	return err
}

// disconnect forgets the address first, so that an address on record is always that of a whole network.
func (s *Sandbox) disconnect(ctx context.Context, agent agentInfo, lifeline *os.File) error {
	taken := s.build.resources()
	if !taken.Bridge {
		return nil
	}
	agent.Address = ""
	if err := s.build.replace(agentFile, agent); err != nil {
		return err
	}
	if err := s.m.bridge.Disconnect(ctx, s.guest(ctx, agent.PID, lifeline)); err != nil {
		return err
	}
	taken.Bridge = false
	return s.build.replace(resourcesFile, taken)
}

// reconnect writes down that it takes a network before it does, as a start does.
func (s *Sandbox) reconnect(ctx context.Context, agent agentInfo, lifeline *os.File) (err error) {
	taken := s.build.resources()
	taken.Bridge = true
	if err := s.build.replace(resourcesFile, taken); err != nil {
		return err
	}
	if agent.Address, err = s.connect(ctx, agent.PID, lifeline); err != nil {
		return err
	}
	if err := s.build.replace(agentFile, agent); err != nil {
		return errors.Join(err, s.m.bridge.Disconnect(context.WithoutCancel(ctx), s.guest(ctx, agent.PID, lifeline)))
	}
	return nil
}

// replace is save for a build that runs, whose files other calls read without a lock.
func (b build) replace(name string, value any) error {
	return writeJSON(b.path(name+".draft"), b.path(name), value, false)
}

// reopenLifeline returns a new read end of the pipe that the agent holds for as long as it lives. Root needs none.
// The agent got its files in one message, so they are numbered in that order, and the pipe follows the status file.
func (s *Sandbox) reopenLifeline(agentPID int) (*os.File, error) {
	if os.Geteuid() == 0 {
		return nil, nil
	}
	status, err := os.Stat(s.build.path(statusFile))
	if err != nil {
		return nil, err
	}
	folder := fmt.Sprintf("/proc/%d/fd", agentPID)
	var numbers []int
	for _, name := range namesIn(folder) {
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
	return nil, fmt.Errorf("cannot reach the agent of sandbox %q through /proc; stop it, and try again", s.Name())
}

// blockedConnections returns the count of a running sandbox's guard, which lasts from its start to its stop.
func (s *Sandbox) blockedConnections() (int64, error) {
	agent, live := s.liveAgent()
	if !live {
		return 0, nil
	}
	count, err := netns.Blocked(agent.PID)
	if agent.Address == "" { // `none` works on a host that has no nftables
		return int64(count), nil
	}
	return int64(count), s.unlessEnded(err)
}
