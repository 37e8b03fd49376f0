//go:build integration

package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pageText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheReadmesSessionRunsAsShown(t *testing.T) {
	h := newHost(t)
	session := regexp.MustCompile("(?s)```console\n(.*?)\n```").FindStringSubmatch(pageText(t, "../README.md"))
	if session == nil {
		t.Fatal("the README has no console block")
	}
	script, shown := []string{`trap 'kill $(jobs -p); wait' EXIT`}, []string{}
	for line := range strings.SplitSeq(session[1], "\n") {
		if command, typed := strings.CutPrefix(line, "$ "); typed {
			script = append(script, command)
		} else {
			shown = append(shown, line)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-ec", strings.Join(script, "\n"))
	shell.Dir, shell.WaitDelay = "..", patience
	shell.Env = append(os.Environ(), "NATIVESANDBOX_ROOT="+h.root, "PATH="+binDir+":"+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, line := range shown {
		if !strings.Contains(string(output), line) {
			t.Errorf("the README shows %q, which is not in: %s", line, output)
		}
	}
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	top, _ := filepath.Glob("../*.md")
	manual, _ := filepath.Glob("../docs/*.md")
	code, link := regexp.MustCompile("(?s)```.*?```"), regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	for _, page := range slices.Concat(top, manual) {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(pageText(t, page), ""), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pageText(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
	readme := pageText(t, "../README.md")
	for _, page := range manual {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not lead to %s", page)
		}
	}
}
