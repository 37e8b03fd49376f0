package bundle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHelper(t *testing.T) {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", dir, "../../../cmd/"+Helper)
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as the Makefile does
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	options := Options{Libexec: dir}

	t.Run("bundles a file and reports its inputs", func(t *testing.T) {
		file := filepath.Join(dir, "a.ts")
		if err := os.WriteFile(file, []byte(`const n: number = 1; console.log(n)`), 0o644); err != nil {
			t.Fatal(err)
		}
		var inputs []string
		program, err := FromFile(
			file,
			Options{Libexec: dir, OnInput: func(file string) { inputs = append(inputs, file) }},
		)
		if err != nil || !strings.HasPrefix(string(program.Code), "const n = 1;") ||
			!slices.Contains(inputs, filepath.Join(dir, "tsconfig.json")) {
			t.Errorf("got %s, %v, inputs %q", program, err, inputs)
		}
	})

	t.Run("bundles text and reports its errors", func(t *testing.T) {
		program, err := FromText("a.ts", "", options)
		if err != nil || program.Entry != "a.ts" {
			t.Errorf("got %s, %v", program, err)
		}
		_, err = FromText("a.ts", "\n)", options)
		if err == nil || !strings.HasPrefix(err.Error(), "a.ts:2:1: ") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a stack overflow is an error", func(t *testing.T) {
		_, err := FromText("a.js", strings.Repeat("a=", 100_000)+"1", options)
		if err == nil || !strings.Contains(err.Error(), "a.js: it, or a module that it imports, nests too deeply") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("running out of memory is an error", func(t *testing.T) {
		// The helper keeps a lower limit that it inherits, which spares this machine. With none it would need 1 GiB.
		lowered := t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\nulimit -d 200000 && exec '%s'\n", filepath.Join(dir, Helper))
		if err := os.WriteFile(filepath.Join(lowered, Helper), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		source := `enum E { a0 = "xx",`
		for i := range 25 {
			source += fmt.Sprintf("a%d = a%d + a%[2]d,", i+1, i)
		}
		_, err := FromText("a.ts", source+"}", Options{Libexec: lowered})
		if err == nil || !strings.Contains(err.Error(), "of memory") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a missing helper is not worked around", func(t *testing.T) {
		_, err := FromText("a.ts", "", Options{Libexec: t.TempDir()})
		if err == nil || !strings.Contains(err.Error(), Helper+" is missing") {
			t.Errorf("got %v", err)
		}
	})
}
