package confined

import (
	"io/fs"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// Owner is a user and a group, numbered as on the side that has the file.
type Owner = rights.Owner

// SandboxIDs returns the ids of a file, which the host's kernel gave, as the sandbox sees them.
func (r Root) SandboxIDs(hostUID, hostGID int) (uid, gid int) {
	owner, _ := r.ownerOf(hostUID, hostGID)
	return owner.UID, owner.GID
}

// ownerOf is SandboxIDs, and also says whether both ids are the sandbox's.
func (r Root) ownerOf(hostUID, hostGID int) (Owner, bool) {
	if r.UID == 0 { // the caller works in the numbers that it sees
		return Owner{UID: hostUID, GID: hostGID}, true
	}
	ids := userns.MapOf(r.UID, r.GID)
	uid, hasUID := ids.Users.Inside(hostUID)
	gid, hasGID := ids.Groups.Inside(hostGID)
	return Owner{UID: uid, GID: gid}, hasUID && hasGID
}

func (Host) ownerOf(uid, gid int) (Owner, bool) { return Owner{UID: uid, GID: gid}, true }

// sourceOwner returns the owner that a copy is to keep, or nil.
func (c Copy) sourceOwner(source fs.FileInfo) *Owner {
	if !c.KeepOwners {
		return nil
	}
	stat := source.Sys().(*syscall.Stat_t)
	owner, _ := c.From.ownerOf(int(stat.Uid), int(stat.Gid))
	if _, toHost := c.To.(Host); !toHost && max(owner.UID, owner.GID) >= userns.Count {
		return &Owner{UID: userns.Overflow, GID: userns.Overflow}
	}
	return &owner
}

// replacedOwner returns the owner of a file that a copy replaces, or nil. A copy on the host is the caller's.
func (c Copy) replacedOwner(replaced unix.Statx_t) *Owner {
	_, toHost := c.To.(Host)
	owner, ok := c.To.ownerOf(int(replaced.Uid), int(replaced.Gid))
	if toHost || !ok {
		return nil
	}
	return &owner
}

// giveTo gives a file to its owner, if it has another. A nil owner changes nothing.
func giveTo(side Side, owner *Owner, dir int, name string) error {
	if owner == nil {
		return nil
	}
	stat, err := statAt(dir, name)
	if current, _ := side.ownerOf(int(stat.Uid), int(stat.Gid)); err != nil || current == *owner {
		return err
	}
	return rights.Chown(dir, name, owner.UID, owner.GID)
}
