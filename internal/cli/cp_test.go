package cli

import (
	"testing"
)

func TestWhichSideOfACopyNamesASandbox(t *testing.T) {
	for side, want := range map[string]string{
		"job:": "job", "job:a:b": "job", "./a:b": "", "/a:b": "", "dir/a:b": "", ":a": "", "file": "",
	} {
		if name, _ := splitSide(side); name != want {
			t.Errorf("%q names the sandbox %q", side, name)
		}
	}
}
