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

// typedCommand is a command that a page tells its reader to type, and the lines that it shows beneath it.
type typedCommand struct {
	line  string
	shown []string
}

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)\n```")
	// A block that the reader is to save begins with a comment that holds only the file's name.
	savedAs = regexp.MustCompile(`^(?://|#) ([\w.-]+\.\w+)\n`)
)

// commandsOf returns what a reader of the page does, in order: save each named block, and type each console line.
func commandsOf(page string) (commands []typedCommand) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		if name := savedAs.FindStringSubmatch(text); name != nil {
			commands = append(commands, typedCommand{line: "cat >" + name[1] + " <<'EOF'\n" + text + "\nEOF"})
		}
		if language != "console" {
			continue
		}
		for line := range strings.SplitSeq(text, "\n") {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				commands = append(commands, typedCommand{line: command})
			} else {
				last := &commands[len(commands)-1]
				last.shown = append(last.shown, line)
			}
		}
	}
	return commands
}

// shownPattern matches output that holds a line which a page shows. In that line, … stands for any text.
func shownPattern(line string) *regexp.Regexp {
	return regexp.MustCompile(regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(line), ".*"))
}

// followPage runs a page's commands in one shell in dir. Each must succeed, and print what the page shows.
func followPage(t *testing.T, page, dir string) {
	h := newHost(t)
	commands := commandsOf(pageText(t, page))
	if len(commands) == 0 {
		t.Fatalf("%s has no console block", page)
	}
	const divider = "=== next command ==="
	script := []string{`trap 'jobs -p | xargs -r kill; wait' EXIT`, "set -e"}
	for _, command := range commands {
		// The shell's -e overlooks a failure on the left of &&, so the status is checked too.
		script = append(script, command.line, "test $? = 0", "echo '"+divider+"'")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", strings.Join(script, "\n"))
	shell.Dir = dir
	shell.WaitDelay = patience
	shell.Env = append(os.Environ(), "NATIVESANDBOX_ROOT="+h.root, "PATH="+binDir+":"+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Logf("%s", output)
	printed := strings.Split(string(output), divider)
	for i, command := range commands {
		for _, line := range command.shown {
			if !shownPattern(line).MatchString(printed[i]) {
				t.Errorf("%s shows %q for `%s`, which printed: %s", page, line, command.line, printed[i])
			}
		}
	}
}

func TestTheReadmesSessionRunsAsShown(t *testing.T) {
	followPage(t, "../README.md", "..")
}

func TestTheTutorialsRunAsShown(t *testing.T) {
	for _, name := range []string{"sandbox", "function", "workflow"} {
		t.Run(name, func(t *testing.T) {
			followPage(t, "../docs/tutorial-"+name+".md", t.TempDir())
		})
	}
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	top, _ := filepath.Glob("../*.md")
	manual, _ := filepath.Glob("../docs/*.md")
	code := regexp.MustCompile("(?s)```.*?```")
	link := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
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

func TestTheSourcePathsThatTheManualNamesExist(t *testing.T) {
	sourcePath := regexp.MustCompile("[\\s`](?:\\./)?((?:cmd|examples|hack|integration|internal|pkg|sdk)/[\\w./-]*\\w)")
	if !sourcePath.MatchString(pageText(t, "../docs/architecture.md")) {
		t.Error("docs/architecture.md names no folder")
	}
	manual, _ := filepath.Glob("../docs/*.md")
	for _, page := range manual {
		for _, found := range sourcePath.FindAllStringSubmatch(pageText(t, page), -1) {
			if _, err := os.Stat(filepath.Join("..", found[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
