package mcpserver

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

var bashPaths = []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"}

func (s *session) shellCommand(ctx context.Context, line, dir string, env map[string]string) sandbox.Command {
	command := sandbox.Command{Args: []string{s.shell(ctx), "-c", line}, Dir: dir}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// shell prefers bash, which models write for. It looks each time, because the agent may install or remove it.
func (s *session) shell(ctx context.Context) string {
	files := s.service.Files(s.agent, s.target, "")
	for _, path := range bashPaths {
		details, err := files.Describe(ctx, path) // the command meets any error that matters
		program := details.FileInfo
		if details.Resolved != nil {
			program = details.Resolved.FileInfo
		}
		if err == nil && program.Type == "file" && program.Mode&0o111 != 0 {
			return path
		}
	}
	return "sh"
}
