// Package templates keeps what sandboxes are started from: the built-in template, those that the
// operator offers to all, and each tenant's own templates and snapshots.
package templates

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	// DefaultUser is the account that every template has.
	DefaultUser = "user"
	// readyPatience is beneath the minute after which an SDK gives up on a call.
	readyPatience = 50 * time.Second
	readyInterval = 50 * time.Millisecond
	maxEnvBytes   = 120 << 10
)

// Recipe says how to start a sandbox. A zero limit is the default one.
type Recipe struct {
	Image    string `json:"image,omitempty"`
	Snapshot string `json:"snapshot,omitempty"` // in place of an image
	// Prepared means that the files already have the default account.
	Prepared bool `json:"prepared,omitempty"`

	Memory units.Size `json:"memory,omitzero"`
	CPUs   float64    `json:"cpus,omitzero"`
	Pids   int        `json:"pids,omitzero"`
	Disk   units.Size `json:"disk,omitzero"`

	User string   `json:"user,omitempty"` // default DefaultUser
	Dir  string   `json:"dir,omitempty"`  // default the user's home
	Env  []string `json:"env,omitempty"`

	StartCommand string `json:"startCommand,omitempty"`
	ReadyCommand string `json:"readyCommand,omitempty"`
}

// UserName is the user of a command that names none.
func (r Recipe) UserName() string { return cmp.Or(r.User, DefaultUser) }

// WithDefaultLimits fills in the memory and the CPUs.
func (r Recipe) WithDefaultLimits() Recipe {
	r.Memory = cmp.Or(r.Memory, units.Bytes(api.TenantMemory))
	r.CPUs = cmp.Or(r.CPUs, 1)
	return r
}

// Spec asks for a sandbox with the recipe's files and limits.
func (r Recipe) Spec(name string) sandbox.Spec {
	return sandbox.Spec{
		Name: name, Image: r.Image, From: r.Snapshot, Env: r.Env,
		Memory: r.Memory, CPUs: r.CPUs, Pids: r.Pids, Disk: r.Disk,
	}
}

// OnSnapshot returns the recipe with other files, which already have its account.
func (r Recipe) OnSnapshot(name string) Recipe {
	r.Image = ""
	r.Snapshot = name
	r.Prepared = true
	return r
}

// WithLimits returns the recipe with those of a sandbox.
func (r Recipe) WithLimits(limits sandbox.Limits) Recipe {
	r.Memory = units.Bytes(limits.MemoryBytes)
	r.CPUs = limits.CPUs
	r.Pids = limits.Pids
	r.Disk = units.Bytes(limits.DiskBytes)
	return r
}

// Grant lets a tenant start from the recipe's files. No request names those, so this trusts none.
func (r Recipe) Grant(who api.Principal) api.Principal {
	return who.Granted(cmp.Or(r.Snapshot, r.Image))
}

// WithEnv lays variables over the recipe's.
func (r Recipe) WithEnv(env ...string) Recipe {
	byName := map[string]int{}
	var merged []string
	for _, variable := range slices.Concat(r.Env, env) {
		name, _, _ := strings.Cut(variable, "=")
		if index, isSet := byName[name]; isSet {
			merged[index] = variable
			continue
		}
		byName[name] = len(merged)
		merged = append(merged, variable)
	}
	r.Env = merged
	return r
}

// CheckEnv refuses variables that are too many to keep with each sandbox.
func (r Recipe) CheckEnv() error {
	if len(strings.Join(r.Env, " ")) > maxEnvBytes {
		return api.Errorf(sandbox.ErrInvalid, "the variables are over their limit of %d bytes", maxEnvBytes)
	}
	return nil
}

// Shell is a command line as an SDK runs it: in a login shell, as the recipe's user, in its folder.
func (r Recipe) Shell(line string) sandbox.Command {
	const enter = `cd "${1:-$HOME}" && exec /bin/bash -l -c "$2"`
	args := []string{"/bin/sh", "-c", enter, "sh", r.Dir, line}
	return sandbox.Command{Args: args, Dir: "/", User: r.UserName(), Env: r.Env}
}

// AsRoot is a script for /bin/sh, with arguments.
func AsRoot(script string, args ...string) sandbox.Command {
	return sandbox.Command{Args: append([]string{"/bin/sh", "-ec", script, "sh"}, args...), Dir: "/", User: "0"}
}

// Preparation gives a new sandbox the recipe's account. It is nil if its files have that.
func (r Recipe) Preparation() *sandbox.Preparation {
	if r.Prepared {
		return nil
	}
	return Accounts(slices.Compact([]string{DefaultUser, r.UserName()})...)
}

// Launch starts the start command in a sandbox that has just booted, and waits until the ready command succeeds.
func (r Recipe) Launch(ctx context.Context, service *api.Service, who api.Principal, target api.Target) error {
	var started *api.Detached
	if r.StartCommand != "" {
		var err error
		started, err = service.StartDetached(ctx, who, target, r.Shell(r.StartCommand))
		if err != nil {
			return err
		}
	}
	if r.ReadyCommand == "" {
		return nil
	}
	var output *Excerpt
	for deadline := time.Now().Add(readyPatience); time.Now().Before(deadline); time.Sleep(readyInterval) {
		output = &Excerpt{Most: 1000}
		command := r.Shell(withoutSS(r.ReadyCommand))
		command.Stderr = output
		command.Timeout = max(readyInterval, time.Until(deadline))
		ending, err := service.Exec(ctx, who, target, command)
		if err != nil || ending.ExitCode == 0 {
			return err
		}
		if err := checkStarted(ctx, started); err != nil {
			return err
		}
	}
	const problem = "the template's ready command did not succeed within %v, and its last errors were %q"
	return api.Errorf(sandbox.ErrInvalid, problem, readyPatience, output)
}

// checkStarted fails once a start command has. One that exits with 0 may have left a server behind.
func checkStarted(ctx context.Context, started *api.Detached) error {
	if started == nil {
		return nil
	}
	info, err := started.Info(ctx)
	if err != nil || info.Ending == nil || info.Ending.ExitCode == 0 {
		return err
	}
	output := &Excerpt{Most: 2000}
	_, _ = started.Logs(ctx, sandbox.LogOptions{Stdout: output, Stderr: output}) // the status says enough without it
	const problem = "the template's start command ended with status %d: %s"
	return api.Errorf(sandbox.ErrInvalid, problem, info.Ending.ExitCode, output)
}

// Excerpt is a writer that keeps the start of what it is given.
type Excerpt struct {
	Most      int
	Truncated bool
	kept      bytes.Buffer
}

func (e *Excerpt) Write(p []byte) (int, error) {
	room := e.Most - e.kept.Len()
	e.Truncated = e.Truncated || len(p) > room
	e.kept.Write(p[:min(room, len(p))])
	return len(p), nil
}

func (e *Excerpt) String() string { return e.kept.String() }
