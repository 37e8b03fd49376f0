package jsworker_test

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestRandomProgramsRunInNodesOrder(t *testing.T) {
	jstest.ExpectAsInNode(t, "testdata/loop-order.js")
}

func TestTimersAndProcessEventsBehaveAsNodesDo(t *testing.T) {
	jstest.ExpectAsInNode(t, "testdata/loop-cases.js")
}

func TestEveryTimersHandleServesAsANumber(t *testing.T) {
	expectOutput(t, `
		clearTimeout(+setTimeout(() => console.log("timeout"), 1));
		clearInterval(String(setInterval(() => console.log("interval"), 1)));
		clearImmediate(+setImmediate(() => console.log("immediate")));
		const handle = setTimeout(() => console.log("stored"), 1);
		clearTimeout(JSON.parse(JSON.stringify(handle)));
		console.log(handle > 0, Object.isFrozen(Object.getPrototypeOf(handle)));`, "true true")
}

func TestTheClockRunsBeforeItIsRead(t *testing.T) {
	expectOutput(t, `
		const began = Date.now();
		await new Promise((resolve) => setTimeout(resolve, 300));
		console.log(performance.now() > 250, process.uptime() > 0.25, performance.timeOrigin < began + 50);`,
		"true true true")
}

func TestACommonJSProgramsTicksComeBeforeItsPromises(t *testing.T) {
	program, err := bundle.FromFile("testdata/ticks.cjs", bundle.Options{SourceRoot: "testdata"})
	if err != nil {
		t.Fatal(err)
	}
	if result := jstest.Run(t, jshost.Config{Source: jshost.Source(*program)}); result.Stdout != "tick\npromise\n" {
		t.Errorf("got %+v", result)
	}
}
