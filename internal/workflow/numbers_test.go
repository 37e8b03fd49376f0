package workflow

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

const pastSafe = "9007199254740993"

func TestParseJSONRefusesIntegersThatADoubleRounds(t *testing.T) {
	for number, refused := range map[string]bool{
		"9007199254740991": false, "-9007199254740991": false, "0.12345678901234567890": false, "1e-999": false,
		"6.02E23": false, "1.7976931348623157e308": false, "0.0100e20": false, `"` + pastSafe + `"`: false,
		pastSafe: true, "-" + pastSafe: true, pastSafe + ".0": true, "9.007199254740993e15": true,
		"9007199254740992": true, "1e999": true, strings.Repeat("9", 400): true,
	} {
		_, err := ParseJSON([]byte(`{"a": [` + number + `]}`))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "as a string") {
			t.Errorf("%.30s: got %v", number, err)
		}
	}
}

func TestAStoredInputIsNotRounded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.prepare = func(claim *Claim) { claim.Record.GivenInput = json.RawMessage(pastSafe) }
	r.run(mainOf(`return String(input)`)).wantFailure(t, "invalid-input", pastSafe)
}

func TestAResultIsNotRounded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run(mainOf(`return { id: 2 ** 53 + 1 }`)).wantFailure(t, "exception", "9007199254740992", "as a string")
	r.complete(mainOf(`return [2 ** 53 - 1, 2 ** 100]`)).wantResult(t, `[9007199254740991, 1.2676506002282294e+30]`)
}

func TestATestCaseIsNotRounded(t *testing.T) {
	t.Parallel()
	runner := newRunner(t)
	store := journaltest.Open(t, journaltest.Options(t, "fs"))
	for fields, passes := range map[string]bool{
		`input: ` + pastSafe:                                    false,
		`input: 123456789012345678901234567890`:                 false,
		`answers: [{ action: "a", payload: ` + pastSafe + ` }]`: false,
		`input: 6.02e23`:                                        true,
	} {
		code := mainOf(``) + `export const tests = { only: { ` + fields + ` } };`
		dir := writeFiles(t, t.TempDir(), map[string]string{"a.test.ts": code})
		var got TestResult
		keep := func(result TestResult) { got = result }
		must(t, runner.Test(t.Context(), store, filepath.Join(dir, "a.test.ts"), keep))
		if got.Passed != passes || !passes && !strings.Contains(got.Problem, "as a string") {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
}
