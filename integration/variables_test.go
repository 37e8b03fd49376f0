//go:build integration

package integration

import (
	"strings"
	"testing"
)

func TestOnlyShowEnvShowsTheValuesOfVariables(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("job", "--network", "none", "--env", "TOKEN=hunter2=x")
	for what, shown := range map[string]string{
		"ls --json":      h.ok("ls", "--json"),
		"inspect":        h.ok("inspect", "job"),
		"inspect --json": h.ok("inspect", "job", "--json"),
		"rpc":            h.startLineServer("rpc", "1").ask(`{"id":1,"method":"list","params":{}}`),
	} {
		if !strings.Contains(shown, "TOKEN") || strings.Contains(shown, "hunter2") {
			t.Errorf("%s shows %s", what, shown)
		}
	}
	expectIn(t, h.ok("inspect", "job", "--show-env"), "TOKEN=hunter2=x")
	expectIn(t, h.ok("inspect", "job", "--show-env", "--json"), `"TOKEN=hunter2=x"`)
	sb, err := h.manager().Get(t.Context(), "job")
	succeed(t, err)
	expect(t, "in Go", strings.Join(sb.Info().Env, " "), "TOKEN=hunter2=x")
}
