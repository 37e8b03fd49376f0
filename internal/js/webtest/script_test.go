package webtest

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

const scripts = "../../../pkg/jsworker/prelude/test/web"

// outcome is a line that harness.js prints.
type outcome struct {
	Name, Error string
	Done        bool
}

// runScript runs a file of tests, which sees input as a global.
func runScript(t *testing.T, file string, input any, services map[string]jshost.Service) []outcome {
	t.Helper()
	jstest.Runtime(t)
	program, err := bundle.FromFile(filepath.Join(scripts, file), bundle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	config := jshost.Config{Source: jshost.Source(*program), Services: services}
	config.Source.Code = slices.Concat([]byte("globalThis.input = "), encoded, []byte(";"), config.Source.Code)
	result := jstest.Run(t, config)
	var outcomes []outcome
	for line := range strings.Lines(result.Stdout) {
		var parsed outcome
		if err := json.Unmarshal([]byte(line), &parsed); err != nil {
			t.Fatalf("%s printed %q", file, line)
		}
		outcomes = append(outcomes, parsed)
	}
	last := len(outcomes) - 1
	if result.Failure != nil || result.Status != 0 || last < 1 || !outcomes[last].Done {
		t.Fatalf(
			"%s stopped with status %d and failure %v, after %+v\n%s",
			file,
			result.Status,
			result.Failure,
			outcomes[max(last, 0):],
			result.Stderr,
		)
	}
	return outcomes[:last]
}

// passScript makes each test of a file a subtest.
func passScript(t *testing.T, file string, input any, services map[string]jshost.Service) {
	t.Helper()
	for _, outcome := range runScript(t, file, input, services) {
		t.Run(outcome.Name, func(t *testing.T) {
			if outcome.Error != "" {
				t.Error(outcome.Error)
			}
		})
	}
}

// runElsewhere are the harness, and the scripts that another test runs with servers or input.
var runElsewhere = []string{"harness.js", "fetch.js", "guard.js", "websocket.js", "wpt.js"}

func TestAPIsThatNeedNoNetwork(t *testing.T) {
	files, err := fs.Glob(os.DirFS(scripts), "*.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts in %s: %v", scripts, err)
	}
	for _, file := range files {
		if !slices.Contains(runElsewhere, file) {
			t.Run(strings.TrimSuffix(file, ".js"), func(t *testing.T) { passScript(t, file, nil, nil) })
		}
	}
}
