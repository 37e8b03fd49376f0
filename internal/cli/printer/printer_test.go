package printer

import (
	"testing"
)

func TestPrintableEscapesControls(t *testing.T) {
	if got, want := Escape("é \x1b[2J\t\u202e"), `é \x1b[2J\t\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
