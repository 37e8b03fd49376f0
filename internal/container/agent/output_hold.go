package agent

import "slices"

const (
	// holdWindow is how far a process may get ahead of an attached reader before it has to wait.
	holdWindow = 128 << 10
	// maxHeldBytes bounds the store even when all of it is held. An ending empties the process's pipes
	// into its log whatever the window, and a process can enlarge those. A reader then sees a gap.
	maxHeldBytes = 2 * maxAllLogsBytes
)

// logHold keeps a log from dropping what one reader has yet to get. The store's mutex guards it.
type logHold struct {
	log    *outputLog
	offset int64
}

// hold starts at the end of what has been written.
func (l *outputLog) hold() *logHold {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	h := &logHold{log: l, offset: l.written}
	l.holds = append(l.holds, h)
	return h
}

// advance says that the reader has all before offset.
func (h *logHold) advance(offset int64) {
	h.log.store.mutex.Lock()
	defer h.log.store.mutex.Unlock()
	h.offset = offset
}

func (h *logHold) release() {
	l := h.log
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	l.holds = slices.DeleteFunc(l.holds, func(other *logHold) bool { return other == h })
	l.freeIfUnwanted()
}

// firstHeld returns the index of the oldest chunk that a reader still needs. It needs the store's mutex.
func (l *outputLog) firstHeld() int {
	slowest := l.written
	for _, h := range l.holds {
		slowest = min(slowest, h.offset)
	}
	return l.chunkAt(slowest)
}

// isAhead reports whether the process must wait for a reader.
func (l *outputLog) isAhead() bool {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	held := l.chunks[l.firstHeld():]
	return len(held) > 0 && int(l.written-held[0].offset)+len(held)*chunkOverhead >= holdWindow
}

// trim drops the oldest output, after a write to one log, until all limits are met. When the store is
// full the largest log pays, so that a flood does not empty a quiet one. It needs the mutex.
func (s *logStore) trim(grown *outputLog) {
	for grown.cost > maxLogBytes && grown.firstHeld() > 0 {
		grown.dropOldest()
	}
	for s.cost > maxAllLogsBytes {
		largest := s.largest(func(l *outputLog) bool { return l.firstHeld() > 0 })
		if largest == nil {
			break
		}
		largest.dropOldest()
	}
	for s.cost > maxHeldBytes {
		s.largest(func(*outputLog) bool { return true }).dropOldest()
	}
}

// largest returns nil if no log is eligible.
func (s *logStore) largest(eligible func(*outputLog) bool) (found *outputLog) {
	for _, l := range s.logs {
		if (found == nil || l.cost > found.cost) && eligible(l) {
			found = l
		}
	}
	return found
}
