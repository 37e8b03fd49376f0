package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestModulesGiveNodesResults(t *testing.T) {
	read := func(name string) string {
		code, err := os.ReadFile(filepath.Join("testdata", "as-in-node", name+".mjs"))
		if err != nil {
			t.Fatal(err)
		}
		return string(code)
	}
	for _, name := range []string{"assert", "buffer", "events", "fs", "paths", "streams", "util", "zlib"} {
		t.Run(name, func(t *testing.T) {
			// A comparison takes one file, so the shared code stands in place of its import.
			var whole strings.Builder
			for line := range strings.Lines(read(name)) {
				if strings.Contains(line, `from "./compare.mjs"`) {
					line = read("compare")
				}
				whole.WriteString(line)
			}
			file := filepath.Join(t.TempDir(), "main.mjs")
			if err := os.WriteFile(file, []byte(whole.String()), 0o600); err != nil {
				t.Fatal(err)
			}
			jstest.ExpectAsInNode(t, file)
		})
	}
}
