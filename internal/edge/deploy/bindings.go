package deploy

import (
	"encoding/json"
	"maps"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// addBindings gives a function's env what its manifest adds to the granted variables.
// The prelude's serve/env.ts reads the options.
func addBindings(config *workerpool.Config, f *function.Function) {
	m := f.Manifest
	if m == nil {
		return
	}
	env := map[string]string{}
	structured := map[string]json.RawMessage{}
	for name, value := range m.Vars {
		if _, granted := config.Env[name]; granted {
			continue
		}
		// process.env holds only text, so there a value of another type is its JSON.
		text := string(value)
		if value[0] != '"' || json.Unmarshal(value, &text) != nil {
			structured[name] = value
		}
		env[name] = text
	}
	maps.Copy(env, config.Env)
	config.Env = env
	config.RunnerOptions["structuredVars"] = structured
	config.RunnerOptions["unsupportedBindings"] = m.Unsupported
	config.RunnerOptions["clientAddressHeader"] = m.ClientAddressHeader
	config.RunnerOptions["redirect"] = m.Redirect
	if f.Site != nil {
		config.RunnerOptions["assetsBinding"] = m.Assets.Binding
		config.Services["assets"] = netservice.Binding(f.Site)
	}
}
