// Package interpreter runs code in contexts, which keep their state from one run to the next.
// It serves E2B's code interpreter and MCP's run_code.
//
// A context is a kernel: a detached process of the sandbox, whose note says which context it is. So the sandbox's
// process table is the only record, and a server that starts again finds every context as it was.
package interpreter

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	// maxContexts leaves most of the process table to commands. The default contexts are not held to it.
	maxContexts = 32
	// defaultPrefix and a language make the id of that language's default context.
	defaultPrefix = "default-"
)

// ErrNoContext means that a sandbox has no context of that id.
var ErrNoContext = errors.New("no such context")

// Context describes one.
type Context struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Dir      string `json:"cwd"`
}

// Interpreter is the contexts that one user has in one sandbox.
type Interpreter struct {
	Service *api.Service
	Who     api.Principal
	Target  api.Target
	// User, Dir and Env are as in a sandbox.Command. Dir is that of a context which names none.
	User, Dir string
	Env       []string
}

// Create starts a context, and returns once it can run code.
func (i Interpreter) Create(ctx context.Context, language, dir string) (Context, error) {
	language, err := languageNamed(language)
	if err != nil {
		return Context{}, err
	}
	made := Context{ID: strings.ToLower(rand.Text()), Language: language, Dir: cmp.Or(dir, i.Dir)}
	k, err := i.change(ctx, func(kernels []kernel) (kernel, error) {
		if len(kernels) >= maxContexts {
			return kernel{}, api.Errorf(api.ErrCeiling, "a sandbox has at most %d contexts; remove one", maxContexts)
		}
		return i.start(ctx, made)
	})
	if err != nil {
		return Context{}, err
	}
	if _, err := k.awaitPort(ctx); err != nil {
		_ = i.Remove(context.WithoutCancel(ctx), made.ID) // no client knows its id
		return Context{}, err
	}
	return made, nil
}

// List always has the default contexts of Python and JavaScript, whose kernels start at their first run.
func (i Interpreter) List(ctx context.Context) ([]Context, error) {
	kernels, err := i.kernels(ctx)
	contexts := []Context{i.defaultContext(Python), i.defaultContext(JavaScript)}
	for _, k := range kernels {
		if k.ID != contexts[0].ID && k.ID != contexts[1].ID {
			contexts = append(contexts, k.Context)
		}
	}
	return contexts, err
}

// Restart ends a context's kernel and all that it started, and returns once a new one can run code.
func (i Interpreter) Restart(ctx context.Context, id string) error {
	k, err := i.change(ctx, func(kernels []kernel) (kernel, error) {
		old, err := i.pick(kernels, id)
		if err != nil {
			return old, err
		}
		return i.replace(ctx, old)
	})
	if err == nil {
		_, err = k.awaitPort(ctx)
	}
	return err
}

// Remove ends a context and all that it started. A default one starts afresh at its next run.
func (i Interpreter) Remove(ctx context.Context, id string) error {
	_, err := i.change(ctx, func(kernels []kernel) (kernel, error) {
		k, err := i.pick(kernels, id)
		if err == nil && k.ending != nil {
			k, err = i.replace(ctx, k) // only a kernel that was killed marks its context as removed
		}
		if err != nil || k.process == nil {
			return k, err
		}
		return k, k.process.Kill(ctx)
	})
	return err
}

// DefaultContext returns the id of the context that a language's runs share.
func DefaultContext(language string) (string, error) {
	language, err := languageNamed(language)
	return defaultPrefix + language, err
}

func (i Interpreter) defaultContext(language string) Context {
	return Context{ID: defaultPrefix + language, Language: language, Dir: i.Dir}
}

// pick returns a kernel with no process for a default context that has not been started.
func (i Interpreter) pick(kernels []kernel, id string) (kernel, error) {
	if index := slices.IndexFunc(kernels, func(k kernel) bool { return k.ID == id }); index >= 0 {
		return kernels[index], nil
	}
	language, isDefault := strings.CutPrefix(id, defaultPrefix)
	if isDefault && programs[language] != nil {
		return kernel{note: note{Context: i.defaultContext(language)}}, nil
	}
	return kernel{}, api.Errorf(ErrNoContext, "context %.80q was not found", id)
}

// kernels returns the latest kernel of each context, oldest first. One that died by itself still stands for its own.
func (i Interpreter) kernels(ctx context.Context) (kernels []kernel, err error) {
	processes, err := i.Service.Processes(ctx, i.Who, i.Target)
	for _, process := range processes {
		noted, isKernel := noteIn(process)
		if !isKernel || noted.User != i.User {
			continue
		}
		kernels = slices.DeleteFunc(kernels, func(k kernel) bool { return k.ID == noted.ID })
		if process.Ending == nil || process.Ending.Reason != sandbox.ReasonCancelled {
			kernels = append(kernels, kernel{note: noted, processID: process.ID, ending: process.Ending})
		}
	}
	if err != nil || len(kernels) == 0 {
		return nil, err
	}
	for index, k := range kernels {
		kernels[index].process, err = i.Service.Detached(ctx, i.Who, i.Target, k.processID)
		if err != nil {
			return nil, err
		}
	}
	return kernels, nil
}

// change lets one call at a time look at a sandbox's kernels and act, so that no context gets two.
func (i Interpreter) change(ctx context.Context, act func([]kernel) (kernel, error)) (kernel, error) {
	done, err := awaitTurn(ctx, i.Service.Root()+"/"+i.Target.Name)
	if err != nil {
		return kernel{}, err
	}
	defer done()
	kernels, err := i.kernels(ctx)
	if err != nil {
		return kernel{}, err
	}
	return act(kernels)
}
