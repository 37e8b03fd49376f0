package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Process is a command that has been started. It can be signalled, killed and resized.
type Process struct {
	*sandbox.Process
	sandbox *sandbox.Sandbox
}

// Wait returns once the command has ended. The ending is valid beside an error in copying its output.
func (p *Process) Wait() (Ending, error) {
	result, err := p.Process.Wait()
	return endingOf(sandbox.ScriptResult{Result: result}), err
}

// Sandbox describes the build that the command ran in, as it is at this moment.
func (p *Process) Sandbox() sandbox.Info { return redact(p.sandbox.Info(), NoValues) }

// Start starts a command. It is killed if ctx ends.
func (s *Service) Start(ctx context.Context, who Principal, target Target, command sandbox.Command) (*Process, error) {
	var started *Process
	err := s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		limited, err := who.limitCommand(command)
		if err != nil {
			return err
		}
		process, err := sb.Start(ctx, limited)
		if err != nil {
			return err
		}
		started = &Process{Process: process, sandbox: sb}
		return nil
	})
	return started, err
}

// Exec runs a command to its end.
func (s *Service) Exec(ctx context.Context, who Principal, target Target, command sandbox.Command) (Ending, error) {
	process, err := s.Start(ctx, who, target, command)
	if err != nil {
		return Ending{}, err
	}
	return process.Wait()
}

// RunJS runs a script in a sandbox, under that sandbox's limits too.
func (s *Service) RunJS(ctx context.Context, who Principal, target Target, script sandbox.Script) (Ending, error) {
	var result sandbox.ScriptResult
	err := s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		limited, err := who.limitScript(script)
		if err != nil {
			return err
		}
		if who.tenant != nil {
			limited.OnCompiled, err = s.compileTurns.await(ctx, who.tenant.name)
			if err != nil {
				return err
			}
		}
		result, err = sb.RunJS(ctx, limited)
		return err
	})
	return endingOf(result), err
}

// RunJSAlone runs a script in a throwaway sandbox that holds nothing else.
func (s *Service) RunJSAlone(ctx context.Context, who Principal, script sandbox.Script) (Ending, error) {
	if err := who.mayManage(); err != nil {
		return Ending{}, err
	}
	result, err := s.manager.RunJS(ctx, script)
	return endingOf(result), err
}
