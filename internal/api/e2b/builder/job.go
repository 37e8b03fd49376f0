package builder

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// The names that the SDKs know for what comes before and after the numbered steps.
const (
	firstStep = "base"
	lastStep  = "finalize"
)

// job is one build while it runs.
type job struct {
	*Builder
	ctx                         context.Context
	cancel                      func()
	tenant, templateID, buildID string
	plan                        Plan
	limits                      templates.Recipe
	log                         *buildLog
	pullTurn                    *sync.Mutex

	step       string           // that is running
	recipe     templates.Recipe // what the steps so far have made
	skipsCache bool
	target     api.Target // has no name until a step needs a sandbox
}

func (j *job) who() api.Principal { return j.Principal(j.tenant) }

func (j *job) changeBuild(change func(*templates.Template, *templates.Build) error) error {
	return j.Catalog.ChangeBuild(j.tenant, j.templateID, j.buildID, change)
}

func (j *job) runToEnd() {
	err := j.run()
	if j.target.Name != "" {
		err = errors.Join(err, j.Service.Remove(context.WithoutCancel(j.ctx), j.who(), j.target))
	}
	var failure *templates.Failure
	if err != nil {
		failure = &templates.Failure{Message: j.explain(err), Step: j.step}
		j.log.add("error", j.step, failure.Message)
	}
	// A client stops reading the log once it sees the status, so that comes last.
	err = j.changeBuild(func(t *templates.Template, b *templates.Build) error {
		if failure == nil {
			failure = failureOf(t.Finish(b, j.recipe))
		}
		if failure != nil {
			b.Status = templates.Failed
			b.Failure = failure
		}
		j.saveLog()
		b.LogBytes = j.log.size()
		return nil
	})
	if err != nil && !errors.Is(err, templates.ErrNoTemplate) {
		j.Log.Error("cannot record the end of a build", "build", j.buildID, "error", err)
	}
	j.Log.Info("audit", "action", "template.finish", "tenant", j.tenant, "target", j.templateID,
		"ready", failure == nil)
	j.dismiss(j)
	j.PruneImages()
}

func failureOf(err error) *templates.Failure {
	if err == nil {
		return nil
	}
	return &templates.Failure{Message: err.Error(), Step: lastStep}
}

// saveLog does not fail the build, whose files are whole without it.
func (j *job) saveLog() {
	if err := j.log.save(j.Catalog.LogPath(j.buildID)); err != nil {
		j.Log.Error("cannot keep the log of a build", "build", j.buildID, "error", err)
	}
}

// explain keeps an error of no known kind for the server's log, since it may name the host's paths.
func (j *job) explain(err error) string {
	if j.ctx.Err() != nil {
		return fmt.Sprintf("the build was deleted, or took more than %v", maxBuildTime)
	}
	for _, kind := range []error{sandbox.ErrInvalid, api.ErrCeiling, api.ErrBusy, templates.ErrNoTemplate} {
		if errors.Is(err, kind) {
			return plain(err.Error())
		}
	}
	j.Log.Error("a build failed", "build", j.buildID, "error", err)
	return "the server failed; its log says why"
}

func (j *job) run() error {
	j.step = firstStep
	j.skipsCache = j.plan.Force
	if err := j.takeBase(); err != nil {
		return err
	}
	for i, step := range j.plan.Steps {
		j.step = strconv.Itoa(i + 1)
		j.skipsCache = j.skipsCache || step.Force
		if err := j.apply(step); err != nil {
			return err
		}
	}
	j.step = lastStep
	return j.tryStart()
}

// takeBase makes its files a snapshot of the tenant's own even if nothing changes, so that the base can be deleted.
func (j *job) takeBase() error {
	j.freshImages.RLock()
	defer j.freshImages.RUnlock()
	if err := j.chooseBase(); err != nil {
		return err
	}
	return j.cached("FROM "+cmp.Or(j.plan.FromImage, j.plan.FromTemplate), nil, j.prepare)
}

func (j *job) chooseBase() (err error) {
	name := j.plan.FromTemplate
	// This is the image of a build that names none. It stands for ours, so that such a build needs no network.
	if strings.TrimSuffix(j.plan.FromImage, ":latest") == "e2bdev/base" {
		name = templates.Base
	}
	switch {
	case j.plan.Borrowed != nil:
		j.recipe = *j.plan.Borrowed
	case name != "":
		var base templates.Resolved
		base, err = j.Catalog.Resolve(j.tenant, name)
		j.recipe = base.Recipe
	default:
		j.recipe.Image, err = j.pull()
	}
	j.recipe.Memory = cmp.Or(j.limits.Memory, j.recipe.Memory)
	j.recipe.CPUs = cmp.Or(j.limits.CPUs, j.recipe.CPUs)
	j.recipe.Disk = cmp.Or(j.limits.Disk, j.recipe.Disk)
	if j.plan.StartCommand != "" || j.plan.ReadyCommand != "" {
		j.recipe.StartCommand = cmp.Or(j.plan.StartCommand, j.recipe.StartCommand)
		j.recipe.ReadyCommand = j.plan.ReadyCommand
	}
	return err
}

func (j *job) pull() (digest string, err error) {
	j.pullTurn.Lock()
	defer j.pullTurn.Unlock()
	j.log.add("info", j.step, "pulling "+j.plan.FromImage)
	login := api.Credentials{Username: j.plan.Registry["username"], Password: j.plan.Registry["password"]}
	digest, err = j.Service.PullAsTenant(j.ctx, j.who(), j.plan.FromImage, login)
	if err != nil {
		return "", invalid("%s", strings.ReplaceAll(err.Error(), j.Service.Root(), "…"))
	}
	return digest, nil
}

// cached takes a step's outcome from the tenant's cache, or else calls do. The step is the same if its
// inputs are, and it follows the same files, user, folder and variables.
func (j *job) cached(title string, inputs []string, do func() (templates.Step, error)) error {
	r := j.recipe
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q",
		r.Image, r.Snapshot, r.User, r.Dir, r.Env, inputs)))
	var outcome templates.Step
	var isCached bool
	var err error
	// Once a sandbox runs it has the files that later steps change, so they run too.
	if !j.skipsCache && j.target.Name == "" {
		outcome, isCached, err = j.Catalog.ReuseStep(j.tenant, j.templateID, j.buildID, key)
	}
	switch {
	case err != nil:
		return err
	case isCached:
		j.log.add("info", j.step, "CACHED "+title)
	default:
		j.log.add("info", j.step, title)
		outcome, err = j.runStep(key, do)
		if err != nil {
			return err
		}
	}
	j.recipe = j.recipe.WithEnv(outcome.Env...)
	if outcome.Snapshot != "" {
		j.recipe = j.recipe.OnSnapshot(outcome.Snapshot)
	}
	return nil
}

func (j *job) runStep(key string, do func() (templates.Step, error)) (templates.Step, error) {
	if err := j.Catalog.CheckRoom(j.tenant); err != nil {
		return templates.Step{}, err
	}
	if err := j.ensureSandbox(); err != nil {
		return templates.Step{}, err
	}
	outcome, err := do()
	if err != nil {
		return outcome, err
	}
	outcome.Key = key
	err = j.changeBuild(func(_ *templates.Template, b *templates.Build) error {
		b.Steps = append(b.Steps, outcome)
		return nil
	})
	if err != nil && outcome.Snapshot != "" {
		ctx := context.WithoutCancel(j.ctx)
		err = errors.Join(err, j.Service.RemoveSnapshotAsTenant(ctx, j.who(), outcome.Snapshot))
	}
	return outcome, err
}

// ensureSandbox gives it no variables, since each command gets those of its own step.
func (j *job) ensureSandbox() error {
	if j.target.Name != "" {
		return nil
	}
	spec := j.recipe.Spec(j.Node.NewID())
	spec.Env = nil
	_, err := j.Service.CreateAsTenant(j.ctx, j.recipe.Grant(j.who()), spec, api.NetworkRules{})
	if err == nil {
		j.target = api.Named(spec.Name)
	}
	return err
}

// saveFiles is the outcome of a step that changes files.
func (j *job) saveFiles() (templates.Step, error) {
	name := j.Node.NewID()
	return templates.Step{Snapshot: name}, j.Service.SnapshotAsTenant(j.ctx, j.who(), j.target, name)
}

// exec runs a command that must succeed. What it prints goes to the log, unless it has a Stdout.
func (j *job) exec(command sandbox.Command) error {
	printed := &output{log: j.log, step: j.step}
	command.Env = j.recipe.Env
	command.Stderr = printed
	if command.Stdout == nil {
		command.Stdout = printed
	}
	ending, err := j.Service.Exec(j.ctx, j.who(), j.target, command)
	printed.flush()
	if err != nil || ending.ExitCode == 0 {
		return err
	}
	cause := printed.last
	if printed.lackedSpace {
		cause += "; the build ran out of disk, and `minFreeDiskMb` asks for more"
	}
	return invalid("step %s ended with status %d (%s): %s", j.step, ending.ExitCode, ending.Reason, cause)
}

// tryStart runs the start and the ready command as each new sandbox will, so that a broken one fails the build.
func (j *job) tryStart() error {
	if j.recipe.StartCommand == "" && j.recipe.ReadyCommand == "" {
		return nil
	}
	j.log.add("info", j.step, "trying the start and the ready command")
	if err := j.ensureSandbox(); err != nil {
		return err
	}
	// What earlier steps left running will not be in a new sandbox.
	if err := j.Service.StopWithin(j.ctx, j.who(), j.target, 0); err != nil {
		return err
	}
	return j.recipe.Launch(j.ctx, j.Service, j.who(), j.target)
}
