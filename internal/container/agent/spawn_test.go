package agent

import (
	"slices"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

func TestAProgramIsLookedForWhereAShellWould(t *testing.T) {
	for _, test := range []struct {
		program   string
		env, want []string
	}{
		{"ls", []string{"MYPATH=/no", "PATH=/bin:/my tools"}, []string{"/bin/ls", "/my tools/ls"}},
		{"ls", []string{"PATH=:/bin:"}, []string{"./ls", "/bin/ls", "./ls"}},
		{"ls", nil, nil},
		{"bin/ls", []string{"PATH=/usr"}, []string{"bin/ls"}},
		{"", []string{"PATH=/bin"}, []string{""}},
	} {
		if got := searchPaths(test.program, test.env); !slices.Equal(got, test.want) {
			t.Errorf("%q with %q: got %q, want %q", test.program, test.env, got, test.want)
		}
	}
}

func TestARequestThatTheKernelCouldNotTakeIsRefused(t *testing.T) {
	program := [][]byte{[]byte("true")}
	withNUL := []byte("a\x00b")
	for name, request := range map[string]agentproto.Request{
		"no command":           {},
		"a NUL in an argument": {Args: append(program, withNUL)},
		"a NUL in a variable":  {Args: program, Env: [][]byte{withNUL}},
		"a NUL in the folder":  {Args: program, Dir: withNUL},
	} {
		if _, err := newAgent().planFork(&request); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestTheHostIsToldWhichStepOfAStartFailed(t *testing.T) {
	for step, want := range map[forkStep]agentproto.Reply{
		stepPids:       {Failure: agentproto.FailedPids},
		stepDir:        {Failure: agentproto.FailedDir, Errno: syscall.EACCES},
		stepExec:       {Failure: agentproto.FailedExec, Errno: syscall.EACCES},
		stepPrivileges: {Failure: agentproto.FailedInternal, Message: "drop privileges: permission denied"},
	} {
		got := replyTo(forkFailure{step, syscall.EACCES}.asError())
		expect(t, "failure", got.Failure, want.Failure)
		expect(t, "errno", got.Errno, want.Errno)
		expect(t, "message", got.Message, want.Message)
	}
}
