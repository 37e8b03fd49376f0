package agent

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// setDeadlines replaces both deadlines, and restarts the idle clock. Zero means none.
func (a *agent) setDeadlines(idleTimeout, lifetime time.Duration) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.lifetimeTimer != nil {
		a.lifetimeTimer.Stop()
	}
	if lifetime > 0 {
		a.lifetimeTimer = time.AfterFunc(lifetime, func() { a.end(agentproto.StatusExpired) })
	}
	a.idleTimeout = idleTimeout
	a.restartIdleClock()
}

// watchOwner ends a sandbox that is Owned when its owner hangs up, unless that has let it go first.
func (a *agent) watchOwner(control *agentproto.Conn) {
	defer control.Close()
	if _, err := control.Receive(&agentproto.Outlive{}); err != nil && a.setup.Owned {
		a.end(agentproto.StatusRemoved)
	}
}

func (a *agent) beginCall(conn *agentproto.Conn) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.connections[conn] = true
}

// endCall restarts the idle clock, unless the call only asked about that clock.
func (a *agent) endCall(conn *agentproto.Conn) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.connections[conn] {
		delete(a.connections, conn)
		a.restartIdleClock()
	}
}

// restartIdleClock needs the mutex.
func (a *agent) restartIdleClock() {
	a.idleSince = time.Now()
	a.setIdleTimer()
}

// setIdleTimer needs the mutex.
func (a *agent) setIdleTimer() {
	if a.idleTimer != nil {
		a.idleTimer.Stop()
	}
	if a.idleTimeout > 0 {
		a.idleTimer = time.AfterFunc(a.idleTimeout-time.Since(a.idleSince), a.onIdleTimeout)
	}
}

func (a *agent) onIdleTimeout() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.idleTimeout > 0 {
		a.endIfIdleFor(a.idleTimeout)
	}
}

// stopIfIdle returns only if the sandbox runs on.
func (a *agent) stopIfIdle(asker *agentproto.Conn, idleFor time.Duration) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.connections, asker)
	a.endIfIdleFor(idleFor)
	a.setIdleTimer() // it may have run out while the asker counted as a call
}

// endIfIdleFor needs the mutex, and exits under it. So a host that finds
// StatusIdle knows that its request was never acted on and can send it again.
func (a *agent) endIfIdleFor(idleFor time.Duration) {
	if a.hasChildren {
		return
	}
	for conn := range a.connections {
		if !hungUp(conn) {
			return
		}
	}
	paused := a.cgroups.frozen()
	if paused || len(a.connections) > 0 { // those calls have only just ended
		a.restartIdleClock()
	}
	if !paused && time.Since(a.idleSince) >= idleFor {
		a.end(agentproto.StatusIdle)
	}
}

// hungUp reports whether the caller has left, which its goroutine may not have noticed yet.
func hungUp(conn *agentproto.Conn) bool {
	watched := []unix.PollFd{{Fd: int32(agentproto.Descriptor(conn.File))}}
	ready, _ := unix.Poll(watched, 0)
	return ready > 0
}

// end takes the whole sandbox down: the kernel kills a pid namespace with its PID 1.
func (a *agent) end(why agentproto.Status) {
	_ = a.setStatus(why) // without it the sandbox reads as dead, which is safe
	a.shutDown()
}

func (a *agent) setStatus(status agentproto.Status) error {
	_, err := a.files[agentproto.SetupStatus].WriteAt([]byte{byte(status)}, 0)
	return err
}
