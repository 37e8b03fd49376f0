package agent

import (
	"bytes"
	"strconv"
	"testing"
)

// keptOutput reads a log as a client does, and returns where its output starts.
func keptOutput(log *outputLog, offset int64) (start int64, kept []byte) {
	start = log.read(offset).Offset
	for output := log.read(offset); len(output.Data) > 0; output = log.read(offset) {
		kept = append(kept, output.Data...)
		offset = output.Offset + int64(len(output.Data))
	}
	return start, kept
}

func TestALogKeepsItsLatestOutputAndCountsTheRest(t *testing.T) {
	log := new(logStore).newLog()
	var all []byte
	for i := 0; len(all) < 3*maxLogBytes; i++ {
		line := []byte(strconv.Itoa(i) + "\n")
		all = append(all, line...)
		log.write(line, false)
	}
	written, dropped := log.extent()
	start, kept := keptOutput(log, 0)
	expect(t, "written", written, int64(len(all)))
	expect(t, "start", start, dropped)
	expect(t, "is the end of the output", bytes.Equal(kept, all[dropped:]), true)
	expect(t, "is near the limit", len(kept) > maxLogBytes*3/4 && len(kept) <= maxLogBytes, true)
	_, kept = keptOutput(log, written-3)
	expect(t, "from an offset", string(kept), string(all[written-3:]))
}

func TestAlternatingStreamsPayForTheirChunks(t *testing.T) {
	log := new(logStore).newLog()
	for i := range 100_000 {
		log.write([]byte{'x'}, i%2 == 1)
	}
	expect(t, "chunks are bounded", len(log.chunks) <= maxLogBytes/chunkOverhead, true)
	expect(t, "the last is stderr", log.read(99_999).Stderr, true)
	expect(t, "the one before is stderr", log.read(99_998).Stderr, false)
}

func TestFloodsShareTheTotalAndSpareAQuietLog(t *testing.T) {
	var store logStore
	quiet := store.newLog()
	quiet.write([]byte("listening"), false)
	for range 40 {
		store.newLog().write(make([]byte, maxLogBytes), false)
	}
	total := 0
	for _, log := range store.logs {
		_, kept := keptOutput(log, 0)
		total += len(kept)
	}
	expect(t, "within the total", total <= maxAllLogsBytes, true)
	_, kept := keptOutput(quiet, 0)
	expect(t, "the quiet log", string(kept), "listening")
	for len(store.logs) > 0 {
		log := store.logs[0]
		log.discard()
		log.write([]byte("late"), false)
	}
	expect(t, "cost of no logs", store.cost, 0)
}

func TestAHeldLogLosesNothingAndHoldsItsWriterBack(t *testing.T) {
	log := new(logStore).newLog()
	hold := log.hold()
	log.write(make([]byte, holdWindow/2), false)
	expect(t, "is ahead within the window", log.isAhead(), false)
	log.write(make([]byte, 2*maxLogBytes), false)
	expect(t, "is ahead past it", log.isAhead(), true)
	log.discard()
	start, kept := keptOutput(log, 0)
	expect(t, "start", start, 0)
	expect(t, "kept", len(kept), holdWindow/2+2*maxLogBytes)
	hold.advance(int64(len(kept)))
	expect(t, "is ahead of a reader that has it all", log.isAhead(), false)
	hold.release()
	expect(t, "cost once nobody wants it", log.store.cost, 0)
}

func TestReadersThatAreBehindCostBoundedMemory(t *testing.T) {
	var store logStore
	for range 50 {
		log := store.newLog()
		log.hold()
		log.write(make([]byte, maxLogBytes), false)
	}
	expect(t, "within the bound", store.cost <= maxHeldBytes, true)
}
