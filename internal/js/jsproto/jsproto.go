// Package jsproto is what the host and a JavaScript worker say to each other on
// wire streams. The host opens two kinds:
//
//   - ServiceLoad, one for each program. The host sends Settings as JSON, the code,
//     the source map, and each file that Settings.Files names; later, any number of
//     Pool values. The worker sends Reports. Closing the stream unloads the program.
//   - ServiceTask, one for each script run, request or invocation. Its messages are
//     between the host and the program's runner. The worker ends the stream when
//     the task finishes, and resets it with one of the codes below if it cannot.
//
// The worker opens a stream for each call of a host service, such as fetch.
package jsproto

import (
	"encoding/binary"
	"time"
)

// The streams that the host opens.
const (
	ServiceLoad = "load"
	ServiceTask = ""
)

// Profile names a set of globals.
type Profile string

// The profiles, each set up by the prelude unit profiles/<name>.
const (
	ProfileFunction Profile = "function"
	ProfileWorkflow Profile = "workflow"
)

// Why a task or a program failed.
const (
	CodeTimeout   = "timeout"
	CodeCPULimit  = "cpu-limit"
	CodeHeapLimit = "heap-limit"
	// CodeInterrupted is for a task that was lost when another in its isolate hit a limit.
	CodeInterrupted = "interrupted"
	// CodeException is for a runner that threw; the message is the error with its stack.
	CodeException = "exception"
	// CodeCapacity means that the pool has no room for another task.
	CodeCapacity = "capacity"
	// CodeOOM and CodeCrashed are for a worker that died; the host supplies them.
	CodeOOM     = "oom"
	CodeCrashed = "crashed"
)

// The statuses of a worker that ends itself.
const (
	ExitHeapLimit = 70 // V8 aborted for want of memory
	ExitStuck     = 71 // code was still running a second after its limit fired
	ExitCrashed   = 72 // V8 aborted for another reason
)

// Limits bound a program. Zero turns off HeapMiB, CPUTime or WallClock; a zero quota allows no bytes.
type Limits struct {
	HeapMiB       int           `json:"heapMiB"`   // for each isolate; ArrayBuffers get as much again
	CPUTime       time.Duration `json:"cpuTime"`   // for each task
	WallClock     time.Duration `json:"wallClock"` // for each task
	VFSTotalBytes int64         `json:"vfsTotalBytes"`
	VFSFileBytes  int64         `json:"vfsFileBytes"`
}

// BackgroundPeriod is how often background work, which belongs to no task, gets a task's CPU time and
// outbound calls anew. It also gets them with each task that starts.
const BackgroundPeriod = time.Minute

// DefaultLimits returns the limits that hold where the user set none.
func DefaultLimits() Limits {
	return Limits{
		HeapMiB:       128,
		CPUTime:       50 * time.Second,
		WallClock:     time.Minute,
		VFSTotalBytes: 10 << 20,
		VFSFileBytes:  5 << 20,
	}
}

// Pool sizes a program's set of isolates.
type Pool struct {
	Min int `json:"min"` // kept when idle
	Max int `json:"max"` // default 1
	// TasksPerIsolate is how many tasks an isolate takes before the pool grows; default 256.
	TasksPerIsolate int           `json:"tasksPerIsolate"`
	IdleTimeout     time.Duration `json:"idleTimeout"` // default 30 s
	// Cores is how many isolates can run at once; default Max. More are only for when those are full or held up.
	Cores int `json:"cores,omitempty"`
	// SingleUse gives each task a new isolate, which ends with it.
	SingleUse bool `json:"singleUse"`
}

// Settings describe a program. The prelude sees them as `program`.
type Settings struct {
	Name    string  `json:"name"`
	Profile Profile `json:"profile"`
	Runner  string  `json:"runner"` // the prelude unit that runs tasks, such as "runners/script"
	Limits  Limits  `json:"limits"`
	Pool    Pool    `json:"pool"`
	// Stdio sends console output to the worker's stdout and stderr, whole, rather than into Reports.
	Stdio bool              `json:"stdio"`
	Env   map[string]string `json:"env"`
	Args  []string          `json:"args"`
	// Options are for the runner and other units to define.
	Options map[string]any `json:"options"`

	Entry string   `json:"entry"`
	Files []string `json:"files,omitempty"`
}

// Report is a message from the worker about a program. The first one says that it has loaded.
type Report struct {
	Logs    []Log  `json:"logs,omitempty"`
	Dropped int    `json:"dropped,omitempty"` // log entries, because they came too fast
	Stats   *Stats `json:"stats,omitempty"`
}

// LevelDropped marks a Log that is no console call: it tells why background work was stopped.
const LevelDropped = "dropped"

// Log is one console call.
type Log struct {
	Level string `json:"level"` // debug, log, info, warn or error; or LevelDropped
	Label string `json:"label"` // of its task, such as a request's id
	Text  string `json:"text"`
}

// Stats are a program's figures since it was loaded.
type Stats struct {
	Isolates      int           `json:"isolates"`
	HeapBytes     int64         `json:"heapBytes"`
	PeakHeapBytes int64         `json:"peakHeapBytes"`
	CPUTime       time.Duration `json:"cpuTime"`
	ColdStarts    int           `json:"coldStarts"`
	ColdStartTime time.Duration `json:"coldStartTime"` // of them all
}

// AppendTask encodes the header of a task's stream: text and bytes for the runner's start.
func AppendTask(out, head, body []byte) []byte {
	return append(append(binary.LittleEndian.AppendUint32(out, uint32(len(head))), head...), body...)
}

// ParseTask undoes AppendTask.
func ParseTask(header []byte) (head, body []byte, ok bool) {
	if len(header) < 4 || int64(binary.LittleEndian.Uint32(header)) > int64(len(header)-4) {
		return nil, nil, false
	}
	end := 4 + binary.LittleEndian.Uint32(header)
	return header[4:end], header[end:], true
}
