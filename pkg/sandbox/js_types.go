package sandbox

import (
	"io"
	"net/netip"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// NoLimit turns off a Script's CPUTime or Timeout.
const NoLimit time.Duration = -1

// Script is a JavaScript or TypeScript module to run in a V8 isolate. It sees a
// virtual file system, and none of its sandbox's files.
type Script struct {
	// File is the module's path on the host. It and what it imports must be beneath SourceRoot,
	// which by default is the nearest folder with a package.json or a manifest, or else File's own.
	File       string
	SourceRoot string
	// Code is TypeScript to run in place of a File. It can import only built-in modules.
	Code string

	Args []string // process.argv, from its third element
	Env  []string // KEY=VALUE, for process.env; laid over the sandbox's
	// Stdout and Stderr get the console. A nil one is the null device.
	Stdout, Stderr io.Writer

	Heap        units.Size    // default 128 MiB, in whole MiB; ArrayBuffers get as much again
	NoHeapLimit bool          // leaves only the sandbox's memory limit
	CPUTime     time.Duration // default 50 s
	Timeout     time.Duration // by the wall clock; default 60 s
	VFSTotal    *units.Size   // of all virtual files; default 10 MiB
	VFSFile     *units.Size   // of one; default 5 MiB

	// AllowPrivateNet lists the private ranges that fetch and sockets may reach. By default there are none.
	AllowPrivateNet []netip.Prefix
	// DisableSSRFProtection lets them reach every address that the host can.
	DisableSSRFProtection bool

	// OnCompiled is called once, when the compiler has ended or will not be started. That may be after RunJS returns.
	OnCompiled func() `json:"-"`
}

// ScriptResult says how a script ended. Its ExitCode is 1 after an uncaught exception or
// an error in the source, which Stderr describes; 124 at a time limit; and 137 at a memory limit.
type ScriptResult struct {
	Result
	// Message names the limit that ended the script, or why its worker died. Otherwise it is empty.
	Message string
}
