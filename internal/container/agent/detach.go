package agent

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// detach starts a process that outlives the connection. It returns an error only if the process does not run.
func (a *agent) detach(conn *agentproto.Conn, request *agentproto.Request, files []*os.File) error {
	if err := a.processes.reserve(); err != nil {
		return err
	}
	p := &process{
		args:     startOfArgs(request.Args),
		note:     request.Note,
		terminal: request.Terminal,
		log:      a.processes.logs.newLog(),
		controls: make(chan agentproto.Control),
		ended:    make(chan struct{}),
	}
	hold := p.log.hold() // before the process can write
	if !request.Follow {
		hold.release()
	}
	var err error
	if request.Terminal {
		err = a.startOnTerminal(p, request)
	} else {
		err = a.startOnPipes(p, request, files)
	}
	if err != nil {
		hold.release()
		a.abandon(p)
		return err
	}
	a.processes.add(p)
	go a.superviseDetached(p, request.Timeout)
	if request.Follow {
		a.attach(conn, p, hold)
		return nil
	}
	_ = conn.Send(replyWith(p)) // a host that has left can find it in the table
	return nil
}

// abandon undoes as much of a start as was done.
func (a *agent) abandon(p *process) {
	if p.command != nil {
		p.group.killAll()
		p.group.release()
	}
	a.closeStreams(p)
	p.log.discard()
	a.processes.unreserve()
}

func (a *agent) startOnTerminal(p *process, request *agentproto.Request) error {
	c, master, err := a.start(request, nil)
	if err != nil {
		return err
	}
	defer master.Close()
	p.command = c
	// The master itself is in Go's poller, which each write would wake.
	fd, err := unix.FcntlInt(uintptr(agentproto.Descriptor(master)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("keep the terminal: %w", err)
	}
	p.input, err = fileOutsidePoller(fd)
	if err != nil {
		return err
	}
	p.slave, err = openSlave(fd)
	if err != nil {
		return fmt.Errorf("keep the terminal: %w", err)
	}
	return a.collectFrom(p.input, false, p)
}

// fileOutsidePoller takes over a descriptor that does not block. Go polls only those that are so as it wraps them.
func fileOutsidePoller(fd int) (*os.File, error) {
	err := unix.SetNonblock(fd, false)
	file := os.NewFile(uintptr(fd), "terminal master")
	return file, errors.Join(err, unix.SetNonblock(fd, true))
}

func (a *agent) startOnPipes(p *process, request *agentproto.Request, files []*os.File) (err error) {
	defer func() { agentproto.CloseAll(files) }()
	if request.KeepInput {
		var theirs *os.File
		p.input, theirs, err = agentproto.OpenPipe(agentproto.WriteEnd)
		if err != nil {
			return err
		}
		files = append(files, theirs)
	}
	for _, isStderr := range []bool{false, true} {
		ours, theirs, err := agentproto.OpenPipe(agentproto.ReadEnd)
		if err != nil {
			return err
		}
		files = append(files, theirs)
		err = a.collectFrom(ours, isStderr, p)
		ours.Close()
		if err != nil {
			return err
		}
	}
	p.command, _, err = a.start(request, files)
	return err
}

func (a *agent) collectFrom(file *os.File, stderr bool, p *process) error {
	from, err := a.processes.collector.add(file, stderr, p.log)
	if err == nil {
		p.sources = append(p.sources, from)
	}
	return err
}

// superviseDetached records a process's ending, once its log has all that it wrote.
func (a *agent) superviseDetached(p *process, timeout time.Duration) {
	p.ending = a.awaitEnding(p.command, p.controls, timeout)
	a.closeStreams(p)
	close(p.ended)
	p.log.wake()
	p.group.release()
}

// closeStreams reads the last output of a process that has ended, and lets go of its input.
func (a *agent) closeStreams(p *process) {
	p.slave.Close()
	for _, from := range p.sources {
		a.processes.collector.finish(from)
	}
	p.closeInput()
}

// openSlave opens the process's side of a terminal.
func openSlave(master int) (*os.File, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "terminal"), nil
}

func (p *process) closeInput() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.input != nil {
		p.input.Close()
	}
	p.input = nil
}
