//go:build integration

package integration

import (
	"bytes"
	"errors"
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/nativesandbox/nativesandbox"

// These Examples need root and the helpers, so `go test` only compiles them.
func TestExamplesRunAsProgramsOfAnotherModule(t *testing.T) {
	t.Parallel()
	h, project := newHost(t), t.TempDir()
	examples := []struct{ name, file, output string }{
		{"command", "sandbox/example_test.go", "268435456\nexited 0\n"},
		{"both", "sandbox/example_script_test.go", "a command\na script 42\n"},
		{"worker", "jsworker/example_test.go", "cpu-limit 124\n"},
	}
	for _, example := range examples {
		writeFirstExample(t, filepath.Join("../pkg", example.file), filepath.Join(project, example.name))
	}
	// The copies pin the same dependencies, which are then in the module cache.
	checkout := strings.TrimSpace(h.tool("..", "pwd", "-P"))
	h.tool(checkout, "cp", "go.mod", "go.sum", project)
	h.tool(project, "go", "mod", "edit", "-module=example.com/importer",
		"-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	h.env = []string{"CGO_ENABLED=0", "GOPROXY=off", "NATIVESANDBOX_LIBEXEC="}
	h.tool(project, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", "bin/", "./...")
	for _, example := range examples {
		expect(t, example.file, h.tool(project, filepath.Join(project, "bin", example.name)), example.output)
	}
}

// writeFirstExample makes a main package of an Example, as the documentation shows it.
func writeFirstExample(t *testing.T, file, dir string) {
	t.Helper()
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	var program bytes.Buffer
	err = errors.Join(format.Node(&program, positions, doc.Examples(parsed)[0].Play), os.Mkdir(dir, 0o755))
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "main.go"), program.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
