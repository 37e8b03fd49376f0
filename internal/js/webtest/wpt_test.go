package webtest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

const wptData = "../../../../shared/data/wpt"

func TestWebPlatformTests(t *testing.T) {
	if _, err := os.Stat(wptData); err != nil {
		t.Skipf("the data of web-platform-tests is absent: %v", err)
	}
	leastPercents := map[string]int{"urltestdata.json": 99, "setters_tests.json": 99, "urlpatterntestdata.json": 95}
	for file, leastPercent := range leastPercents {
		t.Run(file, func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(wptData, file))
			if err != nil {
				t.Fatal(err)
			}
			known := knownFailures(t, file)
			passed := 0
			// The URL parser comes with V8. Before V8 14 it follows an earlier standard, so only its total is checked.
			majorText, _, _ := strings.Cut(jstest.Runtime(t).V8, ".")
			major, _ := strconv.Atoi(majorText)
			older := major < 14 && file != "urlpatterntestdata.json"
			if older {
				leastPercent = 94
			}
			outcomes := runScript(t, "wpt.js", map[string]string{"name": file, "data": string(data)}, nil)
			for _, outcome := range outcomes {
				reason, listed := known[outcome.Name]
				if outcome.Error == "" {
					passed++
				}
				if older {
					continue
				}
				if listed && outcome.Error == "" {
					t.Errorf("%s passes now; delete its entry (%s)", outcome.Name, reason)
				} else if !listed && outcome.Error != "" {
					t.Errorf("%s: %s", outcome.Name, outcome.Error)
				}
			}
			for name := range known {
				if !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Name == name }) {
					t.Errorf("%s is listed but never ran; delete its entry", name)
				}
			}
			t.Logf("%d of %d pass", passed, len(outcomes))
			if 100*passed < leastPercent*len(outcomes) {
				t.Errorf("fewer than %d%% pass", leastPercent)
			}
		})
	}
}

// knownFailures maps the name of each case that fails to the reason.
func knownFailures(t *testing.T, file string) map[string]string {
	data, err := os.ReadFile("testdata/known-failures.json")
	if err != nil {
		t.Fatal(err)
	}
	var groups []struct {
		File, Reason string
		Cases        []string
	}
	if err := json.Unmarshal(data, &groups); err != nil {
		t.Fatal(err)
	}
	known := map[string]string{}
	for _, group := range groups {
		for _, name := range group.Cases {
			if group.File == file {
				known[name] = group.Reason
			}
		}
	}
	return known
}
