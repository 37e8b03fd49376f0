// Package accounts looks up users and groups in a sandbox's own /etc/passwd and /etc/group, which are hostile.
package accounts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

const (
	// MaxID is the last user or group id that a sandbox can have.
	MaxID = 65535

	maxFileBytes = 8 << 20
	maxLineBytes = 4096 // of a user; a group's line lists its members
	maxGroups    = 1024
)

// Account is who a command runs as.
type Account struct {
	Name     string // empty if /etc/passwd lacks the id
	UID, GID int
	Groups   []int // with GID, in order
	Home     string
	Shell    string
}

// LookUp resolves USER[:GROUP], each a name or a number, as Docker does. A number needs no entry, and then has
// group 0 and the home /. The user has its supplementary groups unless a group is named.
func LookUp(root confined.Root, user string) (Account, error) {
	passwd, err := read(root, "/etc/passwd")
	if err != nil {
		return Account{}, err
	}
	groups, err := read(root, "/etc/group")
	if err != nil {
		return Account{}, err
	}
	return resolve(user, passwd, groups)
}

// NumericOwner reads a UID:GID of two numbers in range, which LookUp would return whatever the sandbox's files say.
func NumericOwner(user string) (owner confined.Owner, ok bool) {
	userName, groupName, _ := strings.Cut(user, ":")
	uid, hasUID := parseID(userName)
	gid, hasGID := parseID(groupName)
	return confined.Owner{UID: uid, GID: gid}, hasUID && hasGID && max(uid, gid) <= MaxID
}

func read(root confined.Root, path string) (string, error) {
	file, err := root.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", invalid("cannot read the sandbox's accounts: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", invalid("the sandbox's %s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return string(bytes.TrimPrefix(text, []byte("\ufeff"))), err
}

func resolve(user, passwd, groups string) (Account, error) {
	userName, groupName, _ := strings.Cut(user, ":")
	account, err := findUser(cmp.Or(userName, "0"), passwd)
	if err != nil {
		return Account{}, err
	}
	if groupName != "" {
		account.GID, err = findGroup(groupName, groups)
	} else if account.Name != "" {
		account.Groups = groupsOf(account.Name, groups)
	}
	if err != nil {
		return Account{}, err
	}
	if max(account.UID, account.GID) > MaxID {
		return Account{}, invalid("user %.80q has the ids %d:%d, and a sandbox's are 0 to %d",
			user, account.UID, account.GID, MaxID)
	}
	account.Groups = append(account.Groups, account.GID)
	slices.Sort(account.Groups)
	account.Groups = slices.Compact(account.Groups)
	if len(account.Groups) > maxGroups {
		return Account{}, invalid("user %.80q is in more than %d groups; name one, as USER:GROUP", user, maxGroups)
	}
	return account, nil
}

// findUser skips a line with a malformed id, where a laxer reading would make its user root.
func findUser(name, passwd string) (Account, error) {
	wanted, isNumber := parseID(name)
	for line := range strings.Lines(passwd) {
		field, ok := fields(line, 7)
		if !ok || len(line) > maxLineBytes {
			continue
		}
		uid, hasUID := parseID(field[2])
		gid, hasGID := parseID(field[3])
		matches := isNumber && uid == wanted || !isNumber && field[0] == name
		if matches && hasUID && hasGID {
			return Account{Name: field[0], UID: uid, GID: gid, Home: cmp.Or(field[5], "/"), Shell: field[6]}, nil
		}
	}
	switch {
	case name == "root" || isNumber && wanted == 0:
		return Account{Name: "root", Home: "/root"}, nil
	case isNumber:
		return Account{UID: wanted, Home: "/"}, nil
	}
	return Account{}, invalid("no user %.80q is in the sandbox's /etc/passwd; "+
		"add it with useradd, or give a number", name)
}

func findGroup(name, groups string) (int, error) {
	if gid, isNumber := parseID(name); isNumber || name == "root" {
		return gid, nil
	}
	for line := range strings.Lines(groups) {
		field, ok := fields(line, 4)
		if !ok || field[0] != name {
			continue
		}
		if gid, ok := parseID(field[2]); ok {
			return gid, nil
		}
	}
	return 0, invalid("no group %.80q is in the sandbox's /etc/group; add it with groupadd, or give a number", name)
}

func groupsOf(member, groups string) (gids []int) {
	for line := range strings.Lines(groups) {
		field, ok := fields(line, 4)
		if !ok {
			continue
		}
		gid, ok := parseID(field[2])
		if ok && gid <= MaxID && strings.Contains(","+field[3]+",", ","+member+",") {
			gids = append(gids, gid)
		}
	}
	return gids
}

// fields splits an entry into count fields, of which the first three must be there.
func fields(line string, count int) (field []string, ok bool) {
	line = strings.TrimSpace(line)
	if strings.Count(line, ":") < 2 || line[0] == '#' || strings.ContainsRune(line, 0) {
		return nil, false
	}
	field = make([]string, count)
	copy(field, strings.SplitN(line, ":", count))
	return field, true
}

func parseID(text string) (id int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 32)
	return int(number), err == nil
}

func invalid(format string, args ...any) error {
	return errkind.Errorf(errkind.ErrInvalid, "%w", fmt.Errorf(format, args...))
}
