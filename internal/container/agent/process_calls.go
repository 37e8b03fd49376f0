package agent

import "github.com/nativesandbox/nativesandbox/internal/container/agentproto"

// processOps are the requests that name a detached process.
var processOps = []agentproto.Op{
	agentproto.OpDescribe, agentproto.OpLogs, agentproto.OpWait, agentproto.OpAttach,
	agentproto.OpControl, agentproto.OpOpenInput, agentproto.OpCloseInput,
}

// serveProcess answers a request that names a detached process. It returns an error only in place of a reply.
func (a *agent) serveProcess(conn *agentproto.Conn, request *agentproto.Request) error {
	p := a.processes.find(request.Process)
	if p == nil {
		return failure{kind: agentproto.FailedNoProcess}
	}
	switch request.Op {
	case agentproto.OpAttach:
		a.attach(conn, p, p.log.hold())
		return nil
	case agentproto.OpOpenInput:
		return p.sendInput(conn)
	case agentproto.OpCloseInput:
		if p.terminal {
			return failure{kind: agentproto.FailedNoInput}
		}
		p.closeInput()
	case agentproto.OpControl:
		if a.cgroups.frozen() {
			return failure{kind: agentproto.FailedPaused}
		}
		p.control(request.Control)
	}
	_ = conn.Send(replyWith(p)) // a host that has left fails the next send too
	switch request.Op {
	case agentproto.OpLogs:
		p.sendLog(conn, request.Offset, request.Follow)
	case agentproto.OpWait:
		p.sendEnding(conn)
	}
	return nil
}

func replyWith(processes ...*process) agentproto.Reply {
	reply := replyTo(nil)
	for _, p := range processes {
		reply.Processes = append(reply.Processes, p.describe())
	}
	return reply
}

// sendInput lets the host write to the process by itself, so that input never waits in the agent.
func (p *process) sendInput(conn *agentproto.Conn) error {
	reply := replyWith(p)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.input == nil {
		return failure{kind: agentproto.FailedNoInput}
	}
	return conn.Send(reply, p.input)
}

func (p *process) control(control agentproto.Control) {
	p.signalled.Store(true)
	p.log.wake()
	select {
	case p.controls <- control:
	case <-p.ended:
	}
	if control.Kill {
		<-p.ended
		p.group.killAll() // what it left behind, if it had ended by itself
	}
}

func (p *process) sendEnding(conn *agentproto.Conn) {
	select {
	case <-p.ended:
		_ = conn.Send(agentproto.Output{Last: true, Ending: &p.ending})
	case <-whenHungUp(conn):
	}
}

// sendLog holds one chunk at a time, so a slow reader costs no memory and never holds up the process.
func (p *process) sendLog(conn *agentproto.Conn, offset int64, follow bool) {
	hungUp := whenHungUp(conn)
	for {
		changed := p.log.nextChange()
		ended := p.hasEnded()
		written, _ := p.log.extent()
		for offset < written {
			output := p.log.read(offset)
			offset = output.Offset + int64(len(output.Data))
			if conn.Send(output) != nil {
				return
			}
		}
		if ended || !follow {
			last := agentproto.Output{Offset: offset, Last: true}
			if ended {
				last.Ending = &p.ending
			}
			_ = conn.Send(last)
			return
		}
		select {
		case <-changed:
		case <-hungUp:
			return
		}
	}
}

// whenHungUp is for a connection on which the host has no more to say.
func whenHungUp(conn *agentproto.Conn) <-chan struct{} {
	hungUp := make(chan struct{})
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		close(hungUp)
	}()
	return hungUp
}
