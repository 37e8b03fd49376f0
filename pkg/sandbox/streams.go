package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

const (
	copyBufferSize = 64 << 10
	// maxBuffered is the most that a pipe holds. It ends the last read of one that a background process keeps filling.
	maxBuffered = 1 << 20
	endOfFile   = 0x04 // Ctrl-D
)

// streams connect a command's descriptors 0, 1 and 2 to the caller's reader and writers.
type streams struct {
	theirs   []*os.File
	input    *os.File
	outputs  []*output
	terminal *os.File
	copying  sync.WaitGroup
}

type output struct {
	from *os.File
	to   io.Writer
	err  error
}

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

func openStreams(command Command) (*streams, error) {
	s := &streams{}
	if command.Terminal != nil {
		return s, nil // the agent makes it
	}
	err := s.addInput(command.Stdin)
	if err == nil {
		err = s.addOutput(command.Stdout)
	}
	if err == nil {
		if reflect.ValueOf(command.Stdout).Comparable() && command.Stdout == command.Stderr {
			s.theirs = append(s.theirs, s.theirs[1])
		} else {
			err = s.addOutput(command.Stderr)
		}
	}
	if err != nil {
		agentproto.CloseAll(s.theirs)
		s.close()
		return nil, fmt.Errorf("open the command's streams: %w", err)
	}
	return s, nil
}

func (s *streams) addInput(from io.Reader) (err error) {
	if from == nil {
		return s.addNull()
	}
	s.input, err = s.addPipe(1)
	return err
}

func (s *streams) addOutput(to io.Writer) error {
	if to == nil {
		return s.addNull()
	}
	from, err := s.addPipe(0)
	s.outputs = append(s.outputs, &output{from: from, to: to})
	return err
}

func (s *streams) addNull() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.theirs = append(s.theirs, null)
	return err
}

// addPipe returns our end, 0 to read or 1 to write. The command's end blocks.
func (s *streams) addPipe(ours int) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	// The command is another user, and opens its pipes again when it names /dev/stdout.
	err := errors.Join(unix.Fchmod(ends[ours], 0o666), unix.SetNonblock(ends[ours], true))
	s.theirs = append(s.theirs, os.NewFile(uintptr(ends[1-ours]), "pipe"))
	return os.NewFile(uintptr(ends[ours]), "pipe"), err
}

// start begins the copying. The files are those of the agent's reply.
func (s *streams) start(command Command, files []*os.File) {
	if command.Terminal != nil {
		s.terminal, s.input = files[0], files[0]
		s.outputs = []*output{{from: s.terminal, to: command.Stdout}}
		if command.Stdout == nil {
			s.outputs[0].to = io.Discard
		}
	}
	if command.Stdin != nil {
		go s.feed(command.Stdin)
	}
	for _, out := range s.outputs {
		s.copying.Go(out.copy)
	}
}

func (s *streams) feed(from io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{s.input}, from) // a command need not read all of its input
	if s.terminal != nil {
		_, _ = s.terminal.Write([]byte{endOfFile})
	} else {
		s.input.Close()
	}
}

// copy runs until the end of the output, or until finish and then for what is still buffered.
func (o *output) copy() {
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	write := func(n int) bool {
		if _, o.err = o.to.Write(buffer[:n]); o.err != nil {
			o.from.Close() // so that the command gets SIGPIPE
		}
		return o.err == nil
	}
	for {
		n, err := o.from.Read(buffer[:])
		if isDeadline(err) {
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

func isDeadline(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// finish writes out what the command wrote before it ended, without waiting for its pipes to close.
func (s *streams) finish() (err error) {
	for _, out := range s.outputs {
		_ = out.from.SetReadDeadline(time.Now())
	}
	s.copying.Wait()
	for _, out := range s.outputs {
		if out.err != nil {
			err = fmt.Errorf("write the command's output: %w", out.err)
		}
	}
	return err
}

// outputFiles are those that are still open, after finish.
func (s *streams) outputFiles() (files []*os.File) {
	for _, out := range s.outputs {
		if out.err == nil {
			files = append(files, out.from)
		}
	}
	return files
}

func (s *streams) close() {
	s.input.Close()
	for _, out := range s.outputs {
		out.from.Close()
	}
}

func (s *streams) resize(size TerminalSize) error {
	if s.terminal == nil {
		return errorOf(ErrInvalid, "the command has no terminal; set Command.Terminal")
	}
	raw, err := s.terminal.SyscallConn()
	if err != nil {
		return err
	}
	// Control fails only once the command has ended.
	_ = raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
	return err
}
