// Package api is the service layer: what can be asked of sandboxes, who may ask it, and the results.
//
// The command line, the SDK's rpc and MCP each turn their own input into a call of a Service, and show its result.
// A call takes a Principal, and is checked against it here and nowhere else. Requests are package sandbox's Spec,
// Changes, Command and Script, and errors are of its kinds. A result has its JSON form here, or in package sandbox.
//
// The quick command links this package, so a protocol's library belongs in a folder beneath it.
package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Service acts on the sandboxes and images of one state folder. It is safe for concurrent use.
type Service struct {
	manager *sandbox.Manager
	ledger  ledger

	compileTurns compileTurns
}

// Open returns the service of a state folder.
func Open(options sandbox.Options) (*Service, error) {
	manager, err := sandbox.Open(options)
	if err != nil {
		return nil, err
	}
	return &Service{manager: manager, compileTurns: newCompileTurns()}, nil
}

// Root is the state folder.
func (s *Service) Root() string { return s.manager.Root() }

// Target is the sandbox that a call acts on.
type Target struct {
	Name string
	// ID asks for one build, and the call fails with sandbox.ErrRebuilt if there is a later one.
	// Without it the call goes to the current build.
	ID string

	handle *sandbox.Sandbox // of a throwaway sandbox, which saves reading its record again
}

// Named is the current build of a sandbox.
func Named(name string) Target { return Target{Name: name} }

// on calls do with the target's sandbox, if the principal may use it.
// A call for the current build is made again if a rebuild got in before it.
func (s *Service) on(ctx context.Context, who Principal, target Target, do func(*sandbox.Sandbox) error) error {
	if err := who.mayUse(target.Name); err != nil {
		return err
	}
	if who.isOperator && target.handle != nil && target.handle.Name() == target.Name {
		return do(target.handle)
	}
	for {
		sb, err := s.get(ctx, who, target.Name)
		if err != nil {
			return err
		}
		if target.ID != "" && target.ID != sb.ID() {
			const problem = "sandbox %q was rebuilt; use the handle that the last create returned"
			return Errorf(sandbox.ErrRebuilt, problem, target.Name)
		}
		err = do(sb)
		if target.ID != "" || !errors.Is(err, sandbox.ErrRebuilt) {
			return err
		}
	}
}

// manage is on for the calls that only the operator may make.
func (s *Service) manage(ctx context.Context, who Principal, target Target, do func(*sandbox.Sandbox) error) error {
	if err := who.mayManage(); err != nil {
		return err
	}
	return s.on(ctx, who, target, do)
}

// Errorf returns an error of one of package sandbox's kinds, without the kind's text.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind: kind, message: fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }
