package sandbox_test

import (
	"context"
	"os"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// This runs a command and a script under one memory limit. V8 is in the installed worker, not in this program.
func ExampleSandbox_RunJS() {
	ctx := context.Background()
	m, err := sandbox.Open(sandbox.Options{})
	check(err)
	sb, err := m.Temporary(ctx, sandbox.Spec{Memory: units.MiB(256), Network: sandbox.NetworkNone})
	check(err)
	defer func() { check(sb.Remove(ctx)) }()
	_, err = sb.Exec(ctx, sandbox.Command{Args: []string{"echo", "a command"}, Stdout: os.Stdout})
	check(err)
	_, err = sb.RunJS(ctx, sandbox.Script{Code: `console.log("a script", 6 * 7)`, Stdout: os.Stdout})
	check(err)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
