//go:build integration

package integration

import (
	"os"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/host/userns"
)

// newHostWithUsers is newHost for a test whose sandboxes need more ids than root's.
func newHostWithUsers(t *testing.T) *host {
	require(t, userns.HasManyIDs(), "root, or a range in /etc/subuid and newuidmap")
	return newHost(t)
}

const plantPrivateTree = `mkdir -p tree/inner; echo secret >tree/inner/file; ln -s file tree/inner/link
	chown -Rh 1234:56 tree; chmod -R go= tree`

func TestKernelCopyReadsAndKeepsAnyOwner(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	h.create("box", "--network", "none")
	h.sh("box", plantPrivateTree)
	out := t.TempDir()
	h.ok("cp", "box:tree", out)
	expect(t, "copied out", hostShell(t, `cd "$1/tree/inner"; test -O file; cat link`, out), "secret")
	h.ok("cp", out+"/tree/inner/file", "box:tree/inner/new")
	h.ok("cp", out+"/tree", "box:")
	expect(t, "owners after copies in", h.sh("box", "cd tree/inner; stat -c %u:%g . file link new"),
		"1234:56\n1234:56\n1234:56\n0:0")
	if os.Geteuid() == 0 {
		h.sh("box", "chmod 6755 tree/inner/file")
		h.ok("cp", "-a", "box:tree", out+"/kept")
		expect(t, "kept on the host", hostShell(t, `cd "$1/kept/inner"; stat -c %u:%g:%a . file`, out),
			"1234:56:700\n1234:56:755")
		h.ok("cp", "--archive", out+"/kept", "box:back")
		expect(t, "kept on the way back", h.sh("box", "cd back; stat -c %u:%g . inner inner/link inner/new"),
			"1234:56\n1234:56\n1234:56\n0:0")
	}
}

func TestKernelFileCallsWorkOnAnyOwnersFiles(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	h.create("box", "--network", "none")
	h.sh("box", plantPrivateTree+"; cp -a tree /srv/left; cp -a tree left")
	h.create("box", "--cap-drop", "ALL") // the calls are the caller's, and need none of the sandbox's
	box, err := h.manager().Get(t.Context(), "box")
	succeed(t, err)
	content, err := box.ReadFile(t.Context(), "tree/inner/link")
	succeed(t, err)
	expect(t, "read", string(content), "secret\n")
	entries, err := box.ReadDir(t.Context(), "tree/inner")
	succeed(t, err)
	expect(t, "entries", len(entries), 2)
	succeed(t, box.WriteFile(t.Context(), "tree/inner/file", []byte("new\n")))
	succeed(t, box.AsUser("77:88").WriteFile(t.Context(), "made/file", nil))
	expect(t, "replaced, and made", h.ok("exec", "-u", "1234", "box", "sh", "-c",
		"cat tree/inner/file; stat -c %u:%g:%a tree/inner/file made made/file"),
		"new\n1234:56:600\n77:88:755\n77:88:644")
	succeed(t, box.RemoveAll(t.Context(), "tree"))
	expect(t, "left for rm", h.sh("box", "ls"), "left\nmade")
}
