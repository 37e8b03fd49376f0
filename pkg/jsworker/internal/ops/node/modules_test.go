package node_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestModulesBehaveAsNodesDo(t *testing.T) {
	scripts, err := filepath.Glob("testdata/portable/*.test.mjs")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			program, err := bundle.FromFile(script, bundle.Options{SourceRoot: filepath.Dir(script)})
			if err != nil {
				t.Fatal(err)
			}
			result := jstest.Run(t, jshost.Config{Source: jshost.Source(*program)})
			if result.Status != 0 || result.Failure != nil || strings.Contains(result.Stdout, "FAILED") ||
				!strings.HasSuffix(result.Stdout, "all run\n") {
				t.Errorf("status %d, failure %v\n%s%s", result.Status, result.Failure, result.Stdout, result.Stderr)
			}
		})
	}
}
