package cli

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// maxCaptured is how much of each stream --json holds.
const maxCaptured = 8 << 20

// cappedBuffer keeps the start of what is written to it.
type cappedBuffer struct {
	kept      []byte
	truncated bool
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.kept == nil {
		// The kernel gives memory only to the part that is written, while a slice that grows leaves copies behind.
		b.kept = make([]byte, 0, maxCaptured)
	}
	room := min(len(data), maxCaptured-len(b.kept))
	b.kept = append(b.kept, data[:room]...)
	b.truncated = b.truncated || room < len(data)
	return len(data), nil
}

// explainEnding names on stderr every ending but a plain exit.
func explainEnding(describeSandbox func() sandbox.Info, timeout time.Duration, ending api.Ending) {
	explainLimitsHit(describeSandbox, ending)
	switch ending.Reason {
	case sandbox.ReasonTimeout:
		const note = "timeout: the command and all that it started were killed after %v; raise it with --timeout"
		printer.Notef(note, timeout)
	case sandbox.ReasonSignal:
		if number := ending.SignalNumber; number != syscall.SIGPIPE { // a reader that has seen enough is no news
			printer.Notef("signal: the command was ended by signal %d (%v)", int(number), number)
		}
	case sandbox.ReasonDiskFull:
		printer.Notef("disk-full: the sandbox's processes were ended before they could fill " +
			"the state folder's disk; its files are kept, so remove some")
	case sandbox.ReasonCancelled:
		printer.Notef("cancelled: the command and all that it started were killed")
	case sandbox.ReasonStopped, sandbox.ReasonRebuilt, sandbox.ReasonRemoved:
		info := describeSandbox()
		if info.State == sandbox.StateExpired {
			printer.Notef("%s: sandbox %s reached its --max-lifetime while the command ran", ending.Reason, info.Name)
		} else {
			printer.Notef("%s: sandbox %s was %[1]s while the command ran", ending.Reason, info.Name)
		}
	}
}

func explainLimitsHit(describeSandbox func() sandbox.Info, ending api.Ending) {
	if !ending.OOMKilled && !ending.PidsLimitHit {
		return
	}
	info := describeSandbox()
	remedy := func(flag string) string {
		if info.Temporary {
			return "raise it with " + flag
		}
		return "raise it with `nativesandbox update " + info.Name + " " + flag + " ...`"
	}
	if ending.OOMKilled {
		victim := "a process of the command"
		if ending.Reason == sandbox.ReasonOOM {
			victim = "the command"
		}
		limit := units.Bytes(info.Limits.MemoryBytes)
		printer.Notef("oom: %s was killed, out of memory at the limit of %v; %s", victim, limit, remedy("--memory"))
	}
	if ending.PidsLimitHit {
		printer.Notef("the command ran into the pids limit of %d; %s", info.Limits.Pids, remedy("--pids"))
	}
}

// printEnding prints the ending as JSON, with the captured streams before its figures.
func printEnding(ending api.Ending, stdout, stderr *cappedBuffer) error {
	ending.Message = "" // a reason goes to stderr
	fields, err := printer.FieldsOf(ending)
	if err != nil {
		return err
	}
	figures := slices.IndexFunc(fields, func(field printer.Field) bool { return field.Name == "durationMs" })
	return printer.Object(os.Stdout, slices.Insert(fields, figures, capturedFields(stdout, stderr)...))
}

// capturedFields also says on stderr if a stream was too long.
func capturedFields(stdout, stderr *cappedBuffer) []printer.Field {
	if stdout.truncated || stderr.truncated {
		const note = "--json holds the first %v of each stream, and the rest was dropped; " +
			"leave it out to get them whole"
		printer.Notef(note, units.Bytes(maxCaptured))
	}
	return []printer.Field{
		{Name: "stdout", Value: printer.LongText(stdout.kept)},
		{Name: "stderr", Value: printer.LongText(stderr.kept)},
		{Name: "stdoutTruncated", Value: stdout.truncated},
		{Name: "stderrTruncated", Value: stderr.truncated},
	}
}
