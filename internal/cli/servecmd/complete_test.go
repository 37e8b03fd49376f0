package servecmd

import (
	"strings"
	"testing"
)

func TestCompletions(t *testing.T) {
	sandboxes := func(root string) []string { return []string{"job" + root, "web"} }
	for line, want := range map[string]string{
		"cre":                   "create",
		"rp":                    "",
		"workflow schem":        "schema",
		"create job --mem":      "--memory",
		"create --memory ":      "",
		"exec --ro":             "--root",
		"exec -it ":             "job web",
		"exec --timeout = 1s j": "job",
		"--root /x inspect j":   "job/x",
		"inspect job ":          "",
		"rm job w":              "web",
		"js --sandbox w":        "web",
		"exec job ls --ti":      "",
		"run -- --ti":           "",
	} {
		var got []string
		for _, candidate := range completions(NewApp(), strings.Split(line, " "), sandboxes) {
			word, _, _ := strings.Cut(candidate, "\t")
			got = append(got, word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
