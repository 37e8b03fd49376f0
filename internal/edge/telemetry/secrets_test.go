package telemetry

import "testing"

func TestASecretIsHiddenInAURL(t *testing.T) {
	var known secrets
	known.Hide("p@ss (word)!*")
	got := known.hide("postgres://me:p%40ss%20(word)!*@db/?again=p%40ss+%28word%29%21%2A")
	if want := "postgres://me:[secret]@db/?again=[secret]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
