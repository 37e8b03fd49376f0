// Package quota sizes a sandbox's share of the kernel's per-user quotas.
//
// The kernel charges what is used inside a user namespace to the namespace's creator as well, whatever
// ids it maps. Without a bound of its own, one sandbox could leave nothing for the caller, which is
// often the host's root, or for any other sandbox.
package quota

import (
	"os"
	"strconv"
	"strings"
)

const shares = 8

// Share returns the part of one of the caller's quotas that a sandbox may use.
func Share(whole uint64) uint64 { return max(whole/shares, 1) }

// Sysctls returns a sandbox's share of the caller's inotify quotas, as settings for its user namespace.
func Sysctls() map[string]string {
	settings := map[string]string{}
	for _, kind := range []string{"instances", "watches"} {
		own, ownErr := readNumber("/proc/sys/user/max_inotify_" + kind) // of the caller's user namespace
		host, hostErr := readNumber("/proc/sys/fs/inotify/max_user_" + kind)
		if ownErr != nil || hostErr != nil {
			continue // the kernel has no inotify
		}
		settings["user.max_inotify_"+kind] = strconv.FormatUint(Share(min(own, host)), 10)
	}
	return settings
}

func readNumber(path string) (uint64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}
