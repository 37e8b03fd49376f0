package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// subordinate holds the first ids of a user's ranges: see subuid(5).
type subordinate struct{ uid, gid int }

// HasManyIDs says whether the caller's sandboxes have Count ids, and not only their root.
func HasManyIDs() bool { return WhyOneID() == nil }

// WhyOneID says what the caller lacks for HasManyIDs, with the remedy.
func WhyOneID() error {
	if os.Geteuid() == 0 {
		return nil
	}
	_, err := findSubordinate()
	return err
}

var findSubordinate = sync.OnceValues(func() (subordinate, error) {
	names := []string{strconv.Itoa(os.Geteuid())}
	if caller, err := user.Current(); err == nil {
		names = append(names, caller.Username)
	}
	users, _ := os.ReadFile("/etc/subuid") // a missing file grants nothing
	groups, _ := os.ReadFile("/etc/subgid")
	found := subordinate{firstRange(string(users), names), firstRange(string(groups), names)}
	if found.uid == 0 || found.gid == 0 {
		return subordinate{}, fmt.Errorf("you have no range of %d ids in /etc/subuid and /etc/subgid; "+
			"add one with `sudo usermod --add-subuids FIRST-LAST --add-subgids FIRST-LAST $USER`", Count)
	}
	if !isMapped("uid_map", found.uid) || !isMapped("gid_map", found.gid) {
		return subordinate{}, errors.New("this user namespace lacks your range in /etc/subuid; run outside it")
	}
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			return subordinate{}, fmt.Errorf("%s is not installed; install the uidmap package", program)
		}
	}
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set == 1 {
		return subordinate{}, errors.New("newuidmap cannot work under no-new-privileges; run without that")
	}
	return found, nil
})

// firstRange returns the start of the first range of one of the names that is large enough, or 0.
func firstRange(table string, names []string) int {
	for line := range strings.Lines(table) {
		field := strings.Split(strings.TrimSpace(line), ":")
		if len(field) != 3 || !slices.Contains(names, field[0]) {
			continue
		}
		first, firstErr := strconv.ParseUint(field[1], 10, 32)
		count, countErr := strconv.ParseUint(field[2], 10, 32)
		if firstErr == nil && countErr == nil && count >= Count-1 {
			return int(first)
		}
	}
	return 0
}
