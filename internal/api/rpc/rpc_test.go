package rpc

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// exchange serves input a byte at a time, and returns the replies.
func exchange(t *testing.T, input string) (replies []reply, err error) {
	t.Helper()
	service, err := api.Open(sandbox.Options{Root: filepath.Join(t.TempDir(), "state"), Libexec: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	err = Serve(t.Context(), service, iotest.OneByteReader(strings.NewReader(input)), &out)
	for line := range bytes.Lines(out.Bytes()) {
		var r reply
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		replies = append(replies, r)
	}
	return replies, err
}

func TestBadCallsAreRefusedAndServingGoesOn(t *testing.T) {
	for _, c := range []struct {
		call    string
		code    failureCode
		message string
	}{
		{`"method":"teleport"`, "unsupported", "upgrade"},
		{`"method":"create","params":{"name":"a","swapBytes":1}`, "refused", "swapBytes"},
		{`"method":"create","params":{"name":"a","memoryBytes":0}`, "refused", "memory must be above 0"},
		{`"method":"create","params":{"name":"a","pids":1.5}`, "refused", "number 1.5"},
		{`"method":"create","params":{"name":"../a"}`, "refused", "invalid sandbox name"},
		{`"method":"runJs","params":{"timeoutMs":-0.000001}`, "refused", "negative"},
		{`"method":"runJs","params":{"allowPrivateNet":["nowhere"]}`, "refused", "allowPrivateNet"},
		{`"method":"stop","params":{"name":"a"}`, "gone", "no sandbox"},
	} {
		replies, err := exchange(t, `{"id":1,`+c.call+"}\r\n"+`{"id":2,"method":"version","params":{}}`+"\n")
		if err != nil || len(replies) != 2 {
			t.Fatalf("%s: %v, %v", c.call, replies, err)
		}
		for _, r := range replies {
			refused := r.Error != nil && r.Error.Code == c.code && strings.Contains(r.Error.Message, c.message)
			if r.ID == 2 && r.Result == nil || r.ID == 1 && !refused {
				t.Errorf("%s: got %+v with %+v", c.call, r, r.Error)
			}
		}
	}
}

func FuzzServe(f *testing.F) {
	f.Add(`{"id":1,"method":"list","params":{}}` + "\n" + `{"id":1,"method":"cancel"}` + "\n")
	f.Add(`{"id":1,"method":"exec","params":{"name":"a","outputBytes":-1},"cancelled":true}` + "\n")
	f.Add("not JSON\n{")
	f.Fuzz(func(t *testing.T, input string) {
		if replies, _ := exchange(t, input); len(replies) > strings.Count(input, "\n") {
			t.Errorf("%d replies to %q", len(replies), input)
		}
	})
}
