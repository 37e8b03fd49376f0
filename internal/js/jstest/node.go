package jstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var v8Prefix = regexp.MustCompile(`(?m)^V8_PREFIX='(.*)'$`)

// Node returns the program of the Node.js that the worker's V8 comes from. The host's own may be too old.
func Node(t testing.TB) string {
	t.Helper()
	Runtime(t)
	settings, err := os.ReadFile(filepath.Join(checkout, "build", "v8.env"))
	prefix := v8Prefix.FindSubmatch(settings)
	if err != nil || prefix == nil {
		t.Fatalf("build/v8.env does not say where Node.js is: %v", err)
	}
	return filepath.Join(string(prefix[1]), "bin", "node")
}

// NodeOutput runs JavaScript as a module in Node, and returns its stdout.
func NodeOutput(t testing.TB, code string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "main.mjs")
	if err := os.WriteFile(file, []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	node := exec.CommandContext(t.Context(), Node(t), file)
	node.Stderr = &stderr
	stdout, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v\n%s%s", err, stdout, &stderr)
	}
	return string(stdout)
}

// ExpectAsInNode runs a file of JavaScript here and in Node.js, and wants the same lines from both.
func ExpectAsInNode(t testing.TB, file string) {
	t.Helper()
	code, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(NodeOutput(t, string(code)), "\n")
	got := strings.Split(Output(t, string(code)), "\n")
	if len(want) < 2 || len(got) != len(want) {
		t.Errorf("%d lines, and Node.js printed %d", len(got)-1, len(want)-1)
	}
	const maxShown = 12
	shown := 0
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] && shown < maxShown {
			t.Errorf("line %d:\n got: %.600s\nwant: %.600s", i+1, got[i], want[i])
			shown++
		}
	}
}
