package userns

import (
	"slices"

	"github.com/moby/sys/user"
)

// isMapped reports whether this process's own user namespace has a range of ids, by its uid_map or gid_map.
// Inside one that lacks it, /etc/subuid is the outer host's, and newuidmap would fail.
func isMapped(mapFile string, first int) bool {
	lines, err := user.ParseIDMapFile("/proc/self/" + mapFile)
	holds := func(line user.IDMap) bool { return line.ID <= int64(first) && int64(first)+Count <= line.ID+line.Count }
	return err != nil || slices.ContainsFunc(lines, holds)
}
