package workflow

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func TestTestFiles(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, t.TempDir(), map[string]string{
		"main.ts": mainOf(
			`await sleep(1e9); if (input.fail) throw new Error("asked to"); ` +
				`return (await hitl.wait({ title: "t" })).action;`,
		),
		"cases.test.ts": `export { default } from "./main.ts";
			const answers = [{ action: "yes" }];
			export const tests = {
				good: { answers, result: "yes" }, wrong: { answers, result: "no" }, unanswered: {},
				throws: { input: { fail: true }, error: "asked" }, calm: { answers, error: "asked" },
			};`,
		"deep/leaky_test.js":        mainOf(`let n = 0; await step("s", () => { n++; }); return n;`),
		"typo.test.ts":              `export const tests = { a: { reslt: 1 } };`,
		"unparsable.test.ts":        `export {`,
		"node_modules/x/no.test.ts": ``,
	})
	files, err := FindTests([]string{dir})
	must(t, err)
	want := map[string]string{
		"cases.test.ts good":       "",
		"cases.test.ts throws":     "",
		"cases.test.ts wrong":      `returned "yes", not "no"`,
		"cases.test.ts unanswered": "add to `answers`",
		"cases.test.ts calm":       "should fail",
		"leaky_test.js ":           "returned 1, but its replay returned 0",
		"typo.test.ts ":            `unknown field "reslt"`,
		"unparsable.test.ts ":      "unparsable.test.ts:1",
	}
	runner := newRunner(t)
	store := journaltest.Open(t, journaltest.Options(t, "fs"))
	for _, file := range files {
		must(t, runner.Test(t.Context(), store, file, func(got TestResult) {
			key := filepath.Base(got.File) + " " + got.Name
			problem, known := want[key]
			if !known || got.Passed != (problem == "") || !strings.Contains(got.Problem, problem) {
				t.Errorf("got %+v, want %q", got, problem)
			}
			delete(want, key)
		}))
	}
	wantEqual(t, want, map[string]string{})
	left, err := store.List(t.Context(), journal.Query{})
	if err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestACaseGivesSignalsAndTheResultsOfChildren(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, t.TempDir(), map[string]string{"a.test.ts": `
		export default async () => [await child("price"), await waitFor("go"), await waitFor("go", { timeout: 1e9 })];
		export const tests = {
			given: { signals: [{ name: "go", payload: 1 }], children: { price: 7 }, result: [7, 1, null] },
			"no child": { error: "give the result of \"price\"" },
		};`})
	store := journaltest.Open(t, journaltest.Options(t, "fs"))
	var problems []string
	must(t, newRunner(t).Test(t.Context(), store, dir+"/a.test.ts", func(result TestResult) {
		problems = append(problems, result.Problem)
	}))
	wantEqual(t, problems, []string{"", ""})
}
