package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

type commandInput struct {
	Command   string            `json:"command" jsonschema:"a command line for sh -c"`
	Cwd       string            `json:"cwd,omitempty" jsonschema:"the folder in the sandbox to run in; by default /workspace"`
	Env       map[string]string `json:"env,omitempty" jsonschema:"variables for this command only"`
	Stdin     string            `json:"stdin,omitempty" jsonschema:"text for its standard input"`
	TimeoutMs int64             `json:"timeoutMs,omitempty" jsonschema:"a time limit in milliseconds, shorter than the default"`
}

type scriptInput struct {
	Code      string `json:"code" jsonschema:"an ES module in JavaScript or TypeScript"`
	TimeoutMs int64  `json:"timeoutMs,omitempty" jsonschema:"a time limit in milliseconds, shorter than the default"`
}

type ending struct {
	ExitCode     int    `json:"exitCode"`
	Reason       string `json:"reason" jsonschema:"exited, signal, oom, timeout, cpu-limit, heap-limit, cancelled, stopped, rebuilt or removed"`
	Message      string `json:"message,omitempty" jsonschema:"names the limit that ended a script"`
	PidsLimitHit bool   `json:"pidsLimitHit,omitempty" jsonschema:"a process or a thread was refused"`
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	Truncated    bool   `json:"truncated,omitempty" jsonschema:"the middle of a stream was left out"`
	DurationMs   int64  `json:"durationMs"`
}

func (s *session) addRunTools(online bool) {
	addTool(s, &mcp.Tool{
		Name: "run_command",
		Description: fmt.Sprintf("Run a shell command in the sandbox, for at most %v. What it starts in the background keeps running. "+
			"Of a stream over %d bytes you get the start and the end, so send long output to a file.", s.Timeout, s.MaxOutput),
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: &online},
	}, s.runCommand)
	addTool(s, &mcp.Tool{
		Name: "run_javascript",
		Description: "Run JavaScript or TypeScript in a fresh V8 isolate, and print results with console.log. It has top-level await, " +
			"Web APIs and node: built-in modules, but no eval, no packages and none of the workspace's files.",
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: &online},
	}, s.runScript)
	addTool(s, &mcp.Tool{
		Name:        "kill_processes",
		Description: "Kill every process in the sandbox, as when background processes have used up its limits. Its files stay.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
	}, func(ctx context.Context, sb *sandbox.Sandbox, _ struct{}) (struct{}, error) {
		return struct{}{}, sb.StopWithin(ctx, 0)
	})
}

// timeWithin returns the time asked for, which may be shorter than the ceiling and never longer.
func timeWithin(ceiling time.Duration, askedMs int64) (time.Duration, error) {
	if askedMs == 0 {
		return ceiling, nil
	}
	most := ceiling.Milliseconds()
	if ceiling == sandbox.NoLimit {
		most = math.MaxInt32
	}
	if askedMs < 0 || askedMs > most {
		return 0, fmt.Errorf("timeoutMs must be from 1 to %d, the operator's ceiling; split the work, or run it in the background", most)
	}
	return time.Duration(askedMs) * time.Millisecond, nil
}

func (s *session) runCommand(ctx context.Context, sb *sandbox.Sandbox, in commandInput) (ending, error) {
	timeout, err := timeWithin(s.Timeout, in.TimeoutMs)
	if err != nil {
		return ending{}, err
	}
	stdout, stderr := &excerpt{limit: s.MaxOutput}, &excerpt{limit: s.MaxOutput}
	command := sandbox.Command{
		Args: []string{"sh", "-c", in.Command}, Dir: in.Cwd, Timeout: timeout,
		Stdin: strings.NewReader(in.Stdin), Stdout: stdout, Stderr: stderr,
	}
	for name, value := range in.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	result, err := sb.Exec(ctx, command)
	return endingOf(sandbox.ScriptResult{Result: result}, stdout, stderr), forAgent(err)
}

func (s *session) runScript(ctx context.Context, sb *sandbox.Sandbox, in scriptInput) (_ ending, err error) {
	script := s.Script
	if script.Timeout, err = timeWithin(script.Timeout, in.TimeoutMs); err != nil {
		return ending{}, err
	}
	stdout, stderr := &excerpt{limit: s.MaxOutput}, &excerpt{limit: s.MaxOutput}
	script.Code, script.Stdout, script.Stderr = in.Code, stdout, stderr
	result, err := sb.RunJS(ctx, script)
	return endingOf(result, stdout, stderr), forAgent(err)
}

// forAgent gives the remedy that an agent can take, in place of the operator's.
func forAgent(err error) error {
	if errors.Is(err, sandbox.ErrPidsLimit) {
		return errors.New("the sandbox has no room for another process; call kill_processes")
	}
	return err
}

func endingOf(result sandbox.ScriptResult, stdout, stderr *excerpt) ending {
	stdoutText, stdoutTruncated := stdout.text()
	stderrText, stderrTruncated := stderr.text()
	return ending{
		ExitCode: result.ExitCode, Reason: string(result.Reason), Message: result.Message, PidsLimitHit: result.PidsLimitHit,
		Stdout: stdoutText, Stderr: stderrText, Truncated: stdoutTruncated || stderrTruncated,
		DurationMs: result.Duration.Milliseconds(),
	}
}
