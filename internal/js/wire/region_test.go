package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func socketPair(t *testing.T) (near, far *os.File) {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	near, far = os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far")
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// sharingHost returns a host that is not yet serving, and its worker's socket.
func sharingHost(t *testing.T) (*Conn, *os.File) {
	t.Helper()
	near, far := socketPair(t)
	host := New(near, Options{Host: true})
	if err := host.ShareMemory(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	return host, far
}

// greetedWorker returns a worker that has its region, and reads no more.
func greetedWorker(t *testing.T, socket *os.File) *Conn {
	t.Helper()
	worker := New(socket, Options{})
	if err := worker.readGreeting(socket); err != nil || worker.outbound == nil {
		t.Fatalf("no region: %v", err)
	}
	t.Cleanup(worker.releaseMemory)
	return worker
}

func TestFragmentsKeepTheirOrderWhenTheSlotsRunOut(t *testing.T) {
	host, socket := sharingHost(t)
	worker := greetedWorker(t, socket)
	const streams, each = regionSlots, 3
	message := func(stream, i int) []byte {
		return bytes.Repeat([]byte{byte(stream), byte(i)}, worthASlot/2+stream*100)
	}
	var receivers []*Stream
	for stream := range streams {
		receivers = append(receivers, open(t, host, ""))
		sender := worker.newStream(receivers[stream].id)
		for i := range each {
			if !sender.TrySend(message(stream, i), false) {
				t.Fatal("no room")
			}
		}
	}
	if _, free := worker.outbound.put(message(0, 0)); free {
		t.Fatal("the slots were not used")
	}
	go worker.Flush()
	go func() { _ = host.Serve() }()
	for stream, receiver := range receivers {
		for i := range each {
			if got, err := receiver.Receive(); !bytes.Equal(got, message(stream, i)) {
				t.Fatalf("message %d of stream %d: %d bytes, %v", i, stream, len(got), err)
			}
		}
	}
	for range regionSlots {
		if _, free := worker.outbound.put(message(0, 0)); !free {
			t.Fatal("a slot was not freed")
		}
	}
}

func TestAWorkerCannotChangeAMessageThatHasArrived(t *testing.T) {
	host, socket := sharingHost(t)
	worker := greetedWorker(t, socket)
	go func() { _ = host.Serve() }()
	receiver := open(t, host, "")
	want := bytes.Repeat([]byte("a"), maxFragment)
	worker.newStream(receiver.id).TrySend(want, true)
	worker.Flush()
	got, err := receiver.Receive()
	clear(worker.outbound)
	if !bytes.Equal(got, want) {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestEachWorkerHasAFreshRegion(t *testing.T) {
	for range 2 {
		host, socket := sharingHost(t)
		defer host.releaseMemory()
		memory := greetedWorker(t, socket).outbound
		if !bytes.Equal(memory, make([]byte, regionSize)) {
			t.Fatal("the region has been written to")
		}
		copy(memory, bytes.Repeat([]byte("x"), regionSize))
	}
}

func TestARegionCannotBeResized(t *testing.T) {
	r, fd, err := newRegion()
	if err != nil {
		t.Fatal(err)
	}
	defer r.unmap()
	defer unix.Close(fd)
	for _, size := range []int64{0, regionSize - 1, regionSize + 1} {
		if err := unix.Ftruncate(fd, size); !errors.Is(err, unix.EPERM) {
			t.Errorf("to %d bytes: %v", size, err)
		}
	}
	// A worker can still drop the pages, which then read as zeros.
	r[regionSize-1] = 1
	if err := unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, regionSize); err != nil {
		t.Fatal(err)
	}
	if r[regionSize-1] != 0 {
		t.Error("the page is still there")
	}
}

func badReferences() map[string][]byte {
	flood := opened()
	for range window/maxFragment + 1 {
		flood = appendReference(flood, 2, flagMessage, 0, maxFragment)
	}
	return map[string][]byte{
		"a slot past the last":     appendReference(opened(), 2, 0, regionSlots, 1),
		"a slot that would wrap":   appendReference(opened(), 2, 0, 1<<30, 1),
		"more than a slot holds":   appendReference(opened(), 2, 0, regionSlots-1, maxFragment+1),
		"a negative size":          appendReference(opened(), 2, 0, 0, -1),
		"a bad slot of no stream":  appendReference(opened(), 4, 0, regionSlots, 1),
		"half a reference":         binary.LittleEndian.AppendUint32(appendHeader(opened(), 4, 2, kindShared, 0), 0),
		"references past a window": flood,
	}
}

func TestABadReferenceCutsTheWorkerOff(t *testing.T) {
	for name, input := range badReferences() {
		if err := serve(input); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := region(nil).take(make([]byte, referenceSize), true); !errors.Is(err, ErrProtocol) {
		t.Errorf("with no region: %v", err)
	}
}
