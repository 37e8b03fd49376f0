package jsproto

import "path"

// The files of a runtime folder.
const (
	RuntimeInfoFile = "runtime.json"
	LoaderFile      = "ld.so"
	LibraryFolder   = "lib"
	WorkerFile      = "nativesandbox-worker"
)

// RuntimeInfo describes a runtime folder.
type RuntimeInfo struct {
	Digest string `json:"digest"` // of all its files
	V8     string `json:"v8"`
}

// WorkerArgs starts the worker of a runtime folder through its own loader, which works in any root.
func WorkerArgs(dir string, args ...string) []string {
	return append([]string{
		path.Join(
			dir,
			LoaderFile,
		),
		"--inhibit-cache",
		"--library-path",
		path.Join(dir, LibraryFolder),
		path.Join(dir, WorkerFile),
	}, args...)
}

// WorkerEnv keeps an image's variables from loading its libraries into the worker.
func WorkerEnv() []string { return []string{"LD_PRELOAD=", "LD_AUDIT="} }
