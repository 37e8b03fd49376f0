package workflow

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Description is what a module exports.
type Description struct {
	Schema json.RawMessage `json:"schema"`
	Tests  json.RawMessage `json:"tests"`
}

// Describe loads a workflow without calling it. What its top level does is stored nowhere.
func (r *Runner) Describe(ctx context.Context, code Code) (description Description, err error) {
	claim := &Claim{Record: NewInvocation("", "", nil), lease: discard{}}
	settings := startOf(claim.Record, Options{skipSleeps: true})
	settings.Describe = true
	run := &run{runner: r, claim: claim, recorder: newRecorder(claim, nil), grant: r.grantOf("").withoutReach()}
	ending, err := run.execute(ctx, code, settings, nil)
	switch {
	case err != nil:
		return description, err
	case ending.Error != nil:
		return description, ending.Error
	case ending.Status != journal.StatusCompleted:
		return description, errors.New("the module waits at its top level; move the wait into main")
	}
	err = json.Unmarshal(ending.Result, &description)
	return description, err
}

// discard is a lease that stores nothing.
type discard struct{ journal.Lease }

func (discard) Append(context.Context, []journal.Entry) error  { return nil }
func (discard) Save(context.Context, journal.Invocation) error { return nil }
