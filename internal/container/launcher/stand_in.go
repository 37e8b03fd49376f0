package launcher

import (
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/launch"
)

// makeStandIn puts at path, read-only, a file that the sandbox sees in place of one of the kernel's. It returns the
// file open for the agent to write. The agent owns it, since only a file's owner may take a lease on it.
func (c *Container) makeStandIn(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return nil, err
	}
	if !c.Rootless {
		if err := file.Chown(c.UID+launch.AgentID, c.GID+launch.AgentID); err != nil {
			return nil, err
		}
	}
	if err := bind(path, path); err != nil {
		return nil, err
	}
	return file, makeReadOnly(path)
}
