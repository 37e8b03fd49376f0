package jshost_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestAScriptGetsItsFilesAndGivesItsStatus(t *testing.T) {
	source := jstest.Source(t, `
		import { readFileSync } from "node:fs";
		console.log(readFileSync("/bundle/b", "utf8"), readFileSync("/bundle/a", "utf8"));
		process.exit(7);`)
	source.Files = map[string][]byte{"a": []byte("one"), "b": []byte("two")}
	got := jstest.Run(t, jshost.Config{Source: source})
	if want := (jstest.Result{Stdout: "two one\n", Status: 7}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestARunningScriptEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The service stands in for the network, and shows that the script has started.
	fetch := func(callCtx context.Context, _ *jshost.Call) error {
		cancel()
		<-callCtx.Done()
		return nil
	}
	_, err := jstest.Worker(t).RunScript(ctx, jshost.Config{
		Source:   jstest.Source(t, `await fetch("http://example.test/")`),
		Services: map[string]jshost.Service{"fetch": fetch},
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
