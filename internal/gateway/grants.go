package gateway

import (
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/manifest"
)

// Grant lets a function have a variable.
type Grant struct {
	Function    string // empty for every function
	Name, Value string
	// Secret, if set, has the value. The function gets its placeholder.
	Secret *egress.Secret
}

// granted is what one function gets.
type granted struct {
	env     map[string]string
	secrets []egress.Secret
	missing []string // asked for by its manifest, but not granted
}

// grantsFor returns what the operator granted a function. With a manifest, it gets only what that asks for as well.
func grantsFor(name string, m *manifest.Manifest, grants []Grant) granted {
	var asked []string
	if m != nil {
		asked = slices.Concat(m.Env.Allow, m.Env.SecretRefs)
	}
	chosen := map[string]Grant{}
	for _, grant := range grants {
		applies := grant.Function == name || grant.Function == "" && chosen[grant.Name].Function == ""
		if applies && (m == nil || slices.Contains(asked, grant.Name)) {
			chosen[grant.Name] = grant
		}
	}
	result := granted{env: map[string]string{}}
	for variable, grant := range chosen {
		if result.env[variable] = grant.Value; grant.Secret != nil {
			result.env[variable], result.secrets = grant.Secret.Placeholder, append(result.secrets, *grant.Secret)
		}
	}
	result.missing = slices.DeleteFunc(asked, func(variable string) bool { _, ok := chosen[variable]; return ok })
	return result
}
