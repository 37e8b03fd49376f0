package node_test

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// Node 26 has no `recursive` in rmdir, so this cannot be compared with it.
func TestRmdirRemovesATreeButNeverAFile(t *testing.T) {
	expect(t, jshost.Config{}, `
		fs.mkdirSync("/tmp/a/b", { recursive: true });
		fs.writeFileSync("/tmp/f", "");
		fs.symlinkSync("a", "/tmp/link");
		for (const name of ["f", "link", "a"])
			console.log(await outcome(() => fs.rmdirSync("/tmp/" + name, { recursive: true })));
		console.log(fs.readdirSync("/tmp"));`, "ENOTDIR\nENOTDIR\nok\n[ 'f', 'link' ]")
}

func TestStatfsCountsTheQuotaAndChownIsKept(t *testing.T) {
	expect(t, jshost.Config{}, `
		const before = fs.statfsSync("/tmp");
		fs.writeFileSync("/tmp/f", Buffer.alloc(3 * before.bsize));
		const after = fs.statfsSync("/tmp");
		fs.chownSync("/tmp/f", 5, 6);
		fs.chownSync("/tmp/f", -1, 7);
		const { uid, gid } = fs.statSync("/tmp/f");
		console.log(before.bfree - after.bfree, before.ffree - after.ffree, uid, gid);`, "3 1 5 7")
}
