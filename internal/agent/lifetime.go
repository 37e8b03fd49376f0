package agent

import (
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/agentproto"
)

func (a *agent) keepDeadlines() {
	if a.setup.Lifetime > 0 {
		time.AfterFunc(a.setup.Lifetime, func() { a.end(agentproto.StatusExpired) })
	}
	if a.setup.IdleTimeout > 0 {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.idleSince = time.Now()
		a.idleTimer = time.AfterFunc(a.setup.IdleTimeout, a.endIfIdle)
	}
}

func (a *agent) countConnection(change int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.connections += change
	a.restartIdleClock()
}

// restartIdleClock needs the mutex.
func (a *agent) restartIdleClock() {
	if a.idleTimer != nil {
		a.idleSince = time.Now()
		a.idleTimer.Reset(a.setup.IdleTimeout)
	}
}

// endIfIdle exits under the mutex, so a host that finds StatusIdle knows that
// its request was never read and can send it again.
func (a *agent) endIfIdle() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.connections > 0 || a.hasChildren || time.Since(a.idleSince) < a.setup.IdleTimeout {
		return
	}
	if a.cgroups.frozen() {
		a.restartIdleClock()
		return
	}
	a.end(agentproto.StatusIdle)
}

// end takes the whole sandbox down: the kernel kills a pid namespace with its PID 1.
func (a *agent) end(why agentproto.Status) {
	_ = a.setStatus(why) // without it the sandbox reads as dead, which is safe
	a.cgroups.killWorkloads()
	os.Exit(0)
}

func (a *agent) setStatus(status agentproto.Status) error {
	_, err := a.files[agentproto.SetupStatus].WriteAt([]byte{byte(status)}, 0)
	return err
}
