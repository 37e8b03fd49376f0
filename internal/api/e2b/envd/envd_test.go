package envd

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// alone is the only sandbox of its tenant.
func alone(name string) holder { return holder{tenant: name, sandbox: name} }

func TestATenantWithManySandboxesLeavesRoomForOthers(t *testing.T) {
	b := newBudgets().uploads
	for _, tenant := range []string{"a", "b", "c"} {
		for i := range b.total {
			_ = b.take(holder{tenant: tenant, sandbox: fmt.Sprint(tenant, i)}, 1)
		}
	}
	if err := b.take(alone("newcomer"), b.share); err != nil {
		t.Error(err)
	}
	if b.byTenant["a"] != b.total/2 {
		t.Errorf("a tenant that was alone got %d", b.byTenant["a"])
	}
}

func TestABudgetKeepsOneSandboxFromTakingItAll(t *testing.T) {
	b := newBudget("things", 2, 3)
	if err := errors.Join(b.take(alone("a"), 2), b.take(alone("b"), 1)); err != nil {
		t.Fatal(err)
	}
	for id, limit := range map[string]string{"a": "the sandbox is at its limit", "c": "the server is at its limit"} {
		if err := b.take(alone(id), 1); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: got %v, want %q", id, err, limit)
		}
	}
	go b.giveBack(alone("b"), 1)
	if err := b.await(t.Context(), alone("c")); err != nil {
		t.Errorf("after some was given back: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.await(ended, alone("d")); !errors.Is(err, context.Canceled) {
		t.Errorf("a wait that is given up: %v", err)
	}
}

func TestSmallCallsGoOnWhenLargeOnesHaveUsedUpTheMemory(t *testing.T) {
	b := newBudget("bytes", 100, 100)
	large, small := b.tab(alone("a")), b.tab(alone("a"))
	if err := errors.Join(large.add(freeBytes+100), small.add(freeBytes)); err != nil {
		t.Fatal(err)
	}
	if small.add(1) == nil {
		t.Error("a call went past the budget")
	}
	large.settle()
	small.settle()
	if b.taken != 0 || len(b.bySandbox) != 0 {
		t.Errorf("%d bytes of %v were never given back", b.taken, b.bySandbox)
	}
}

func TestAServerWhoseNameLooksLikeAPortsStillTakesSignedURLs(t *testing.T) {
	for _, host := range []string{"3000-tunnel.example.com", "10-0-0-1.example.com", "my-host:3000", "127.0.0.1"} {
		to, err := addressOf(httptest.NewRequest("GET", "http://"+host+"/files", nil))
		if err != nil || to != (address{port: envdPort}) {
			t.Errorf("%s: got %v, %v", host, to, err)
		}
	}
}

func TestAHugeCommandIsStillListedWithItsTag(t *testing.T) {
	huge := strings.Repeat("x", sandbox.MaxNote)
	for wantedArg, config := range map[string]*wire.Config{
		"short":  {Cmd: "sh", Args: []string{"short"}, Envs: map[string]string{"A": huge}},
		"xxx...": {Cmd: "sh", Args: []string{huge}},
	} {
		note, err := noteOf(&wire.StartRequest{Process: config, Tag: new("mine")})
		if err != nil || len(note) > sandbox.MaxNote {
			t.Fatalf("a note of %d bytes: %v", len(note), err)
		}
		listed := listedOf(api.ProcessInfo{Note: note, Args: []string{"sh", "xxx..."}})
		if listed.GetTag() != "mine" || listed.GetConfig().GetArgs()[0] != wantedArg {
			t.Errorf("got %.200v, want the tag and %q", listed, wantedArg)
		}
	}
}

func TestPathsStartAtHomeAndAnEmptyOneAtTheTemplatesFolder(t *testing.T) {
	as := user{account: sandbox.Account{Home: "/home/me"}, dir: "/app"}
	for name, want := range map[string]string{
		"": "/app", "~": "/home/me", "~/a": "/home/me/a", "~a": "/home/me/~a", "a/": "/home/me/a", "/../a": "/a",
	} {
		if got := as.resolve(name); got != want {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}
