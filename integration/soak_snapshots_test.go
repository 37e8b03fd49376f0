//go:build integration

package integration

import (
	"bytes"
	"context"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

const snapshotClients = 8

// killsSome returns a call that is killed one time in three, within the time that its kind has lately taken.
// Half of those kills take the call's helpers too.
func (s *soak) killsSome(random *rand.Rand) func(args ...string) (string, bool) {
	usual := map[string]time.Duration{}
	return func(args ...string) (string, bool) {
		kind := args[0]
		if kind == "snapshot" {
			kind = args[1]
		}
		limit := patience
		isDoomed := random.IntN(3) == 0
		if isDoomed {
			limit = time.Duration(random.Int64N(int64(max(usual[kind], 30*time.Millisecond))))
		}
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		var stdout, stderr bytes.Buffer
		cmd := s.commandContext(ctx, args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if random.IntN(2) == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		}
		began := time.Now()
		err := cmd.Run()
		switch status := cmd.ProcessState.ExitCode(); {
		case status == 0:
			usual[kind] = time.Since(began)
			return stdout.String(), true
		case status == -1 && isDoomed:
			s.count("kills")
		default:
			s.t.Errorf("%q: %v: %s", args, err, &stderr)
		}
		return "", false
	}
}

// mustSucceed is a call for which a kill of another is no excuse.
func (s *soak) mustSucceed(args ...string) (stdout string, succeeded bool) {
	r := s.run(args...)
	if r.code != 0 {
		s.t.Error(r)
	}
	return r.stdout, r.code == 0
}

func TestSoakSnapshots(t *testing.T) {
	duration, _ := soakTime(t)
	s := newSoak(newHost(t))
	var lineages []*lineage
	var turns []func()
	for number := range snapshotClients {
		l := s.newLineage(number)
		l.try = s.killsSome(l.random)
		l.look = s.mustSucceed
		lineages = append(lineages, l)
		turns = append(turns, l.turn)
	}
	stop := s.crowd(turns...)
	defer stop()
	s.disturb(duration, []string{"changes", "snapshots", "forks", "restores", "kills"}, func() {
		time.Sleep(retryPause)
	})
	stop()

	s.ok("sweep")
	for _, l := range lineages {
		l.checkAll()
	}
	s.checkNoLayersLeft()
	s.checkNoLeaks()
	s.report("%d clients: %d snapshots, %d forks and %d restores, with %d calls killed at random. "+
		"All %d checks find the right files. No layer or anything else leaks", snapshotClients, s.counted("snapshots"),
		s.counted("forks"), s.counted("restores"), s.counted("kills"), s.counted("checks"))
}
