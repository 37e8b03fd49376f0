package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// LogOptions say which of a detached process's output to read, and where it goes.
type LogOptions struct {
	// A nil stream is left out. A terminal's output goes to Stdout.
	Stdout, Stderr io.Writer
	// Offset skips so many bytes of both streams together. Pass the NextOffset of an earlier call.
	Offset int64
	// Follow goes on until the process ends.
	Follow bool
	// OnDropped is called at each place where output is missing, because the sandbox keeps only the latest.
	OnDropped func(bytes int64)
}

// LogResult says how far Logs got. It is valid beside an error.
type LogResult struct {
	NextOffset   int64
	DroppedBytes int64   // that were asked for, and no longer kept
	Result       *Result // nil if the process still ran
}

// Logs copies the output that the sandbox has kept. A slow writer never holds up the process.
func (d *Detached) Logs(ctx context.Context, options LogOptions) (LogResult, error) {
	if options.Offset < 0 {
		return LogResult{}, errorOf(ErrInvalid, "offset %d is negative; use 0 for the start", options.Offset)
	}
	request := agentproto.Request{Op: agentproto.OpLogs, Offset: options.Offset, Follow: options.Follow}
	return d.receive(ctx, request, options)
}

// Wait returns once the process has ended. If ctx ends first, the process runs on.
func (d *Detached) Wait(ctx context.Context) (Result, error) {
	return d.resultIn(d.receive(ctx, agentproto.Request{Op: agentproto.OpWait}, LogOptions{}))
}

// resultIn returns the ending that a read to the end must have met.
func (d *Detached) resultIn(read LogResult, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	if read.Result == nil {
		return Result{}, fmt.Errorf("the agent did not say how process %s ended", d.id)
	}
	return *read.Result, nil
}

// receive makes a request that Outputs answer.
func (d *Detached) receive(ctx context.Context, request agentproto.Request, options LogOptions) (LogResult, error) {
	c, err := d.call(ctx, request)
	if err != nil {
		return LogResult{NextOffset: options.Offset}, err
	}
	defer c.Close()
	return d.readOutputs(ctx, c, options)
}

// readOutputs reads the Outputs that follow a reply.
func (d *Detached) readOutputs(ctx context.Context, c *agentclient.Call, options LogOptions) (LogResult, error) {
	read := LogResult{NextOffset: options.Offset}
	defer context.AfterFunc(ctx, func() { _ = c.Conn.SetDeadline(time.Now()) })()
	for {
		var output agentproto.Output
		files, err := c.Conn.Receive(&output)
		agentproto.CloseAll(files)
		if ctx.Err() != nil {
			return read, ctx.Err()
		}
		if err != nil {
			read.Result, err = d.resultOfCutOff(c)
			return read, err
		}
		if err := read.take(output, options); err != nil {
			return read, fmt.Errorf("write the process's output: %w", err)
		}
		if output.Ending != nil {
			read.Result = new(resultOf(*output.Ending, c.Status()))
		}
		if output.Last {
			return read, nil
		}
	}
}

func (r *LogResult) take(output agentproto.Output, options LogOptions) error {
	if gap := output.Offset - r.NextOffset; gap > 0 {
		r.DroppedBytes += gap
		if options.OnDropped != nil {
			options.OnDropped(gap)
		}
	}
	r.NextOffset = output.Offset + int64(len(output.Data))
	to := options.Stdout
	if output.Stderr {
		to = options.Stderr
	}
	if to == nil || len(output.Data) == 0 {
		return nil
	}
	_, err := to.Write(output.Data)
	return err
}

// resultOfCutOff names the ending of a process whose sandbox ended during the call.
func (d *Detached) resultOfCutOff(c *agentclient.Call) (*Result, error) {
	process := c.Reply.Processes[0]
	if process.Ending != nil {
		return nil, agentclient.CutOffError{Status: c.Status()} // it is the output that was cut off
	}
	if reasonFor(c.Status()) == "" {
		return nil, d.sandbox.build.NotRunning(build.Dead)
	}
	ending := agentproto.Ending{Status: syscall.WaitStatus(syscall.SIGKILL), Duration: time.Since(process.Started)}
	return new(resultOf(ending, c.Status())), nil
}

// Input writes to the standard input or the terminal of a detached process. Several can be open at once.
type Input struct {
	file     *os.File
	terminal bool
}

// OpenInput needs a process that was started with KeepStdin or a Terminal. The caller closes the Input.
func (d *Detached) OpenInput(ctx context.Context) (*Input, error) {
	c, err := d.call(ctx, agentproto.Request{Op: agentproto.OpOpenInput})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return &Input{file: c.Files[0], terminal: c.Reply.Processes[0].Terminal}, nil
}

// CloseStdin ends the process's standard input, once every Input is closed too. A terminal has no such end.
func (d *Detached) CloseStdin(ctx context.Context) error {
	_, err := d.ask(ctx, agentproto.Request{Op: agentproto.OpCloseInput})
	return err
}

// Write waits while the process does not read. Close ends the wait.
func (i *Input) Write(data []byte) (int, error) { return i.file.Write(data) }

// Resize changes the size of the process's terminal.
func (i *Input) Resize(size TerminalSize) error {
	if !i.terminal {
		return errorOf(ErrInvalid, "the process has no terminal; start it with one")
	}
	return agentclient.Resize(i.file, size.Rows, size.Columns)
}

// Close lets go of the input, which stays open for the process.
func (i *Input) Close() error { return i.file.Close() }
