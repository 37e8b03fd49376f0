//go:build integration

package integration

import (
	"math/rand/v2"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"
)

const diskClients = 4

var blamesTheDisk = regexp.MustCompile(
	`(?i)no space left|disk-full|not fit on the state folder's disk|printf: write error`,
)

// mayLackRoom is a call that succeeds, or says that the disk is full.
func (s *soak) mayLackRoom(args ...string) (stdout string, succeeded bool) {
	r := s.run(args...)
	switch {
	case r.code == 0:
	case blamesTheDisk.MatchString(r.stderr):
		s.count("refusals")
	default:
		s.t.Error(r)
	}
	return r.stdout, r.code == 0
}

func TestSoakFullDisk(t *testing.T) {
	duration, _ := soakTime(t)
	onEachDisk(t, 200, func(t *testing.T, h *host, disk string) {
		s := newSoak(h)
		server := h.serveWorkflows("--workflows", testWorkflows, "--workers", "2")
		turns := []func(){s.newRelayClient(0, server).turn}
		var lineages []*lineage
		for number := range diskClients {
			l := s.newLineage(number)
			l.try = s.mayLackRoom
			l.look = s.mayLackRoom
			lineages = append(lineages, l)
			turns = append(turns, l.turn)
		}
		stop := s.crowd(turns...)
		defer stop()
		s.disturb(duration/2, []string{"changes", "snapshots", "forks", "invocations", "refusals"}, func() {
			// What the clients remove is taken too.
			var fillers []string
			for range 1 + rand.IntN(10) {
				fillers = append(fillers, fillFromHost(t, disk))
				time.Sleep(100 * time.Millisecond)
			}
			for _, filler := range fillers {
				succeed(t, os.Remove(filler))
			}
			s.count("fills")
			s.awaitMore("invocations", 1)
			s.awaitMore("checks", 1+rand.IntN(4*diskClients))
		})
		stop()

		for _, l := range lineages {
			l.look = s.mustSucceed
			l.checkAll()
		}
		checkNoStepIsRepeated(server)
		expect(t, "the server's exit status", server.stop(syscall.SIGTERM), 0)
		s.ok("sweep")
		s.checkNoLayersLeft()
		s.checkNoLeaks()
		s.report("It is filled %d times under %d snapshots, %d forks and %d workflows. Each of %d refusals says that "+
			"the disk is full, and all %d checks find the right files. Nothing leaks", s.counted("fills"),
			s.counted("snapshots"), s.counted("forks"), s.counted("invocations"), s.counted("refusals"),
			s.counted("checks"))
	})
}
