package agent

import "github.com/nativesandbox/nativesandbox/internal/container/agentproto"

// attach replies, and sends all output from a hold on and then the ending. The process waits for a slow reader.
func (a *agent) attach(conn *agentproto.Conn, p *process, hold *logHold) {
	defer a.processes.collector.resume(p.sources)
	defer hold.release()
	reply := replyWith(p)
	reply.Processes[0].Written = hold.offset // where the output starts
	if conn.Send(reply) != nil {
		return
	}
	hungUp := whenHungUp(conn)
	for offset := hold.offset; ; {
		changed := p.log.nextChange()
		finished := p.hasEnded() && !p.hasOpenOutput()
		written, _ := p.log.extent()
		for offset < written {
			output := p.log.read(offset)
			offset = output.Offset + int64(len(output.Data))
			if conn.Send(output) != nil {
				return
			}
			hold.advance(offset)
			a.processes.collector.resume(p.sources)
		}
		if finished {
			_ = conn.Send(agentproto.Output{Offset: offset, Last: true, Ending: &p.ending})
			return
		}
		select {
		case <-changed:
		case <-hungUp:
			return
		}
	}
}

// hasOpenOutput reports whether an attached reader should wait for what an ended process left behind,
// as the reader of a pipe does. After a signal it should not, and a terminal has no such end.
func (p *process) hasOpenOutput() bool {
	return !p.terminal && !p.signalled.Load() && p.log.hasWriters()
}
