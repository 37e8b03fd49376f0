//go:build integration

package integration

import (
	"debug/elf"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// busyboxLayer is a root with a shell, and with no C library.
func busyboxLayer(t *testing.T) v1.Layer {
	program, err := elf.Open("/bin/busybox")
	require(t, err == nil && program.Section(".interp") == nil, "Debian's busybox-static")
	program.Close()
	content, err := os.ReadFile("/bin/busybox")
	succeed(t, err)
	entries := []imagetest.Entry{imagetest.File("tools/busybox", string(content))}
	for name := range strings.FieldsSeq("sh cat ls rm stat") {
		entries = append(entries, imagetest.Symlink("tools/"+name, "busybox"))
	}
	return imagetest.Layer(t, entries...)
}

func pushImage(t *testing.T, ref string, entries ...imagetest.Entry) string {
	return imagetest.Push(
		t,
		ref,
		imagetest.Image(t, []string{"PATH=/tools", "GREETING=hello"}, busyboxLayer(t), imagetest.Layer(t, entries...)),
	)
}

func TestKernelImageIsSharedAndEachSandboxWritesItsOwn(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	ref := pushImage(t, imagetest.Registry(t, nil)+"/app:1", imagetest.File("etc/motd", "first"))
	h.create("a", "--image", ref, "--network", "none")
	h.create("b", "--image", ref, "--network", "none", "--env", "GREETING=mine")
	expect(
		t,
		"a's view",
		h.sh(
			"a",
			"echo changed >/etc/motd; "+
				"echo $GREETING $(cat /etc/motd) $(stat -c %u /tools/busybox) $(ls /usr 2>/dev/null)",
		),
		"hello changed 0",
	)
	expect(t, "b's view", h.sh("b", "echo $GREETING $(cat /etc/motd)"), "mine first")
	images := jsonOf[[]sandbox.ImageInfo](h, "images", "--json")
	if len(images) != 1 || strings.Join(images[0].Sandboxes, " ") != "a b" {
		t.Errorf("images: %+v", images)
	}
}

func TestImagesAreComparedByDigestAndPrunedWhenUnused(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	ref := pushImage(t, imagetest.Registry(t, nil)+"/app:1", imagetest.File("version", "1"))
	r := h.run("pull", ref)
	if !strings.Contains(r.stderr, "layer 2/2") || !strings.Contains(r.stdout, "sha256:") {
		t.Error(r)
	}
	h.create("job", "--image", ref, "--network", "none")
	h.sh("job", "echo kept >file")
	first := h.inspect("job").ImageDigest

	pushImage(t, ref, imagetest.File("version", "2"))
	expect(t, "before a pull", h.create("job", "--image", ref).Action, "reused")
	h.ok("pull", ref)
	h.ok("stop", "job")
	h.fails(1, "used by job", "images", "rm", first)
	expect(t, "pruned", len(jsonOf[[]sandbox.ImageInfo](h, "images", "prune", "--json")), 1)
	expect(t, "the stopped sandbox's image", h.sh("job", "cat /version"), "1")

	expect(t, "after a pull", h.create("job", "--image", ref).Action, "rebuilt")
	expect(t, "files", h.sh("job", "cat file /version"), "kept\n2")
	h.fails(1, "check the name and the tag", "create", "job", "--image", ref+"-missing")
	h.fails(2, "use node or python", "create", "job", "--runtime", "cobol")
	h.ok("rm", "job")
	h.ok("snapshot", "rm", jsonOf[[]sandbox.SnapshotInfo](h, "snapshot", "ls", "--json")[0].Name) // of the old files
	h.ok("images", "prune")
	expect(t, "images", h.ok("images", "--json"), "[]")
}

func TestAnImagesLinksDoNotMisleadTheSetUp(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	outside := t.TempDir()
	data := t.TempDir()
	var links []imagetest.Entry
	for name := range strings.FieldsSeq("etc/resolv.conf etc/hosts workspace proc dev sys tmp .nativesandbox " +
		".nativesandbox-agent data") {
		links = append(links, imagetest.Symlink(name, outside))
	}
	ref := pushImage(t, imagetest.Registry(t, nil)+"/app", append(links, imagetest.Symlink("up", "../../.."))...)
	h.create("job", "--image", ref, "--network", "none")
	expect(t, "files", h.sh("job", "echo a >/workspace/a; echo b >/tmp/b; cat a /tmp/b /etc/hostname"), "a\nb\njob")
	h.fails(1, "mount point /data/sub", "create", "job", "--mount", data+":/data/sub")
	h.fails(2, "leads to the sandbox's root", "create", "job", "--mount", data+":/up")
	expect(t, "outside", hostShell(t, `ls -A "$1"`, outside), "")
}

func TestAKilledPullIsCleanedUp(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	last := imagetest.Layer(t, imagetest.File("last", ""))
	var stall atomic.Bool
	asked, hungUp := make(chan bool, 8), make(chan bool, 8)
	registry := imagetest.Registry(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if !stall.Load() || !imagetest.IsBlobDownload(r, last) {
			return false
		}
		asked <- true
		<-r.Context().Done()
		hungUp <- true
		return true
	})
	ref := imagetest.Push(t, registry+"/app", imagetest.Image(t, []string{"PATH=/tools"}, busyboxLayer(t), last))
	matches := func(pattern string) int {
		paths, _ := filepath.Glob(filepath.Join(h.root, "images", pattern))
		return len(paths)
	}
	for _, next := range [][]string{{"sweep"}, {"pull", ref}} {
		stall.Store(true)
		pull := h.command("pull", ref)
		succeed(t, pull.Start())
		eventually(
			t,
			"the pull is half done",
			func() bool { return len(asked) > 0 && matches("tmp/*/*/new/*/root/tools/stat") > 0 },
		)
		succeed(t, pull.Process.Kill())
		_ = pull.Wait()
		eventually(t, "the helper has exited", func() bool { return len(hungUp) > 0 })
		_, _ = <-asked, <-hungUp
		expect(t, "images", h.ok("images", "--json"), "[]")
		stall.Store(false)
		h.ok(next...)
		expect(t, "work folders after "+next[0], matches("tmp/*"), 0)
	}
	expect(t, "output", h.ok("run", "--network", "none", "--image", ref, "--", "ls", "/last"), "/last")
}

func TestJavaScriptRunsInAnyImage(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	script := filepath.Join(t.TempDir(), "sum.ts")
	succeed(t, os.WriteFile(script, []byte("console.log((1 as number) + 2)"), 0o644))
	for _, image := range []string{"scratch", pushImage(t, imagetest.Registry(t, nil)+"/app")} {
		h.create("job", "--image", image, "--network", "none")
		expect(t, image, h.ok("js", "--sandbox", "job", script), "3")
	}
}

func TestDefaultRootHasToolsAndNothingElseOfTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("job", "--network", "none")
	expect(
		t,
		"awk and cc",
		h.sh("job", `awk 'BEGIN { print "int main() { return 0; }" }' >a.c && cc a.c && ./a.out && echo built`),
		"built",
	)
	expect(
		t,
		"trusted roots",
		h.sh("job", `python3 -c 'import ssl; print(ssl.create_default_context().cert_store_stats()["x509_ca"] > 50)'`),
		"True",
	)
	expect(
		t,
		"the host's files",
		h.sh(
			"job",
			`find /home /root /opt /srv /mnt /run /tmp /var/lib /var/log -mindepth 1 | grep -v ^/var/lib/dpkg; `+
				`ls -d /etc/ssh/*key* /etc/ssl/private /etc/machine-id /var/lib/dpkg/status 2>/dev/null; `+
				`cut -d: -f1 /etc/passwd; cut -d: -f1,2 /etc/shadow`,
		),
		"/run/lock\nroot\nnobody\nroot:*\nnobody:*",
	)
	h.sh(
		"job",
		"openssl req -x509 -newkey ed25519 -nodes -subj /CN=job -addext subjectAltName=DNS:job -keyout key -out "+
			"cert 2>&1; openssl s_server -www -port 443 -naccept 1 -key key -cert cert >/dev/null 2>&1 &",
	)
	h.sh("job", "curl -fsS -o /dev/null --retry 30 --retry-delay 1 --retry-connrefused --cacert cert https://job/")
}

func TestKernelRootIsWritableAndSurvivesAStop(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("job", "--network", "none")
	const files = "/usr/local/bin/nativesandbox-test /etc/nativesandbox-test /tmp/nativesandbox-test"
	h.sh("job", "for f in "+files+"; do echo x >$f || exit; done")
	h.ok("stop", "job")
	expect(t, "files", h.sh("job", "cat "+files), "x\nx\nx")
	expect(t, "on the host", hostShell(t, "ls "+files+" 2>/dev/null || true"), "")
}

func TestRootOwnsAllOfUsrWhereIDsCanBeMapped(t *testing.T) {
	t.Parallel()
	require(t, os.Geteuid() == 0, "root")
	if kind := hostShell(t, "findmnt -no FSTYPE -T /usr"); !slices.Contains([]string{"ext4", "xfs", "btrfs"}, kind) {
		t.Skipf("/usr is on %s, which may have no id-mapped mounts", kind)
	}
	h := newHost(t)
	expect(
		t,
		"the owner",
		h.ok("run", "--network", "none", "--", "sh", "-c", "echo >>/usr/lib/os-release && stat -c %u /usr/bin/env"),
		"0",
	)
}
