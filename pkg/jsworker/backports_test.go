package jsworker_test

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

// On a new V8 these are its own, so the same answers check the prelude's stand-ins on an old one.
func TestRecentBuiltInsAreThereOnEveryV8(t *testing.T) {
	got := jstest.Output(t, `
		const list = [3, 1, 2], buffer = new ArrayBuffer(0), { promise, resolve } = Promise.withResolvers();
		const attached = !buffer.detached;
		structuredClone(buffer, { transfer: [buffer] });
		resolve(7);
		console.log(JSON.stringify([
			list.toReversed(), list.toSorted(), list.toSpliced(1), list.with(-1, 0), list, Object.hasOwn(list, 0),
			"\ud800😀".toWellFormed(), "😀".isWellFormed(), "\udc00".isWellFormed(), attached, buffer.detached,
			await Array.fromAsync([promise], (n, i) => n + i + 1), Object.keys(Array.prototype),
		]))`)
	if want := `[[2,1,3],[1,2,3],[3],[3,1,0],[3,1,2],true,"�😀",true,false,true,true,[8],[]]` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
