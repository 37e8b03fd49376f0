package agent

import (
	"cmp"
	"slices"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// The agent's memory is outside the workloads' limit, so what it keeps for them is bounded.
const (
	maxLogBytes     = 1 << 20
	maxAllLogsBytes = 16 << 20

	chunkBytes = 16 << 10
	// chunkOverhead is charged for each chunk, since a process that alternates its streams makes tiny ones.
	chunkOverhead = 96
)

// logStore holds the output of all detached processes.
type logStore struct {
	mutex sync.Mutex
	logs  []*outputLog
	cost  int
}

// outputLog is the latest output of one process. The store's mutex guards it.
type outputLog struct {
	store     *logStore
	chunks    []chunk
	cost      int
	written   int64
	holds     []*logHold
	writers   int           // the sources that some process still has open
	discarded bool          // it is freed once it has no holds
	changed   chan struct{} // closed at the next change; nil if nobody waits
}

// chunk is a run of one stream. Its bytes never change, so a reader can use them without the mutex.
type chunk struct {
	offset int64
	data   []byte
	stderr bool
}

func (s *logStore) newLog() *outputLog {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	log := &outputLog{store: s}
	s.logs = append(s.logs, log)
	return log
}

// write keeps data, and drops the oldest output to make room.
func (l *outputLog) write(data []byte, stderr bool) {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	if l.isUnwanted() {
		return
	}
	for part := range slices.Chunk(data, chunkBytes) {
		l.add(part, stderr)
	}
	l.store.trim(l)
	l.wakeLocked()
}

func (l *outputLog) add(data []byte, stderr bool) {
	if !l.lastChunkTakes(len(data), stderr) {
		l.chunks = append(l.chunks, chunk{offset: l.written, stderr: stderr})
		l.charge(chunkOverhead)
	}
	last := &l.chunks[len(l.chunks)-1]
	before := cap(last.data)
	last.data = append(last.data, data...)
	l.charge(cap(last.data) - before)
	l.written += int64(len(data))
}

func (l *outputLog) lastChunkTakes(size int, stderr bool) bool {
	if len(l.chunks) == 0 {
		return false
	}
	last := l.chunks[len(l.chunks)-1]
	return last.stderr == stderr && len(last.data)+size <= chunkBytes
}

func (l *outputLog) dropOldest() {
	l.charge(-chunkOverhead - cap(l.chunks[0].data))
	l.chunks[0] = chunk{}
	l.chunks = l.chunks[1:]
}

func (l *outputLog) charge(bytes int) {
	l.cost += bytes
	l.store.cost += bytes
}

// discard frees the log once its attached readers have left, and drops all that is written to it after that.
func (l *outputLog) discard() {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	l.discarded = true
	l.freeIfUnwanted()
}

func (l *outputLog) isUnwanted() bool { return l.discarded && len(l.holds) == 0 }

// freeIfUnwanted needs the store's mutex.
func (l *outputLog) freeIfUnwanted() {
	if !l.isUnwanted() {
		return
	}
	l.charge(-l.cost)
	l.chunks = nil
	l.store.logs = slices.DeleteFunc(l.store.logs, func(other *outputLog) bool { return other == l })
}

// extent returns how much was written, and how much of its start is gone.
func (l *outputLog) extent() (written, dropped int64) {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	if len(l.chunks) == 0 {
		return l.written, l.written
	}
	return l.written, l.chunks[0].offset
}

// read returns the first output that is kept from offset on. It has no data if there is none.
func (l *outputLog) read(offset int64) agentproto.Output {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	index := l.chunkAt(offset)
	if index == len(l.chunks) {
		return agentproto.Output{Offset: l.written}
	}
	found := l.chunks[index]
	start := max(offset, found.offset)
	return agentproto.Output{Offset: start, Data: found.data[start-found.offset:], Stderr: found.stderr}
}

// chunkAt returns the index of the first chunk that has output from offset on. It needs the store's mutex.
func (l *outputLog) chunkAt(offset int64) int {
	index, _ := slices.BinarySearchFunc(l.chunks, offset, func(c chunk, offset int64) int {
		lastByte := c.offset + int64(len(c.data)) - 1
		return cmp.Compare(lastByte, offset)
	})
	return index
}

// countWriters notes that sources were opened, or with a negative number, closed.
func (l *outputLog) countWriters(more int) {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	l.writers += more
	l.wakeLocked()
}

func (l *outputLog) hasWriters() bool {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	return l.writers > 0
}

// nextChange returns a channel that is closed at the next write, or when the log's process changes its state.
func (l *outputLog) nextChange() <-chan struct{} {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

func (l *outputLog) wake() {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	l.wakeLocked()
}

func (l *outputLog) wakeLocked() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}
