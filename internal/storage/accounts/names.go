package accounts

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

const maxNameBytes = 256

// Names gives the names of a sandbox's users, or of its groups, by id.
type Names map[int]string

// ReadNames has no names for a file that cannot be read.
func ReadNames(root confined.Root) (users, groups Names) {
	passwd, _ := read(root, "/etc/passwd")
	group, _ := read(root, "/etc/group")
	return namesIn(passwd), namesIn(group)
}

func namesIn(file string) Names {
	names := Names{}
	for line := range strings.Lines(file) {
		field, ok := fields(line, 4)
		if !ok || len(field[0]) > maxNameBytes {
			continue
		}
		id, ok := parseID(field[2])
		if ok && id <= MaxID && names[id] == "" {
			names[id] = strings.Clone(field[0]) // or it would keep the whole file in memory
		}
	}
	return names
}

// Of returns the id itself if it has no name, as ls does.
func (n Names) Of(id int) string { return cmp.Or(n[id], strconv.Itoa(id)) }
