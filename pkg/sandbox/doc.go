// Package sandbox runs untrusted commands under limits that the kernel
// enforces, with no daemon:
//
//	m, err := sandbox.Open(sandbox.Options{})
//	if err != nil { ... }
//	sb, err := m.Create(ctx, sandbox.Spec{Name: "job", Memory: units.MiB(256)})
//	if err != nil { ... }
//	result, err := sb.Exec(ctx, sandbox.Command{Args: []string{"make"}, Stdout: os.Stdout})
//
// A named sandbox outlives the process that created it, until Remove. The
// package needs no special init and never re-executes its caller: it runs the
// installed nativesandbox-launcher and nativesandbox-agent. A Manager and its
// Sandboxes are safe for concurrent use, also from several processes.
package sandbox
