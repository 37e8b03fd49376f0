package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// testCase is a value of the `tests` that a test file exports.
type testCase struct {
	Input   json.RawMessage  `json:"input"`
	Answers []journal.Answer `json:"answers"`
	Signals []struct {
		Name    string          `json:"name"`
		Payload json.RawMessage `json:"payload"`
	} `json:"signals"`
	Children map[string]json.RawMessage `json:"children"`
	Result   json.RawMessage            `json:"result"`
	Error    *string                    `json:"error"`
}

// TestResult is the verdict on one case, or on a file that could not be loaded.
type TestResult struct {
	File    string `json:"file"`
	Name    string `json:"name"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitempty"`
	Output  []Line `json:"output"`
	// UnfinishedSteps do not fail a case, since the loser of a race is one.
	UnfinishedSteps []string `json:"unfinishedSteps,omitempty"`
}

// FindTests returns each path that is a file, and the test files beneath each that is a folder.
func FindTests(paths []string) (files []string, err error) {
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, root)
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && name != "." && (entry.Name() == "node_modules" || entry.Name()[0] == '.'):
				return fs.SkipDir
			case !entry.IsDir() && isTestFile(name):
				files = append(files, filepath.Join(root, name))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("looking for tests in %s: %w", root, err)
		}
	}
	return files, nil
}

func isTestFile(name string) bool {
	name = strings.ToLower(name)
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	isScript := slices.Contains([]string{".ts", ".mts", ".js", ".mjs"}, extension)
	return isScript && (strings.HasSuffix(stem, ".test") || strings.HasSuffix(stem, "_test"))
}

// Test runs the cases of a test file, and leaves nothing in the store.
func (r *Runner) Test(ctx context.Context, store journal.Store, file string, report func(TestResult)) error {
	code, cases, err := r.loadCases(ctx, file)
	if isVerdict(err) {
		report(TestResult{File: file, Problem: err.Error(), Output: []Line{}})
		return nil
	}
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		result := TestResult{File: file, Name: name}
		result.Problem, err = r.runCase(ctx, store, code, cases[name], &result)
		if err != nil {
			return err
		}
		result.Passed = result.Problem == ""
		report(result)
	}
	return nil
}

// isVerdict tells the faults of a workflow from those of the host.
func isVerdict(err error) bool {
	return errors.As(err, new(*journal.Failure)) || errors.As(err, new(*jshost.Failure))
}

func (r *Runner) loadCases(ctx context.Context, file string) (Code, map[string]testCase, error) {
	code, err := r.Bundle(file)
	if err != nil {
		return code, nil, err
	}
	description, err := r.Describe(ctx, code)
	if err != nil {
		return code, nil, err
	}
	if description.Tests == nil {
		return code, map[string]testCase{"": {}}, nil
	}
	if err := checkNumbers(description.Tests, mayBeRounded); err != nil {
		return code, nil, &journal.Failure{Message: fmt.Sprintf("`tests` %v", err)}
	}
	decoder := json.NewDecoder(bytes.NewReader(description.Tests))
	decoder.DisallowUnknownFields() // a misspelt expectation would pass
	var cases map[string]testCase
	err = decoder.Decode(&cases)
	if err == nil && len(cases) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		const shape = "{ input, answers, signals, children, result, error }"
		message := fmt.Sprintf("`tests` must map names to %s: %v", shape, err)
		return code, nil, &journal.Failure{Message: message}
	}
	return code, cases, nil
}

// runCase returns what is wrong with a case, and adds what it printed and left unfinished to result.
func (r *Runner) runCase(
	ctx context.Context, store journal.Store, code Code, c testCase, result *TestResult,
) (problem string, err error) {
	var output Transcript
	defer func() { result.Output = output.Lines() }()
	record := NewInvocation("", code.Entry, c.Input)
	if err := store.Create(ctx, record); err != nil {
		return "", err
	}
	claim, err := ClaimInvocation(ctx, store, record.ID, 0)
	if err != nil {
		return "", err
	}
	defer claim.Release()
	defer func() { err = cmp.Or(err, r.remove(context.WithoutCancel(ctx), claim)) }()
	for _, signal := range c.Signals {
		if err := Signal(ctx, store, record.ID, signal.Name, signal.Payload); err != nil {
			return "", err
		}
	}

	options := Options{OnOutput: output.Add, skipSleeps: true, answers: map[int]journal.Answer{}}
	options.childResults = map[string]json.RawMessage{}
	maps.Copy(options.childResults, c.Children)
	for ordinal, answer := range c.Answers {
		answer.ResolvedAt = record.StartedAt
		options.answers[ordinal] = answer
	}
	live, err := r.Run(ctx, claim, code, options)
	result.UnfinishedSteps = live.UnfinishedSteps
	problem = c.judge(live)
	if err != nil || problem != "" || live.Error != nil {
		return problem, err
	}
	replay, err := r.Run(ctx, claim, code, options)
	const hint = "does it depend on a variable that a step changes?"
	switch {
	case replay.Error != nil:
		problem = "its replay failed: " + replay.Error.Message
	case replay.Status != live.Status || replay.appended > 0:
		problem = "its replay went further than it did; " + hint
	case !bytes.Equal(replay.Result, live.Result):
		problem = fmt.Sprintf("it returned %s, but its replay returned %s; %s",
			showJSON(live.Result), showJSON(replay.Result), hint)
	}
	return problem, err
}

func (c testCase) judge(outcome Outcome) string {
	switch {
	case outcome.Status == journal.StatusWaitingHuman:
		return fmt.Sprintf("it is waiting for a human (wait #%d); add to `answers`", outcome.Waits[0].Ordinal)
	case outcome.Status == journal.StatusWaiting:
		return fmt.Sprintf("it is waiting for the signals %.200q; add to `signals`", outcome.Signals)
	case outcome.Error != nil && (c.Error == nil || !strings.Contains(outcome.Error.Message, *c.Error)):
		return "it failed: " + cmp.Or(outcome.Error.Stack, outcome.Error.Message)
	case outcome.Error == nil && c.Error != nil:
		return fmt.Sprintf("it completed, but should fail with %q", *c.Error)
	case c.Result != nil && !sameJSON(c.Result, outcome.Result):
		return fmt.Sprintf("it returned %s, not %s", showJSON(outcome.Result), showJSON(c.Result))
	}
	return ""
}

func showJSON(value json.RawMessage) string {
	return fmt.Sprintf("%.1000s", cmp.Or(string(value), "nothing"))
}
