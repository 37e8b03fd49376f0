package agentclient

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"golang.org/x/sys/unix"
)

const (
	copyBufferSize = 64 << 10
	// maxBuffered is the most that a pipe holds. It ends the last read of one that a background process keeps filling.
	maxBuffered = 1 << 20
	endOfFile   = 0x04 // Ctrl-D
)

// Streams connect a command's descriptors 0, 1 and 2 to the caller's reader and writers.
type Streams struct {
	Theirs   []*os.File // the command's ends
	stdio    Stdio
	input    *os.File
	outputs  []*output
	terminal *os.File
	copying  sync.WaitGroup
	source   source
}

type output struct {
	from *os.File
	to   io.Writer
	err  error
}

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

// Stdio is the caller's side of a command's streams. A nil one is the null device.
type Stdio struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       bool // the command has a terminal, whose output goes to Stdout
}

// OpenStreams makes the pipes. Send Theirs with the request, close them, and then call Start.
func OpenStreams(stdio Stdio) (*Streams, error) {
	s := &Streams{stdio: stdio}
	if stdio.Terminal {
		return s, nil // the agent makes it
	}
	err := s.addInput(stdio.Stdin)
	if err == nil {
		err = s.addOutput(stdio.Stdout)
	}
	if err == nil {
		if reflect.ValueOf(stdio.Stdout).Comparable() && stdio.Stdout == stdio.Stderr {
			s.Theirs = append(s.Theirs, s.Theirs[1])
		} else {
			err = s.addOutput(stdio.Stderr)
		}
	}
	if err != nil {
		agentproto.CloseAll(s.Theirs)
		s.Close()
		return nil, fmt.Errorf("open the command's streams: %w", err)
	}
	return s, nil
}

func (s *Streams) addInput(from io.Reader) (err error) {
	if from == nil {
		return s.addNull()
	}
	s.input, err = s.addPipe(agentproto.WriteEnd)
	return err
}

func (s *Streams) addOutput(to io.Writer) error {
	if to == nil {
		return s.addNull()
	}
	from, err := s.addPipe(agentproto.ReadEnd)
	s.outputs = append(s.outputs, &output{from: from, to: to})
	return err
}

func (s *Streams) addNull() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.Theirs = append(s.Theirs, null)
	return err
}

// addPipe returns our end.
func (s *Streams) addPipe(ourEnd int) (*os.File, error) {
	ours, theirs, err := agentproto.OpenPipe(ourEnd)
	if err == nil {
		s.Theirs = append(s.Theirs, theirs)
	}
	return ours, err
}

// Start begins the copying. The files are those of the agent's reply.
func (s *Streams) Start(files []*os.File) {
	stdio := s.stdio
	if stdio.Terminal {
		s.terminal, s.input = files[0], files[0]
		s.outputs = []*output{{from: s.terminal, to: stdio.Stdout}}
		if stdio.Stdout == nil {
			s.outputs[0].to = io.Discard
		}
	}
	if stdio.Stdin != nil {
		s.source.from = stdio.Stdin
		go s.feed(&s.source)
	}
	for _, out := range s.outputs {
		s.copying.Go(out.copy)
	}
}

func (s *Streams) feed(from io.Reader) {
	input := &lineWatcher{to: s.input}
	_, _ = io.Copy(input, from) // a command need not read all of its input
	switch {
	case s.terminal == nil:
		s.input.Close()
	case input.isInLine: // there the first Ctrl-D only hands over the line
		_, _ = s.terminal.Write([]byte{endOfFile, endOfFile})
	default:
		_, _ = s.terminal.Write([]byte{endOfFile})
	}
}

// source is the caller's input. It keeps a failure, since the command takes that for the end.
type source struct {
	from    io.Reader
	failure atomic.Pointer[error]
}

func (s *source) Read(into []byte) (int, error) {
	n, err := s.from.Read(into)
	if err != nil && !errors.Is(err, io.EOF) && !s.isDevice() {
		s.failure.Store(&err)
	}
	return n, err
}

// isDevice is true of a terminal and of what nohup puts in its place. For those, a failure is an ordinary end.
func (s *source) isDevice() bool {
	file, isFile := s.from.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// lineWatcher notes whether what was written stops in the middle of a terminal's line.
type lineWatcher struct {
	to       io.Writer
	isInLine bool
}

func (w *lineWatcher) Write(data []byte) (int, error) {
	if len(data) > 0 {
		last := data[len(data)-1]
		w.isInLine = last != '\n' && last != '\r' && last != endOfFile
	}
	return w.to.Write(data)
}

// copy runs until the end of the output, or until finish and then for what is still buffered.
func (o *output) copy() {
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	write := func(n int) bool {
		_, o.err = o.to.Write(buffer[:n])
		if o.err != nil {
			o.from.Close() // so that the command gets SIGPIPE
		}
		return o.err == nil
	}
	for {
		n, err := o.from.Read(buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil || !write(n) { // a terminal ends with EIO
			return
		}
	}
	for left := maxBuffered; left > 0; {
		n, _ := syscall.Read(agentproto.Descriptor(o.from), buffer[:])
		if n <= 0 || !write(n) {
			return
		}
		left -= n
	}
}

// Finish writes out what the command wrote before it ended, without waiting for its pipes to close.
func (s *Streams) Finish() (err error) {
	for _, out := range s.outputs {
		_ = out.from.SetReadDeadline(time.Now())
	}
	s.copying.Wait()
	for _, out := range s.outputs {
		if out.err != nil {
			err = fmt.Errorf("write the command's output: %w", out.err)
		}
	}
	if failure := s.source.failure.Load(); failure != nil {
		return fmt.Errorf("the command got only a part of its input: %w", *failure)
	}
	return err
}

// OutputFiles are those that are still open, after finish.
func (s *Streams) OutputFiles() (files []*os.File) {
	for _, out := range s.outputs {
		if out.err == nil {
			files = append(files, out.from)
		}
	}
	return files
}

// Close closes the caller's ends.
func (s *Streams) Close() {
	s.input.Close()
	for _, out := range s.outputs {
		out.from.Close()
	}
}

// Resize changes the size of the terminal.
func (s *Streams) Resize(rows, columns uint16) error {
	if s.terminal == nil {
		return errkind.Errorf(errkind.ErrInvalid, "the command has no terminal; set Command.Terminal")
	}
	return Resize(s.terminal, rows, columns)
}

// Resize changes the size of the terminal whose master is given.
func Resize(master *os.File, rows, columns uint16) error {
	raw, err := master.SyscallConn()
	if err != nil {
		return err
	}
	// Control fails only once the command has ended.
	_ = raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
	})
	return err
}
