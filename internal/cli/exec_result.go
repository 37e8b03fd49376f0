package cli

import (
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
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
	b.kept, b.truncated = append(b.kept, data[:room]...), b.truncated || room < len(data)
	return len(data), nil
}

func printResult(result sandbox.Result, stdout, stderr *cappedBuffer) error {
	if stdout.truncated || stderr.truncated {
		printer.Notef("--json holds the first %v of each stream, and the rest was dropped; leave it out to get them whole", units.Bytes(maxCaptured))
	}
	fields := []printer.Field{{Name: "exitCode", Value: result.ExitCode}, {Name: "reason", Value: result.Reason}}
	if name := unix.SignalName(result.Signal); name != "" {
		fields = append(fields, printer.Field{Name: "signal", Value: name})
	}
	return printer.Object(os.Stdout, append(fields, []printer.Field{
		{Name: "pidsLimitHit", Value: result.PidsLimitHit},
		{Name: "oomKilled", Value: result.OOMKilled},
		{Name: "stdout", Value: printer.LongText(stdout.kept)},
		{Name: "stderr", Value: printer.LongText(stderr.kept)},
		{Name: "stdoutTruncated", Value: stdout.truncated},
		{Name: "stderrTruncated", Value: stderr.truncated},
		{Name: "durationMs", Value: result.Duration.Milliseconds()},
		{Name: "cpuTimeMs", Value: result.CPUTime.Milliseconds()},
		{Name: "peakMemoryBytes", Value: result.PeakMemory.Bytes()},
	}...))
}

// explainEnding names on stderr every ending but a plain exit.
func explainEnding(sb *sandbox.Sandbox, command sandbox.Command, result sandbox.Result) {
	raise := func(flag string) string {
		if sb.Info().Temporary {
			return "raise it with " + flag
		}
		return "raise it with `nativesandbox update " + sb.Name() + " " + flag + " ...`"
	}
	if result.OOMKilled {
		victim := "a process of the command"
		if result.Reason == sandbox.ReasonOOM {
			victim = "the command"
		}
		printer.Notef("oom: %s was killed, out of memory at the limit of %v; %s", victim, units.Bytes(sb.Info().Limits.MemoryBytes), raise("--memory"))
	}
	if result.PidsLimitHit {
		printer.Notef("the command ran into the pids limit of %d; %s", sb.Info().Limits.Pids, raise("--pids"))
	}
	switch result.Reason {
	case sandbox.ReasonTimeout:
		printer.Notef("timeout: the command and all that it started were killed after %v; raise it with --timeout", command.Timeout)
	case sandbox.ReasonSignal:
		if result.Signal != syscall.SIGPIPE { // a reader that has seen enough is no news
			printer.Notef("signal: the command was ended by signal %d (%v)", int(result.Signal), result.Signal)
		}
	case sandbox.ReasonDiskFull:
		printer.Notef("disk-full: the sandbox's processes were ended before they could fill the state folder's disk; " +
			"its files are kept, so remove some")
	case sandbox.ReasonCancelled:
		printer.Notef("cancelled: the command and all that it started were killed")
	case sandbox.ReasonStopped, sandbox.ReasonRebuilt, sandbox.ReasonRemoved:
		if sb.Info().State == sandbox.StateExpired {
			printer.Notef("%s: sandbox %s reached its --max-lifetime while the command ran", result.Reason, sb.Name())
		} else {
			printer.Notef("%s: sandbox %s was %[1]s while the command ran", result.Reason, sb.Name())
		}
	}
}
