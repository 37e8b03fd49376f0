package sandbox

import (
	"context"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/notrun"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// explainNotRun looks in the sandbox's files for what a program lacks. It returns "" if it finds nothing.
func (s *Sandbox) explainNotRun(ctx context.Context, request agentproto.Request, errno syscall.Errno) (why string) {
	if len(request.Args) == 0 {
		return ""
	}
	failure := notrun.Failure{Dir: string(request.Dir), Program: string(request.Args[0]), Errno: errno}
	for _, variable := range request.Env {
		if list, ok := strings.CutPrefix(string(variable), "PATH="); ok {
			failure.Path = list
		}
	}
	_ = s.onFiles(ctx, "/", reading, func(root confined.Root, _ string) error {
		failure.Root = root
		why = failure.Explain()
		return nil
	})
	return why
}
