package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"golang.org/x/sys/unix"
)

// Resources are what a start takes from the kernel. They are written before they are taken.
type Resources struct {
	Cgroup cgroup.Group `json:"cgroup"`
	Bridge bool         `json:"bridge"`
}

func (f folder) cgroupName() string {
	return fmt.Sprintf("nativesandbox-%08x-%s", f.host.Records.Hash(), f.ID)
}

// Resources returns none if the file is missing or torn, as it is only before any was taken or after a power cut.
func (f folder) Resources() (taken Resources) {
	f.load(resourcesFile, &taken)
	for _, dir := range taken.Cgroup.Dirs {
		if !strings.HasSuffix(strings.TrimSuffix(dir, ".scope"), "-"+f.ID) {
			return Resources{Bridge: taken.Bridge} // never kill a cgroup that is not this build's
		}
	}
	return taken
}

// HoldsResources reports whether a start has taken anything that Halt has not given back.
func (f folder) HoldsResources() bool { return exists(f.path(resourcesFile)) }

// AgentInfo describes the agent of the latest start.
type AgentInfo struct {
	PID      int                  `json:"pid"`
	Address  string               `json:"address,omitempty"`
	Features []agentproto.Feature `json:"features,omitempty"`
	// HostStamp is the netns.HostStamp that its guard was written for.
	HostStamp string `json:"hostStamp,omitempty"`
}

// Agent returns nothing if none was started.
func (f folder) Agent() (agent AgentInfo) {
	f.load(agentFile, &agent)
	return agent
}

// Halt ends the build's processes and gives back all that it took from the kernel. Its files stay.
func (f folder) Halt(ctx context.Context, why agentproto.Status) error {
	if err := f.Mark(why); err != nil {
		return err
	}
	if exists(f.path(restrictedFile)) {
		f.flushRelay(ctx)
	}
	taken := f.Resources()
	detached := make(chan error, 1)
	if taken.Bridge {
		go func() { detached <- f.host.Bridge.Detach(f.ID) }()
	} else {
		detached <- nil
	}
	if err := errors.Join(taken.Cgroup.Destroy(ctx), <-detached); err != nil {
		return err
	}
	paths := []string{f.trustPath()}
	for _, name := range []string{
		relayReadyFile, relaySocket, restrictedFile, agentclient.SocketFile, agentFile, resourcesFile,
	} {
		paths = append(paths, f.path(name))
	}
	for _, path := range paths {
		err := unix.Unlink(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			return &fs.PathError{Op: "remove", Path: path, Err: err}
		}
	}
	return nil
}
