package cli

import (
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// filter says whether ls shows a sandbox.
type filter func(sandbox.Info) bool

var states = []sandbox.State{
	sandbox.StateRunning, sandbox.StatePaused, sandbox.StateStopped,
	sandbox.StateExpired, sandbox.StateDead, sandbox.StateDamaged,
}

// parseFilters returns the filter that a sandbox passes if it passes each.
func parseFilters(texts []string) (filter, error) {
	var all []filter
	for _, text := range texts {
		passes, err := parseFilter(text)
		if err != nil {
			return nil, err
		}
		all = append(all, passes)
	}
	return func(info sandbox.Info) bool {
		return !slices.ContainsFunc(all, func(passes filter) bool { return !passes(info) })
	}, nil
}

// parseFilter refuses an empty one, as from an unset shell variable, since its result may go to rm.
func parseFilter(text string) (filter, error) {
	kind, wanted, _ := strings.Cut(text, "=")
	switch {
	case wanted == "":
	case kind == "label":
		key, value, hasValue := strings.Cut(wanted, "=")
		return func(info sandbox.Info) bool {
			found, hasKey := info.Labels[key]
			return hasKey && (!hasValue || found == value)
		}, nil
	case kind == "name":
		return func(info sandbox.Info) bool { return strings.Contains(info.Name, wanted) }, nil
	case kind == "state", kind == "status": // the second is Docker's word
		if !slices.Contains(states, sandbox.State(wanted)) {
			return nil, exit.Usagef("--filter: there is no state %.80q; use one of %v", wanted, states)
		}
		return func(info sandbox.Info) bool { return info.State == sandbox.State(wanted) }, nil
	}
	return nil, exit.Usagef("--filter takes label=KEY, label=KEY=VALUE, name=PART or state=STATE, not %.80q", text)
}
