package flagset

import (
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestParseMount(t *testing.T) {
	for text, want := range map[string]sandbox.Mount{
		".:/src":             {Source: ".", Target: "/src"},
		"a b,c:/my data:RO":  {Source: "a b,c", Target: "/my data", ReadOnly: true},
		"/logs/12:00:/in:rw": {Source: "/logs/12:00", Target: "/in"},
		"ro:/ro":             {Source: "ro", Target: "/ro"},
	} {
		got, err := parseMount(text)
		if err != nil || got != want {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func FuzzParseMount(f *testing.F) {
	for _, seed := range []string{"", "ro", ":ro", "a:b", "a:/b:ro", ":/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mount, err := parseMount(text)
		if err != nil {
			return
		}
		option, ok := strings.CutPrefix(text, mount.Source+":"+mount.Target)
		if !ok || mount.Source == "" || mount.ReadOnly != strings.EqualFold(option, ":ro") {
			t.Errorf("%q gave %+v", text, mount)
		}
	})
}
