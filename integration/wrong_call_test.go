//go:build integration

package integration

import (
	"strings"
	"testing"
)

func TestAWrongCallSaysWhatToType(t *testing.T) {
	h := newHost(t)
	for line, want := range map[string]string{
		"creat job":                     "did you mean `nativesandbox create`?",
		"ps":                            "did you mean `nativesandbox ls`?",
		"workflow resum":                "did you mean `nativesandbox workflow resume`?",
		"frobnicate":                    "unknown command \"frobnicate\"; see `nativesandbox --help`",
		"create job --memroy 1g":        "unknown flag --memroy (did you mean --memory?)",
		"create job -x":                 "unknown flag -x; see `nativesandbox create --help`",
		"--memory=1g create job":        "a command's flags go after its name",
		"js --max-heap-mib 128MiB a.js": `--max-heap-mib takes a whole number in its range, with no unit, not "128MiB"`,
		"ls --json=x":                   "--json takes true, false or no value",
	} {
		r := h.run(strings.Fields(line)...)
		if r.code == 0 || !strings.Contains(r.stderr, want) {
			t.Errorf("want %s from %v", want, r)
		}
	}
}
