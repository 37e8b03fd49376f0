//go:build integration

package integration

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const soakClients = 32

var (
	// Nobody removes the first kind, so each file that was written to one must be there at the end.
	keptNames    = []string{"kept0", "kept1", "kept2", "kept3"}
	removedNames = []string{"gone0", "gone1", "gone2", "gone3"}

	// fairComplaint matches what a call may say when others kill, rebuild and remove what it uses.
	fairComplaint = regexp.MustCompile(
		`no sandbox is named|is dead|was (stopped|rebuilt|removed) while|ended during the call|` +
			`ended by signal 9|signal: the worker ended|ended as it started`,
	)
)

// soak is the shared record of the clients.
type soak struct {
	*host
	mu      sync.Mutex
	counts  map[string]int
	written map[string][]string
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) hasSeen(all ...string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(all, func(what string) bool { return s.counts[what] == 0 })
}

// call runs the CLI, and one time in six kills it within the time that a call has lately taken.
func (s *soak) call(random *rand.Rand, usual *time.Duration, stdin string, args ...string) (succeeded bool) {
	limit := patience
	doomed := random.IntN(6) == 0
	if doomed {
		limit = time.Duration(random.Int64N(int64(*usual)))
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var output bytes.Buffer
	cmd := s.commandContext(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &output, &output
	began := time.Now()
	err := cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		*usual = time.Since(began)
		s.count(args[0])
		if bytes.HasPrefix(output.Bytes(), []byte("nativesandbox: rebuilt")) {
			s.count("rebuilds")
		}
		return true
	case doomed && ctx.Err() != nil:
		s.count("CLIs killed")
	case ctx.Err() == nil && fairComplaint.Match(output.Bytes()):
		s.count("refused or cut short")
	default:
		s.t.Errorf("%q: %v: %s", args, err, &output)
	}
	return false
}

func (s *soak) client(ctx context.Context, number int) {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	usual := 100 * time.Millisecond
	pick := func(names []string) string { return names[random.IntN(len(names))] }
	call := func(args ...string) bool { return s.call(random, &usual, "", args...) }
	for round := 0; ctx.Err() == nil; round++ {
		name := pick(slices.Concat(keptNames, removedNames))
		switch dice := random.IntN(100); {
		case dice < 25:
			call("create", name)
		case dice < 37:
			call("create", name, "--env", fmt.Sprint("ROUND=", round), "--network", pick([]string{"bridge", "none"}))
		case dice < 75:
			file := fmt.Sprintf("file-%d-%d", number, round)
			if call("exec", name, "sh", "-c", `echo "$0" >"$0"; sleep 1 &`, file) && slices.Contains(keptNames, name) {
				s.mu.Lock()
				s.written[name] = append(s.written[name], file)
				s.mu.Unlock()
			}
		case dice < 82:
			s.call(random, &usual, "await new Promise((done) => setTimeout(done, 300))", "js", "--sandbox", name, "-")
		case dice < 91:
			call("rm", pick(removedNames))
		case dice < 94:
			call("stop", name)
		case dice < 98:
			call("run", "true")
		default:
			call("sweep")
		}
	}
}

// killOne kills a process of the root's whose command line has the text, if there is one.
func (s *soak) killOne(text, counted string) {
	found := slices.DeleteFunc(s.processes(), func(process string) bool { return !strings.Contains(process, text) })
	if len(found) == 0 {
		return
	}
	pid, _ := strconv.Atoi(strings.Fields(found[rand.IntN(len(found))])[0])
	process, _ := os.FindProcess(pid) // a handle, so that the check below is of the process that gets the signal
	defer func() { _ = process.Release() }()
	membership, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if strings.Contains(string(membership), s.cgroupPrefix()) && process.Kill() == nil {
		s.count(counted)
	}
}

func descriptorsOf(pid int) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return len(entries)
}

func TestSoakSandboxes(t *testing.T) {
	duration, _ := soakTime(t)
	s := &soak{host: newHost(t), counts: map[string]int{}, written: map[string][]string{}}
	for _, name := range keptNames {
		s.create(name)
	}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for number := range soakClients {
		clients.Go(func() { s.client(ctx, number) })
	}
	began := time.Now()
	everything := []string{"create", "rebuilds", "exec", "rm", "CLIs killed", "agents killed", "workers killed"}
	for tick := 1; !t.Failed() && (time.Since(began) < duration || !s.hasSeen(everything...)); tick++ {
		time.Sleep(250 * time.Millisecond)
		if tick%4 == 0 {
			s.killOne("nativesandbox-agent", "agents killed")
		} else if tick%4 == 2 || !s.hasSeen("workers killed") {
			s.killOne("nativesandbox-worker", "workers killed")
		}
		if time.Since(began) > duration+patience {
			t.Errorf("not all of %q happened", everything)
		}
	}
	stop()
	clients.Wait()
	t.Logf("%d clients for %v: %v", soakClients, time.Since(began).Round(time.Second), s.counts)

	s.ok("sweep")
	files := 0
	for _, name := range keptNames {
		s.create(name)
		present := strings.Fields(s.sh(name, "find . -type f -exec cat {} +"))
		for _, file := range s.written[name] {
			if files++; !slices.Contains(present, file) {
				t.Errorf("%s lost %s", name, file)
			}
		}
	}
	s.checkSurvivors()
	s.ok("rm", "--all")
	s.checkNoLeaks()
	if !t.Failed() {
		t.Logf("all %d files are there, and nothing is left behind", files)
	}
}

// checkSurvivors fails the test unless each sandbox that runs holds just what a new one does,
// and an address of its own.
func (s *soak) checkSurvivors() {
	s.create("fresh")
	s.sh("fresh", "true")
	s.sh("fresh", "true") // from the second command on, an agent holds a cgroup ready
	running := slices.DeleteFunc(s.list(), func(info sandbox.Info) bool { return info.State != sandbox.StateRunning })
	addresses := map[string]bool{}
	for _, info := range running {
		if info.Address != "" {
			expect(s.t, "address "+info.Address+" is taken twice", addresses[info.Address], false)
			addresses[info.Address] = true
		}
		s.checkOneBuild(info)
	}
	eventually(s.t, "only agents are left", func() bool { return len(s.processes()) == len(running) })
	expect(s.t, "ports, the bridge and its table", len(s.links()), len(addresses)+2)
	fresh := s.inspect("fresh").AgentPID
	for _, info := range running {
		eventually(s.t, "the agent of "+info.Name+" has no more descriptors than a new one", func() bool {
			return descriptorsOf(info.AgentPID) <= descriptorsOf(fresh)
		})
	}
}
