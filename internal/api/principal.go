package api

import (
	"math"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Principal is who makes a call. The zero value may do nothing.
type Principal struct {
	isOperator bool
	sandbox    string // the only one that a guest may use
	ceilings   Ceilings
	tenant     *tenancy // nil but for a tenant
}

// Ceilings are the operator's limits on a guest. No call raises them.
type Ceilings struct {
	// CommandTime is the longest that a command may run, and its time limit if it asks for none.
	CommandTime time.Duration
	// Script holds the limits and the network of every script. A call may only shorten its Timeout.
	Script sandbox.Script
}

// Operator is the user who runs this process. It may do everything, and has no ceilings.
func Operator() Principal { return Principal{isOperator: true} }

// Guest may run things in one sandbox, use its files, stop it and roll it back.
// It can change no setting and name no host path.
func Guest(sandboxName string, ceilings Ceilings) Principal {
	return Principal{sandbox: sandboxName, ceilings: ceilings}
}

func (p Principal) mayManage() error {
	if !p.isOperator {
		return Errorf(sandbox.ErrInvalid, "only the operator may do that")
	}
	return nil
}

// mayUse lets a tenant ask for any name, since Service.get shows it only its own.
func (p Principal) mayUse(name string) error {
	if p.isOperator || p.tenant != nil || (name != "" && name == p.sandbox) {
		return nil
	}
	return Errorf(sandbox.ErrInvalid, "only the operator may use the sandbox %.80q", name)
}

// limitCommand returns the command as the principal may run it.
func (p Principal) limitCommand(command sandbox.Command) (sandbox.Command, error) {
	var err error
	command.Timeout, err = p.CommandTime(command.Timeout)
	return command, err
}

// CommandTime returns the time limit of a command for which the principal asks for that one. Zero asks for none.
func (p Principal) CommandTime(asked time.Duration) (time.Duration, error) {
	if p.isOperator || p.tenant != nil {
		return asked, nil
	}
	return timeWithin(p.ceilings.CommandTime, asked)
}

// limitScript returns the script as the principal may run it. A guest's starts from the
// ceilings, so that a limit or a grant which Script gains is never the guest's to set.
func (p Principal) limitScript(asked sandbox.Script) (sandbox.Script, error) {
	if p.isOperator {
		return asked, nil
	}
	if asked.File != "" {
		return sandbox.Script{}, Errorf(sandbox.ErrInvalid, "only the operator may run a host file; send its code")
	}
	script := p.ceilings.Script
	if p.tenant != nil {
		script = sandbox.Script{Args: asked.Args, Env: asked.Env, Timeout: tenantScriptTime}
	}
	script.Code = asked.Code
	script.Stdout = asked.Stdout
	script.Stderr = asked.Stderr
	var err error
	script.Timeout, err = timeWithin(script.Timeout, asked.Timeout)
	return script, err
}

// timeWithin returns the time asked for, which may be shorter than the ceiling and never longer.
func timeWithin(ceiling, asked time.Duration) (time.Duration, error) {
	if asked == 0 {
		return ceiling, nil
	}
	most := ceiling
	if ceiling == sandbox.NoLimit {
		most = math.MaxInt32 * time.Millisecond
	}
	if asked < 0 || asked > most {
		const problem = "timeoutMs must be from 1 to %d, the operator's ceiling; " +
			"split the work, or run it in the background"
		return 0, Errorf(sandbox.ErrInvalid, problem, most.Milliseconds())
	}
	return asked, nil
}
