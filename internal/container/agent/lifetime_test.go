package agent

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// timedAgent runs on the clock of synctest, and only notes that it would have shut down.
type timedAgent struct {
	*agent
	folder cgroupFolder
	t      *testing.T
	ended  chan struct{}
}

func withAgent(t *testing.T, test func(t *testing.T, a timedAgent)) {
	synctest.Test(t, func(t *testing.T) {
		a := timedAgent{agent: newAgent(), folder: newCgroupFolder(t, v2), t: t, ended: make(chan struct{}, 10)}
		a.cgroups = a.folder.cgroups
		a.shutDown = func() { a.ended <- struct{}{} }
		a.files = make([]*os.File, agentproto.SetupCgroups)
		a.files[agentproto.SetupStatus] = open(t, filepath.Join(t.TempDir(), "status"), os.O_RDWR|os.O_CREATE)
		if err := a.setStatus(agentproto.StatusRunning); err != nil {
			t.Fatal(err)
		}
		test(t, a)
	})
}

// expectAfter lets time pass, and checks the status file and whether the agent has shut down.
func (a timedAgent) expectAfter(wait time.Duration, want agentproto.Status) {
	a.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	status := make([]byte, 1)
	if _, err := a.files[agentproto.SetupStatus].ReadAt(status, 0); err != nil {
		a.t.Fatal(err)
	}
	expect(a.t, "status", string(status), string(rune(want)))
	expect(a.t, "shut down", len(a.ended) > 0, want != agentproto.StatusRunning)
}

// call begins a call, and returns both ends of its connection.
func (a timedAgent) call() (agents, callers *agentproto.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		a.t.Fatal(err)
	}
	agents = agentproto.NewConn(fds[0])
	callers = agentproto.NewConn(fds[1])
	a.t.Cleanup(func() { agentproto.CloseAll([]*os.File{agents.File, callers.File}) })
	a.beginCall(agents)
	return agents, callers
}

func TestWithNoDeadlineASandboxRunsOn(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.setDeadlines(0, 0)
		a.expectAfter(1000*time.Hour, agentproto.StatusRunning)
	})
}

func TestTheLifetimeEndsASandboxThatIsInUse(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.hasChildren = true
		a.call()
		a.setDeadlines(time.Minute, time.Hour)
		a.expectAfter(time.Hour-1, agentproto.StatusRunning)
		a.expectAfter(1, agentproto.StatusExpired)
	})
}

func TestNewDeadlinesReplaceTheOldOnes(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.setDeadlines(time.Minute, 2*time.Minute)
		a.expectAfter(time.Second, agentproto.StatusRunning)
		a.setDeadlines(time.Hour, 0)
		a.expectAfter(time.Hour-1, agentproto.StatusRunning)
		a.expectAfter(1, agentproto.StatusIdle)
	})
}

func TestTheIdleClockStartsWhenTheLastCallEnds(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.setDeadlines(time.Minute, 0)
		conn, _ := a.call()
		a.expectAfter(time.Hour, agentproto.StatusRunning)
		a.endCall(conn)
		a.expectAfter(time.Minute-1, agentproto.StatusRunning)
		a.expectAfter(1, agentproto.StatusIdle)
	})
}

func TestASandboxWithAProcessIsNotIdle(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.hasChildren = true
		a.setDeadlines(time.Minute, 0)
		a.expectAfter(time.Hour, agentproto.StatusRunning)
	})
}

func TestAPausedSandboxIdlesOnlyOnceItIsResumed(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.folder.write("pause", "1")
		a.setDeadlines(time.Minute, 0)
		a.expectAfter(time.Hour, agentproto.StatusRunning)
		a.folder.write("pause", "0")
		a.expectAfter(time.Minute, agentproto.StatusIdle)
	})
}

func TestAskingWhetherItIsIdleDoesNotRestartTheClock(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		a.setDeadlines(time.Minute, 0)
		a.expectAfter(40*time.Second, agentproto.StatusRunning)
		asker, _ := a.call()
		a.stopIfIdle(asker, 41*time.Second)
		a.endCall(asker)
		a.expectAfter(20*time.Second-1, agentproto.StatusRunning)
		a.expectAfter(1, agentproto.StatusIdle)
	})
}

func TestStopIfIdleWaitsForACallerButNotForOneThatHasLeft(t *testing.T) {
	withAgent(t, func(_ *testing.T, a timedAgent) {
		_, caller := a.call()
		asker, _ := a.call()
		a.stopIfIdle(asker, 0)
		a.expectAfter(0, agentproto.StatusRunning)
		caller.Close()
		a.stopIfIdle(asker, 0)
		a.expectAfter(0, agentproto.StatusIdle)
	})
}
