package webtest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestABroadcastStaysInItsIsolate(t *testing.T) {
	const listenAndPost = `
		const heard = [];
		new BroadcastChannel("shared").onmessage = ({ data }) => heard.push(data);
		for (let i = 0; i < 20; i++) {
			new BroadcastChannel("shared").postMessage(NAME);
			await new Promise((resolve) => setTimeout(resolve, 10));
		}
		console.log([...new Set(heard)].join());`
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := jstest.Output(t, "const NAME = '"+name+"';"+listenAndPost); got != name+"\n" {
				t.Errorf("it heard %q", got)
			}
		})
	}
}

func TestAPIsGiveWhatNodeGives(t *testing.T) {
	files, err := filepath.Glob("testdata/as-in-node/*.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".js"), func(t *testing.T) { jstest.ExpectAsInNode(t, file) })
	}
}
