package workflow

import (
	"encoding/json"
	"strings"
	"testing"
)

func withInput(r *rig, input string) *rig {
	r.prepare = func(claim *Claim) { must(r.t, claim.SetInput(json.RawMessage(input))) }
	return r
}

const everyBuilder = `export default { main: (input) => input, schema: S.object({
	text: S.text(), int: S.int(), nat: S.nat(), concept: S.conceptRef(), individual: S.individualRef(),
		decimal: S.decimal(), real: S.real(),
	money: S.money(), date: S.date(), at: S.dateTime(), flag: S.boolean(), iri: S.iri(), tags: S.set(S.text()),
	"ship list": S.list(S.object({ name: S.text(), crew: S.default(S.integer(), 3), toString: S.optional(S.text()) })),
		note: S.optional(S.text()),
}) };`

func TestSchemaNamesEachFieldAtFault(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	withInput(
		r,
		`{"int":1.5,"nat":-1,"concept":"1","individual":1e30,"decimal":"1,5","real":"",
			"money":{"amount":true,"currency":"eur"},
		"date":"2023-02-29","at":"2024-01-01","flag":0,"iri":"","tags":["a","b","a"],
			"ship list":[{"name":"x"},{"name":7}],"note":1,"__proto__":1}`,
	).
		run(everyBuilder).
		wantFailure(t, "invalid-input",
			"input.text is required",
			"input.int must be an integer, not 1.5",
			"input.nat must",
			"input.concept must",
			"input.individual must",
			"input.decimal must",
			"input.real must",
			"input.money.amount must",
			"input.money.currency must",
			"input.date must",
			"input.at must",
			"input.flag must",
			"input.iri must",
			"input.tags[2] repeats input.tags[0]",
			`input["ship list"][1].name must be a string, not 7`,
			"input.note must", "input.__proto__ is not in the schema")

	// A refused input does not use up the id.
	const valid = `{"text":"","int":-1,"nat":0,"concept":1,"individual":2,"decimal":"1.50","real":1e-3,
		"money":{"amount":"9.99","currency":"EUR"},
		"date":"2024-02-29","at":"2024-01-01T09:30:00.5+01:00","flag":false,"iri":"urn:a","tags":["a"],
			"ship list":[{"name":"x"}],"note":null}`
	filled := strings.NewReplacer(`"x"`, `"x","crew":3`, `,"note":null`, "").Replace(valid)
	withInput(r, valid).complete(everyBuilder).wantResult(t, filled)

	claim, err := ClaimInvocation(t.Context(), r.store, r.id, 0)
	must(t, err)
	defer claim.Release()
	must(t, claim.SetInput(json.RawMessage(valid)))
	must(t, claim.SetInput(json.RawMessage(filled)))
	err = claim.SetInput(json.RawMessage(`{}`))
	if err == nil || !strings.Contains(err.Error(), "began with another input") {
		t.Errorf("a different input: %v", err)
	}
}

func TestReplayKeepsTheDefaultsThatItBeganWith(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	code := `export default { schema: S.object({ n: S.default(S.nat(), 1) }), main: (input) => input };`
	r.run(code).wantResult(t, `{"n":1}`)
	r.run(strings.Replace(code, "1", "2", 1)).wantResult(t, `{"n":1}`)
}

func TestDescribeDoesNotCallMain(t *testing.T) {
	t.Parallel()
	description, err := newRunner(t).Describe(t.Context(), sourceOf(t, `
		log("loading"); await sleep(1e9);
		export default { schema: S.object({ a: S.text(), b: S.default(S.int(), 1), c: S.list(S.money()) }),
			main() { throw new Error("called"); } };`))
	must(t, err)
	wantEqual(t, string(description.Schema), `{"type":"object","fields":{"a":{"type":"text","valueType":"Text"},`+
		`"b":{"type":"default","inner":{"type":"integer","valueType":"Integer"},"value":1},`+
		`"c":{"type":"list","element":{"type":"money","valueType":"Money"}}}}`)
}

func TestParseJSON(t *testing.T) {
	got, err := ParseJSON([]byte("\ufeff{\r\n  \"a\": [1e99]\r\n}\r\n"))
	must(t, err)
	wantEqual(t, string(got), `{"a":[1e99]}`)
	for text, want := range map[string]string{
		"":                   "not JSON",
		"{\n\"é\":1,}":       "not JSON at line 2, column 7",
		"{} {}":              "not JSON",
		"\xff\xfe{\x00}\x00": "not UTF-8",
		strings.Repeat("[", 1001) + strings.Repeat("]", 1001): "1000 levels",
		strings.Repeat(" ", MaxInputBytes+1):                  "4 MiB",
	} {
		_, err := ParseJSON([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}
