//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// compilersOf counts the children of a process that are compiling.
func compilersOf(pid int) (count int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var children []string
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread may have ended
		children = append(children, strings.Fields(string(text))...)
	}
	// One that ended before the next began no longer has a program by the time of this second look.
	for _, child := range children {
		program, _ := os.Readlink("/proc/" + child + "/exe")
		if filepath.Base(program) == "nativesandbox-bundler" {
			count++
		}
	}
	return count
}

func TestE2BTenantsScriptsAreCompiledOneAtATime(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	path := "/sandboxes/" + s.createSandbox(`{"allow_internet_access": false}`).SandboxID + "/js"
	refused := s.call(s.key, "POST", path, `{"code": "1", "env": {"A": "\u0000"}}`, nil)
	expect(t, "a script that is never compiled", refused, http.StatusBadRequest)

	script := fmt.Sprintf(`{"code": "let a = 0; %s console.log(a)"}`, strings.Repeat("a++;", 20_000))
	results := make([]struct{ Stdout string }, 4)
	var running sync.WaitGroup
	for i := range results {
		running.Go(func() { s.call(s.key, "POST", path, script, &results[i]) })
	}
	ended := make(chan struct{})
	go func() { running.Wait(); close(ended) }()
	most := 0
	for isRunning := true; isRunning; {
		most = max(most, compilersOf(s.cmd.Process.Pid))
		select {
		case <-ended:
			isRunning = false
		case <-time.After(time.Millisecond):
		}
	}
	expect(t, fmt.Sprintf("at most one compiler ran at once, and not %d", most), most <= 1, true)
	for _, result := range results {
		expect(t, "what a script printed", result.Stdout, "20000\n")
	}
}
