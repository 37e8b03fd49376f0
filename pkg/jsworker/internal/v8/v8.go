//go:build v8

// Package v8 is the thin layer over the V8 in libnode. The Makefile supplies
// the compiler's and the linker's flags, which depend on where V8 is.
package v8

/*
#cgo CXXFLAGS: -std=c++20 -fno-rtti -fno-exceptions -Wno-deprecated-declarations
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"runtime/cgo"
	"time"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// Compiling Wasm on the isolate's own thread keeps it under the task's limits.
const flags = "--no-wasm-async-compilation --stack-trace-limit=20"

// KindHalt, as the result of an op, terminates the code that called it.
const KindHalt op.Kind = C.NS_HALT

// Outcome is how an entry into JavaScript ended.
type Outcome int

// The outcomes. After HeapLimit an isolate is only fit to be closed.
const (
	Done       Outcome = C.NS_DONE
	Threw      Outcome = C.NS_THREW
	Terminated Outcome = C.NS_TERMINATED
	HeapLimit  Outcome = C.NS_HEAP_LIMIT
)

// OpHandler serves native.op for the code of a task. The arguments are valid until it returns.
type OpHandler func(id int, task uint32, args []op.Value) op.Value

var onAbort func(outOfMemory bool, message string)

// Init starts V8, once for a process. If V8 gives up it calls abort, which must not return.
func Init(abort func(outOfMemory bool, message string)) {
	onAbort = abort
	C.ns_init(C.CString(flags))
}

// Version is V8's.
func Version() string { return C.GoString(C.ns_version()) }

// Isolate is one V8 isolate with one context. Use it from one goroutine at a time, except where noted.
type Isolate struct {
	c       *C.ns_isolate
	handle  cgo.Handle
	handler OpHandler
	args    [C.NS_MAX_ARGS]op.Value
	// C has only the addresses of these.
	event  [C.NS_EVENT_ARGS]op.Value
	result op.Value
}

func allocate(handler OpHandler) *Isolate {
	iso := &Isolate{handler: handler}
	iso.handle = cgo.NewHandle(iso)
	iso.c = C.ns_allocate(C.uintptr_t(iso.handle))
	return iso
}

// Snapshot boots the prelude once for each profile, and returns a snapshot of them all.
func Snapshot(boot string, profiles []string, handler OpHandler) ([]byte, error) {
	builder := allocate(handler)
	defer builder.Close()
	texts := []*C.char{C.CString(boot)}
	for _, profile := range profiles {
		texts = append(texts, C.CString(profile))
	}
	ok := C.ns_snapshot(builder.c, texts[0], &texts[1], C.int(len(profiles)))
	for _, text := range texts {
		C.free(unsafe.Pointer(text))
	}
	if !ok {
		return nil, builder.Thrown()
	}
	return builder.output(), nil
}

// New restores a profile from a snapshot, which must be mapped memory that outlives the isolate.
// A heap of 0 bytes means V8's own limit.
func New(snapshot []byte, profile int, heapBytes int64, handler OpHandler) (*Isolate, error) {
	iso := allocate(handler)
	outcome := C.ns_restore(
		iso.c,
		(*C.char)(unsafe.Pointer(&snapshot[0])),
		C.int(len(snapshot)),
		C.int(profile),
		C.size_t(heapBytes),
	)
	if Outcome(outcome) == Done {
		return iso, nil
	}
	defer iso.Close()
	if Outcome(outcome) == Threw {
		return nil, iso.Thrown()
	}
	return nil, errors.New("the heap limit leaves no room for the runtime itself")
}

// Dispatch delivers an event to the prelude, runs microtasks, and says how much CPU time that took.
func (iso *Isolate) Dispatch(kind int, task uint32, a, b, c op.Value) (Outcome, time.Duration) {
	iso.setEvent(a, b, c)
	outcome := C.ns_dispatch(iso.c, C.int(kind), C.uint32_t(task))
	iso.event = [C.NS_EVENT_ARGS]op.Value{}
	iso.result = op.Value{}
	return Outcome(outcome), time.Duration(iso.c.cpu_nanos)
}

// Thrown describes the exception behind Threw.
func (iso *Isolate) Thrown() error { return errors.New(string(iso.output())) }

// CodeCache compiles a unit of the prelude for native.compileUnit.
func (iso *Isolate) CodeCache(name string, source []byte) ([]byte, error) {
	iso.setEvent(
		op.Value{Kind: op.KindString, Data: []byte(name)},
		op.Value{Kind: op.KindString, Data: source},
		op.Value{},
	)
	if Outcome(C.ns_code_cache(iso.c)) != Done {
		return nil, iso.Thrown()
	}
	return iso.output(), nil
}

// HeapBytes is what the heap and the ArrayBuffers hold.
func (iso *Isolate) HeapBytes() int64 { return int64(C.ns_heap_bytes(iso.c)) }

// Terminate asks the running event to stop. Any goroutine may call it.
func (iso *Isolate) Terminate() { C.ns_terminate(iso.c) }

// EventCPU is the CPU time of the running event so far, or 0. Any goroutine may call it.
func (iso *Isolate) EventCPU() time.Duration { return time.Duration(C.ns_event_cpu(iso.c)) }

// SampleTask returns the task whose code was running just after the previous call
// in this event, or else the event's own. Any goroutine may call it.
func (iso *Isolate) SampleTask() uint32 { return uint32(C.ns_sample_task(iso.c)) }

// Close frees the isolate.
func (iso *Isolate) Close() {
	C.ns_free(iso.c)
	iso.handle.Delete()
}

func (iso *Isolate) setEvent(a, b, c op.Value) {
	iso.event = [...]op.Value{a, b, c}
	for i, value := range iso.event {
		iso.c.event[i] = toC(value)
	}
}

func (iso *Isolate) output() []byte { return append([]byte(nil), fromC(&iso.c.result).Data...) }

func toC(value op.Value) C.ns_value {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(value.Data)))
	return C.ns_value{
		kind:   C.int32_t(value.Kind),
		number: C.double(value.Number),
		data:   C.uintptr_t(address),
		size:   C.size_t(len(value.Data)),
	}
}

func fromC(value *C.ns_value) op.Value {
	converted := op.Value{Kind: op.Kind(value.kind), Number: float64(value.number)}
	if value.size > 0 {
		converted.Data = unsafe.Slice(*(**byte)(unsafe.Pointer(&value.data)), value.size)
	}
	return converted
}

//export nsOp
func nsOp(owner C.uintptr_t, id C.int, task C.uint32_t, count C.int) {
	iso := cgo.Handle(owner).Value().(*Isolate)
	for i := range count {
		iso.args[i] = fromC(&iso.c.args[i])
	}
	iso.result = iso.handler(int(id), uint32(task), iso.args[:count])
	iso.c.result = toC(iso.result)
	clear(iso.args[:count])
}

//export nsAbort
func nsAbort(outOfMemory C.bool, message *C.char) { onAbort(bool(outOfMemory), C.GoString(message)) }
