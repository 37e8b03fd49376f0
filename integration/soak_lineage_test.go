//go:build integration

package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// lineageFiles are in the workspace and in the root, which are saved apart.
var lineageFiles = [...]string{"/workspace/a", "/workspace/d/b", "/workspace/d/c", "/opt/e", "/opt/d/f"}

// contents has the first line of each of lineageFiles, or nothing for one that is not there.
type contents [len(lineageFiles)]string

// readContents says "torn" for a file that is not all there.
var readContents = `for file in ` + strings.Join(lineageFiles[:], " ") + `; do
	first=; [ ! -e $file ] || { { read first; read padding; } <$file && [ ${#padding} = 9000 ] || first=torn; }
	echo "$first"
done`

// lineage is a client that changes a sandbox, saves it, restores it and moves on to its forks. It knows what each
// must hold. A call that did not succeed may have taken effect or not, but never in part.
type lineage struct {
	*soak
	random *rand.Rand
	// try makes a call that may be cut short or refused.
	try func(args ...string) (stdout string, succeeded bool)
	// look is try for a call that checks.
	look func(args ...string) (stdout string, succeeded bool)

	number, turns int
	name          string
	holds         contents
	snapshots     map[string]contents
}

func (s *soak) newLineage(number int) *lineage {
	l := &lineage{soak: s, random: clientRandom(number), number: number, snapshots: map[string]contents{}}
	l.name = l.newName("box")
	s.create(l.name, "--network", "none")
	return l
}

func (l *lineage) newName(kind string) string {
	return fmt.Sprintf("%s-%d-%d", kind, l.number, l.turns)
}

func (l *lineage) insist(args ...string) (stdout string) {
	l.persist(fmt.Sprint(args), func() (succeeded bool) {
		stdout, succeeded = l.look(args...)
		return succeeded
	})
	return stdout
}

// read returns what a command finds, which must be one of those allowed.
func (l *lineage) read(command []string, allowed ...contents) (found contents) {
	copy(found[:], strings.Split(l.insist(append(command, "sh", "-c", readContents)...), "\n"))
	if !slices.Contains(allowed, found) && !l.t.Failed() {
		l.t.Errorf("%q finds %q; want one of %q", command, found, allowed)
	}
	l.count("checks")
	return found
}

// settle learns what the sandbox holds after a call that was to change it.
func (l *lineage) settle(wanted contents, succeeded bool) {
	allowed := []contents{wanted}
	if !succeeded {
		allowed = append(allowed, l.holds)
		l.insist("create", l.name) // it may have been left dead
	}
	l.holds = l.read([]string{"exec", l.name}, allowed...)
}

func (l *lineage) checkSnapshot(name string) {
	l.read([]string{"run", "--from", name, "--network", "none"}, l.snapshots[name])
}

func (l *lineage) isListed(name string, list ...string) bool {
	return strings.Contains(l.insist(append(list, "--json")...), `"`+name+`"`)
}

func (l *lineage) turn() {
	l.turns++
	const mostSnapshots = 3
	saved := slices.Sorted(maps.Keys(l.snapshots))
	switch dice := l.random.IntN(100); {
	case dice < 30:
		l.change()
	case dice < 55:
		l.fork()
	case dice < 60:
		l.try("sweep")
	case dice < 65:
		l.try("images", "prune")
	case len(saved) == 0 || dice < 85 && len(saved) < mostSnapshots:
		l.save()
	case dice < 85:
		l.forget(saved[l.random.IntN(len(saved))])
	default:
		name := saved[l.random.IntN(len(saved))]
		_, succeeded := l.try("snapshot", "restore", l.name, name)
		l.settle(l.snapshots[name], succeeded)
		l.count("restores")
	}
}

// change replaces or removes one file, in one step. It is never killed, since its command could then run late.
func (l *lineage) change() {
	i := l.random.IntN(len(lineageFiles))
	wanted := l.holds
	wanted[i] = l.newName("text")
	script := `mkdir -p "${0%/*}" && env printf '%s\n%09000d\n' "$1" 0 >"$0.new" && mv "$0.new" "$0"`
	if l.random.IntN(4) == 0 {
		wanted[i] = ""
		script = `rm -f "$0"`
	}
	_, succeeded := l.look("exec", l.name, "sh", "-c", script, lineageFiles[i], wanted[i])
	l.settle(wanted, succeeded)
	l.count("changes")
}

func (l *lineage) save() {
	name := l.newName("saved")
	if _, succeeded := l.try("snapshot", "create", l.name, name); succeeded || l.isListed(name, "snapshot", "ls") {
		l.snapshots[name] = l.holds
		l.count("snapshots")
	}
}

// forget first checks the snapshot, which has by now outlived sandboxes and other snapshots that shared its layers.
func (l *lineage) forget(name string) {
	l.checkSnapshot(name)
	if _, succeeded := l.try("snapshot", "rm", name); succeeded || !l.isListed(name, "snapshot", "ls") {
		delete(l.snapshots, name)
	}
}

func (l *lineage) fork() {
	child := l.newName("box")
	_, succeeded := l.try("fork", l.name, child)
	if !succeeded {
		l.read([]string{"exec", l.name}, l.holds)
		if !l.isListed(child, "ls") {
			return
		}
	}
	for parent := l.name; l.isListed(parent, "ls"); {
		l.try("rm", parent)
	}
	l.name = child
	l.settle(l.holds, succeeded)
	l.count("forks")
}

func (l *lineage) checkAll() {
	l.read([]string{"exec", l.name}, l.holds)
	for name := range l.snapshots {
		l.checkSnapshot(name)
	}
}
