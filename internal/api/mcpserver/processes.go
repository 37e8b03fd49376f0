package mcpserver

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// maxListedCommand keeps a list of many processes short.
const maxListedCommand = 200

type startInput struct {
	Command string `json:"command" jsonschema:"a command line as for run_command, with no & at its end"`

	Cwd string `json:"cwd,omitempty" jsonschema:"the folder in the sandbox to run in; by default /workspace"`

	User string `json:"user,omitempty" jsonschema:"USER[:GROUP] to run as; by default the image's user, or root"`

	Env map[string]string `json:"env,omitempty" jsonschema:"variables for this process only"`
}

type startOutput struct {
	ID string `json:"id"`
}

type readProcessInput struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset,omitempty" jsonschema:"the nextOffset of the last read, to get only what is new"`
	WaitMs int64  `json:"waitMs,omitempty" jsonschema:"first wait up to this many milliseconds for the process to end"`
}

type stopProcessInput struct {
	ID     string `json:"id"`
	Signal string `json:"signal,omitempty" jsonschema:"only send this signal, such as TERM or HUP"`
}

// processState is the part of an api.Ending that is worth an agent's tokens.
type processState struct {
	Running  bool           `json:"running"`
	ExitCode *int           `json:"exitCode,omitempty"`
	Reason   sandbox.Reason `json:"reason,omitempty" jsonschema:"how it ended, as for run_command"`
}

type readProcessOutput struct {
	processState
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	Truncated    bool   `json:"truncated,omitempty" jsonschema:"the middle of a stream was left out"`
	DroppedBytes int64  `json:"droppedBytes,omitempty" jsonschema:"older output that is no longer kept"`
	NextOffset   int64  `json:"nextOffset"`
}

type listedProcess struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	processState
}

type listProcessesOutput struct {
	Processes []listedProcess `json:"processes"`
}

func (s *session) addProcessTools(online bool) {
	addTool(s, &mcp.Tool{
		Name: "start_process",
		Description: "Start a shell command in the background, such as a server or a long build, and get its id. " +
			"It has no time limit and no input. Read its output and its ending with read_process.",
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: &online},
	}, s.startProcess)
	addTool(s, &mcp.Tool{
		Name:        "read_process",
		Description: "Read the latest output of a background process, and whether and how it has ended.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
	}, s.readProcess)
	addTool(s, &mcp.Tool{
		Name:        "list_processes",
		Description: "List the background processes, running or ended.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
	}, s.listProcesses)
	addTool(s, &mcp.Tool{
		Name:        "stop_process",
		Description: "Kill one background process and all that it started, or send it a signal.",
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
	}, s.stopProcess)
}

func (s *session) startProcess(ctx context.Context, in startInput) (startOutput, error) {
	command := s.shellCommand(ctx, in.Command, in.Cwd, in.Env)
	command.User = in.User
	process, err := s.service.StartDetached(ctx, s.agent, s.target, command)
	if err != nil {
		return startOutput{}, forAgent(err)
	}
	return startOutput{ID: process.ID()}, nil
}

func (s *session) readProcess(ctx context.Context, in readProcessInput) (readProcessOutput, error) {
	wait := api.Milliseconds(in.WaitMs).Duration()
	if wait < 0 || (s.Timeout > 0 && wait > s.Timeout) {
		const problem = "waitMs must be from 0 to %d, the operator's ceiling; call again to wait longer"
		return readProcessOutput{}, fmt.Errorf(problem, s.Timeout.Milliseconds())
	}
	process, err := s.service.Detached(ctx, s.agent, s.target, in.ID)
	if err != nil {
		return readProcessOutput{}, err
	}
	if wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		_, _ = process.Wait(waiting) // the read meets any error but the end of the wait
	}
	stdout := &excerpt{limit: s.MaxOutput}
	stderr := &excerpt{limit: s.MaxOutput}
	read, err := process.Logs(ctx, sandbox.LogOptions{Stdout: stdout, Stderr: stderr, Offset: in.Offset})
	stdoutText, stdoutTruncated := stdout.text()
	stderrText, stderrTruncated := stderr.text()
	return readProcessOutput{
		processState: stateOf(read.Ending),
		Stdout:       stdoutText,
		Stderr:       stderrText,
		Truncated:    stdoutTruncated || stderrTruncated,
		DroppedBytes: read.DroppedBytes,
		NextOffset:   read.NextOffset,
	}, forAgent(err)
}

func (s *session) listProcesses(ctx context.Context, _ struct{}) (listProcessesOutput, error) {
	infos, err := s.service.Processes(ctx, s.agent, s.target)
	out := listProcessesOutput{Processes: []listedProcess{}}
	for _, info := range infos {
		command := strings.Join(info.Args, " ")
		if len(info.Args) == 3 && strings.HasSuffix(info.Args[0], "sh") && info.Args[1] == "-c" {
			command = info.Args[2]
		}
		out.Processes = append(out.Processes, listedProcess{
			ID:           info.ID,
			Command:      fmt.Sprintf("%.*s", maxListedCommand, command),
			processState: stateOf(info.Ending),
		})
	}
	return out, err
}

func (s *session) stopProcess(ctx context.Context, in stopProcessInput) (struct{}, error) {
	process, err := s.service.Detached(ctx, s.agent, s.target, in.ID)
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, forAgent(process.KillOrSignal(ctx, in.Signal))
}

func stateOf(ending *api.Ending) processState {
	if ending == nil {
		return processState{Running: true}
	}
	return processState{ExitCode: &ending.ExitCode, Reason: ending.Reason}
}
