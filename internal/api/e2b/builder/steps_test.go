package builder

import "testing"

func TestOnlyNamesExpandInAVariable(t *testing.T) {
	known := map[string]string{"A": "1", "B_2": "two"}
	for text, want := range map[string]string{
		"$A:${B_2}x:$NONE.":    "1:twox:.",
		"${NONE:-else}${A:-b}": "else1",
		`\$A costs $5`:         "$A costs $5",
		"$2b$10$/hash$":        "$2b$10$/hash$",
		"^(a$|b$)$*${":         "^(a$|b$)$*${",
	} {
		if got := expand(text, known); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
