package agent

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// maxKeptArgs is how many bytes of a command line the table keeps.
const maxKeptArgs = 1 << 10

// processTable holds the detached processes, running or ended.
type processTable struct {
	logs      logStore
	collector collector

	mutex    sync.Mutex
	entries  []*process // oldest first
	starting int        // those that have a place, and no entry yet
}

// process is a command that no connection owns.
type process struct {
	*command
	id       string
	args     [][]byte
	note     []byte
	terminal bool
	log      *outputLog
	sources  []*source
	controls chan agentproto.Control
	// slave keeps a terminal open while its process runs, which may close its own and open /dev/tty later.
	slave     *os.File
	signalled atomic.Bool // or killed

	ended  chan struct{} // closed once ending is set, and the log has all that the command wrote
	ending agentproto.Ending

	mutex sync.Mutex
	input *os.File // nil if it takes none
}

// reserve finds a place for a process, which add takes or unreserve gives back.
func (t *processTable) reserve() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	taken := t.starting
	for _, p := range t.entries {
		if !p.hasEnded() {
			taken++
		}
	}
	if taken >= agentproto.MaxProcesses {
		return failure{kind: agentproto.FailedTableFull}
	}
	t.starting++
	return nil
}

func (t *processTable) unreserve() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.starting--
}

// add gives a process its id. That is random, so that one from before a restart names no other process.
func (t *processTable) add(p *process) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.starting--
	if len(t.entries) == agentproto.MaxProcesses {
		t.forgetFirstEnded()
	}
	for p.id == "" || t.findLocked(p.id) != nil {
		p.id = fmt.Sprintf("%08x", rand.Uint32())
	}
	t.entries = append(t.entries, p)
}

// forgetFirstEnded needs the mutex. reserve has seen to it that one has ended.
// One that has left a server behind goes last, since its id is the way to that server's output and to its end.
func (t *processTable) forgetFirstEnded() {
	ended := slices.DeleteFunc(slices.Clone(t.entries), func(p *process) bool { return !p.hasEnded() })
	silent := slices.DeleteFunc(slices.Clone(ended), func(p *process) bool { return p.log.hasWriters() })
	if len(silent) > 0 {
		ended = silent
	}
	first := slices.MinFunc(ended, func(a, b *process) int { return a.endedAt().Compare(b.endedAt()) })
	first.log.discard()
	t.entries = slices.DeleteFunc(t.entries, func(p *process) bool { return p == first })
}

// find returns nil if no process has the id.
func (t *processTable) find(id string) *process {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.findLocked(id)
}

func (t *processTable) findLocked(id string) *process {
	for _, p := range t.entries {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (t *processTable) list() []*process {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.entries)
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) endedAt() time.Time { return p.started.Add(p.ending.Duration) }

func (p *process) describe() agentproto.Process {
	described := agentproto.Process{ID: p.id, PID: p.pid, Args: p.args, Terminal: p.terminal, Started: p.started}
	described.Note = p.note
	if p.hasEnded() {
		described.Ending = &p.ending
		described.OpenOutput = p.hasOpenOutput()
	}
	described.Written, described.Dropped = p.log.extent()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	described.Input = p.input != nil
	return described
}

// startOfArgs copies the start of a command line, and marks a cut with "...".
func startOfArgs(args [][]byte) (kept [][]byte) {
	room := maxKeptArgs
	for _, arg := range args {
		if len(arg) >= room {
			for room > 0 && room < len(arg) && !utf8.RuneStart(arg[room]) {
				room--
			}
			return append(kept, slices.Concat(arg[:room], []byte("...")))
		}
		kept = append(kept, bytes.Clone(arg))
		room -= len(arg) + 1
	}
	return kept
}
