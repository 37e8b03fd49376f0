package bundle

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
)

// Helper is the program that does a Job: it reads one on stdin and writes an Outcome to stdout, both as gobs.
const Helper = "nativesandbox-bundler"

// The helper's limits. Each MiB of source that it reads adds to those of memory and time, so that
// a program of MaxTotalBytes fits, and a few hostile lines get no more than a small program needs.
const (
	MaxMemoryBytes    = 2 << 30
	MemoryBytesPerMiB = 48 << 20
	MaxStackBytes     = 128 << 20
	MaxDuration       = time.Minute
	DurationPerMiB    = 2 * time.Second
)

// ExitTimeout is the helper's status when its time is up.
const ExitTimeout = 124

// JobVersion changes whenever Job or Outcome does.
const JobVersion = 2

// Job is one build. Its sources are beneath Root, or in Graph, or else Text.
type Job struct {
	Version     int
	Entry       string
	Entrypoints []string
	Workflow    bool

	Define, Alias map[string]string

	Root  string
	Graph *Graph
	Text  string
}

// Outcome is what became of a Job.
type Outcome struct {
	Program *Program
	Inputs  []string // for Options.OnInput
	Error   string
}

// StartError says that the helper could not be started, which is no fault of the sources.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// InProcess, if it is set, does jobs in place of the helper, without its limits. Only package bundletest sets it.
var InProcess func(Job) Outcome

func (job Job) run(options Options) (*Program, error) {
	job.Version = JobVersion
	job.Entrypoints = options.Entrypoints
	job.Workflow = options.Workflow
	job.Define = options.Define
	job.Alias = options.Alias
	var outcome Outcome
	if InProcess != nil {
		outcome = InProcess(job)
	} else if err := job.inHelper(options.Libexec, &outcome); err != nil {
		return nil, err
	}
	for _, file := range outcome.Inputs {
		if options.OnInput != nil {
			options.OnInput(file)
		}
	}
	if outcome.Program == nil {
		return nil, errors.New(outcome.Error)
	}
	return outcome.Program, nil
}

func (job Job) inHelper(dir string, outcome *Outcome) error {
	path, err := libexec.Find(dir, Helper)
	if err != nil {
		return StartError{err}
	}
	var request bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(job); err != nil {
		return err
	}
	helper := exec.Command(path)
	helper.Stdin = &request
	helper.Dir = "/"
	helper.Env = []string{"GOTRACEBACK=none"}
	reply, err := helper.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("%s: %s", job.Entry, whyHelperEnded(exit))
	} else if err != nil {
		return StartError{fmt.Errorf("starting %s: %w", path, err)}
	}
	return gob.NewDecoder(bytes.NewReader(reply)).Decode(outcome)
}

func whyHelperEnded(exit *exec.ExitError) string {
	said := string(exit.Stderr)
	switch {
	case exit.ExitCode() == ExitTimeout:
		return fmt.Sprintf("bundling it took longer than the limit of %.0f s, and %.0f s for each MiB of source",
			MaxDuration.Seconds(), DurationPerMiB.Seconds())
	case strings.Contains(said, "stack overflow"):
		return "it, or a module that it imports, nests too deeply to be bundled"
	// Go's collector does not check the allocation of its own work queue, and crashes there instead.
	case strings.Contains(said, "out of memory"),
		strings.Contains(said, "cannot allocate"),
		strings.Contains(said, "runtime.(*spanQueue)"):
		return fmt.Sprintf("bundling it took more than the limit of %d GiB of memory, and %d MiB for each of source",
			MaxMemoryBytes>>30, MemoryBytesPerMiB>>20)
	}
	return fmt.Sprintf("%s failed with %v: %.200s", Helper, exit, strings.TrimSpace(said))
}
