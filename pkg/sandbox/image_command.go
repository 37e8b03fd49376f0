package sandbox

import (
	"context"
	"path"
	"slices"
)

// withImageCommand gives a command with no Args those of the image, and its folder.
func (s *Sandbox) withImageCommand(ctx context.Context, command Command) (Command, error) {
	if len(command.Args) > 0 {
		return command, nil
	}
	image := s.build.Record.Settings.Image
	command.Args = slices.Concat(image.Entrypoint, image.Cmd)
	if slices.Equal(image.Entrypoint, []string{""}) { // a Dockerfile's way to clear the one that it inherits
		command.Args = image.Cmd
	}
	if len(command.Args) == 0 {
		return command, errorOf(ErrInvalid, "no command was given, and the image has no ENTRYPOINT or CMD; "+
			"name a program to run")
	}
	if command.Dir == "" && image.WorkingDir != "" {
		command.Dir = path.Join("/", image.WorkingDir)
		_ = s.Mkdir(ctx, command.Dir) // as Docker does; if it stays missing, the command says so
	}
	return command, nil
}
