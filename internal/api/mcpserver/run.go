package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

type commandInput struct {
	Command string `json:"command" jsonschema:"a command line for bash, or for sh if there is no bash"`

	Cwd string `json:"cwd,omitempty" jsonschema:"the folder in the sandbox to run in; by default /workspace"`

	User string `json:"user,omitempty" jsonschema:"USER[:GROUP] to run as; by default the image's user, or root"`

	Env   map[string]string `json:"env,omitempty" jsonschema:"variables for this command only"`
	Stdin string            `json:"stdin,omitempty" jsonschema:"text for its standard input"`

	TimeoutMs int64 `json:"timeoutMs,omitempty" jsonschema:"a time limit in milliseconds, shorter than the default"`
}

type scriptInput struct {
	Code      string `json:"code" jsonschema:"an ES module in JavaScript or TypeScript"`
	TimeoutMs int64  `json:"timeoutMs,omitempty" jsonschema:"a time limit in milliseconds, shorter than the default"`
}

// runOutput is the part of an api.Ending that is worth an agent's tokens, with the output.
type runOutput struct {
	ExitCode     int            `json:"exitCode"`
	Reason       sandbox.Reason `json:"reason"` // reasonHelp describes it
	Message      string         `json:"message,omitempty" jsonschema:"names the limit that ended a script"`
	PidsLimitHit bool           `json:"pidsLimitHit,omitempty" jsonschema:"a process or a thread was refused"`
	Stdout       string         `json:"stdout"`
	Stderr       string         `json:"stderr"`
	Truncated    bool           `json:"truncated,omitempty" jsonschema:"the middle of a stream was left out"`
	DurationMs   int64          `json:"durationMs"`
}

// reasonHelp is too long for a field's tag.
const reasonHelp = "exited, signal, oom, disk-full, timeout, cpu-limit, heap-limit, " +
	"cancelled, stopped, rebuilt or removed"

func (s *session) addRunTools(online bool) error {
	outputSchema, err := jsonschema.For[runOutput](nil)
	if err != nil {
		return err
	}
	outputSchema.Properties["reason"].Description = reasonHelp
	const commandHelp = "Run a shell command in the sandbox, for at most %v. " +
		"For a server or longer work, use start_process. " +
		"Of a stream over %d bytes you get the start and the end, so send long output to a file."
	addTool(s, &mcp.Tool{
		Name:         "run_command",
		Description:  fmt.Sprintf(commandHelp, s.Timeout, s.MaxOutput),
		Annotations:  &mcp.ToolAnnotations{OpenWorldHint: &online},
		OutputSchema: outputSchema,
	}, s.runCommand)
	addTool(s, &mcp.Tool{
		Name: "run_javascript",
		Description: "Run JavaScript or TypeScript in a fresh V8 isolate, and print results with console.log. " +
			"It has top-level await, Web APIs and node: built-in modules, " +
			"but no eval, no packages and none of the workspace's files.",
		Annotations:  &mcp.ToolAnnotations{OpenWorldHint: &online},
		OutputSchema: outputSchema,
	}, s.runScript)
	addTool(s, &mcp.Tool{
		Name: "kill_processes",
		Description: "Kill every process in the sandbox, as when background processes have used up its limits. " +
			"Its files stay, and the background processes are forgotten.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
	}, s.killProcesses)
	return nil
}

func (s *session) runCommand(ctx context.Context, in commandInput) (runOutput, error) {
	stdout := &excerpt{limit: s.MaxOutput}
	stderr := &excerpt{limit: s.MaxOutput}
	command := s.shellCommand(ctx, in.Command, in.Cwd, in.Env)
	command.User = in.User
	command.Timeout = api.Milliseconds(in.TimeoutMs).Duration()
	command.Stdin = strings.NewReader(in.Stdin)
	command.Stdout = stdout
	command.Stderr = stderr
	ending, err := s.service.Exec(ctx, s.agent, s.target, command)
	return outputOf(ending, stdout, stderr), forAgent(err)
}

func (s *session) runScript(ctx context.Context, in scriptInput) (runOutput, error) {
	stdout := &excerpt{limit: s.MaxOutput}
	stderr := &excerpt{limit: s.MaxOutput}
	ending, err := s.service.RunJS(ctx, s.agent, s.target, sandbox.Script{
		Code:    in.Code,
		Timeout: api.Milliseconds(in.TimeoutMs).Duration(),
		Stdout:  stdout,
		Stderr:  stderr,
	})
	return outputOf(ending, stdout, stderr), forAgent(err)
}

func (s *session) killProcesses(ctx context.Context, _ struct{}) (struct{}, error) {
	return struct{}{}, s.service.StopWithin(ctx, s.agent, s.target, 0)
}

// forAgent gives the remedy that an agent can take, in place of the operator's.
func forAgent(err error) error {
	if errors.Is(err, sandbox.ErrPidsLimit) {
		return errors.New("the sandbox has no room for another process; call kill_processes")
	}
	if errors.Is(err, sandbox.ErrNoProcess) {
		return errors.New("no background process has that id; list_processes shows those that are known")
	}
	return err
}

func outputOf(ending api.Ending, stdout, stderr *excerpt) runOutput {
	stdoutText, stdoutTruncated := stdout.text()
	stderrText, stderrTruncated := stderr.text()
	return runOutput{
		ExitCode:     ending.ExitCode,
		Reason:       ending.Reason,
		Message:      ending.Message,
		PidsLimitHit: ending.PidsLimitHit,
		Stdout:       stdoutText,
		Stderr:       stderrText,
		Truncated:    stdoutTruncated || stderrTruncated,
		DurationMs:   ending.DurationMs,
	}
}
