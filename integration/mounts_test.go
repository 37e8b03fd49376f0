//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMountsKeepTheirOwnerOnTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	require(t, os.Geteuid() == 0, "root")
	hostShell(
		t,
		`cd "$1"; mkdir -m 700 "a:b c" fixed; echo old >"a:b c/file"; echo one >single; chown -R 1234:5678 "a:b c"
		echo theirs >"a:b c/other"; chmod 600 "a:b c/other"`,
		dir,
	)
	h.create(
		"job",
		"--network",
		"none",
		"--mount",
		dir+"/fixed:/data/deep/fixed:ro",
		"--mount",
		dir+"/a:b c:/data",
		"--mount",
		dir+"/single:/etc/single",
	)
	h.sh(
		"job",
		"echo new >>/data/file; echo made >/data/made; echo two >>/etc/single; "+
			"! touch /data/deep/fixed/x && ! cat /data/other",
	)
	expect(
		t,
		"on the host",
		hostShell(t, `cd "$1/a:b c"; cat file made ../single; stat -c %u:%g . file made | uniq`, dir),
		"old\nnew\nmade\none\ntwo\n1234:5678",
	)
	h.ok("cp", dir+"/a:b c/made", "job:/etc/single")
	expect(t, "a mounted file", hostShell(t, `cat "$1/single"`, dir), "made")
	h.fails(1, "permission denied", "cp", "job:/data/other", dir)
	expect(t, "left out", h.create("job").Action, "reused")
	expect(t, "taken away", h.create("job", "--mount", "none").Action, "rebuilt")
	h.ok("rm", "job")
	hostShell(t, `test -e "$1/a:b c/made"`, dir)
}

func TestAWritableMountGetsNoSetIDFile(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	h.create("job", "--network", "none", "--mount", dir+":/data", "--cap-add", "FSETID,FOWNER,CHOWN")
	calls := fmt.Sprintf(
		`(%d, -100, b"a", 0o4755), (%d, -100, b"a", 0o2755, 0), (%d, os.open("a", 0), 0o4755),
		(%d, -100, b"b", os.O_CREAT, 0o4755),
		(%[4]d, -100, b".", os.O_TMPFILE | os.O_RDWR, 0o4755), (%d, -100, b"c", 0o104755, 0),
		(%d, -100, b"d", struct.pack("QQQ", os.O_CREAT, 0o4755, 0), 24)`,
		unix.SYS_FCHMODAT,
		unix.SYS_FCHMODAT2,
		unix.SYS_FCHMOD,
		unix.SYS_OPENAT,
		unix.SYS_MKNODAT,
		unix.SYS_OPENAT2,
	)
	if runtime.GOARCH == "amd64" { // chmod, open, creat and mknod
		calls += `, (90, b"a", 0o4755), (2, b"e", os.O_CREAT, 0o4755), (85, b"f", 0o4755), (133, b"g", 0o104755, 0)`
	}
	h.sh("job", "cd /data; cp /bin/true a; chmod 750 a")
	expect(
		t,
		"results",
		h.ok(
			"exec",
			"--workdir",
			"/data",
			"job",
			"python3",
			"-c",
			"import ctypes, os, struct\nprint({ctypes.CDLL(None).syscall(*call) for call in ["+calls+"]})",
		),
		"{-1}",
	)
	expect(t, "on the host", hostShell(t, `find "$1" -mindepth 1 -printf '%f %m'`, dir), "a 750")

	succeed(t, os.Chmod(dir+"/a", 0o755|os.ModeSetuid))
	h.fails(2, "is set-id", "create", "other", "--network", "none", "--mount", dir+":/data")
	h.create("other", "--network", "none", "--mount", dir+":/data:ro")
}

func TestLinksPlantedInAMountAreNotFollowed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	outside := t.TempDir()
	succeed(t, os.Mkdir(dir+"/sub", 0o755), os.WriteFile(outside+"/secret", nil, 0o644))
	h.create("writer", "--network", "none", "--mount", dir+":/data")
	h.create("reader", "--network", "none", "--mount", dir+"/sub:/sub")
	h.ok("stop", "reader")
	h.ok("exec", "writer", "sh", "-c", `rmdir /data/sub; ln -s "$0" /data/sub; ln -s "$0" out; touch file`, outside)

	h.fails(125, "symbolic link", "exec", "reader", "ls", "/sub")
	for _, call := range [][]string{
		{"create", "reader", "--mount", dir + "/sub:/sub"},
		{"cp", "writer:file", dir + "/sub"},
		{"cp", dir + "/sub/secret", "writer:"},
		{"cp", "writer:file", filepath.Join(h.inspect("writer").Workspace, "out")},
	} {
		h.fails(2, "a sandbox could have made that link", call...)
	}
	h.ok("rm", "--all")
	h.fails(
		2,
		"a sandbox could have made that link",
		"create",
		"both",
		"--mount",
		dir+"/sub:/sub",
		"--mount",
		dir+":/data",
	)
	expect(t, "outside", hostShell(t, `ls "$1"`, outside), "secret")
}

func TestUnsafeMountsAreRefused(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	for mount, want := range map[string]string{
		dir:                            "is not HOST:PATH",
		dir + ":data":                  "absolute PATH",
		dir + ":/data:z":               "is not HOST:PATH",
		dir + "/missing:/data":         "that exists",
		dir + ":/":                     "needs that target",
		dir + ":/data/../proc/sys":     "needs that target",
		dir + ":/.nativesandbox-agent": "needs that target",
		filepath.Dir(h.root) + ":/d":   "overlaps the state folder",
		h.root + "/runtime:/d:ro":      "overlaps the state folder",
		binDir + ":/d":                 "could change",
		"/dev/null:/d":                 "only plain files",
		"/proc/sys:/d:ro":              "only plain files",
	} {
		h.fails(2, want, "create", "job", "--network", "none", "--mount", mount)
	}
	h.fails(2, "another mount has that target", "create", "job", "--mount", dir+":/d", "--mount", dir+":/d/")
	expect(t, "sandboxes", h.ok("ls", "--json"), "[]")
}

func TestAWritableMountHoldsNoneOfOurPrograms(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	helpers := t.TempDir()
	elsewhere := t.TempDir()
	built, err := os.ReadDir(binDir)
	succeed(t, err)
	names := []string{"nativesandbox-of-a-later-release"}
	for _, program := range built {
		names = append(names, program.Name())
	}
	// Each is installed as a link to a link, in folders of their own, to a stand-in that nothing runs.
	const install = `mkdir "$2/$3" "$2/$3.link"; install /dev/null "$2/$3/program"
		ln -s "$2/$3/program" "$2/$3.link/link"; ln -s "$2/$3.link/link" "$1/$3"`
	for _, name := range names {
		hostShell(t, install, helpers, elsewhere, name)
	}
	h.env = append(h.env, "PATH="+os.Getenv("PATH")+":"+helpers)
	for _, name := range names {
		for _, folder := range []string{name, name + ".link"} {
			h.fails(2, "could change", "create", "job", "--network", "none", "--mount", elsewhere+"/"+folder+":/d")
		}
	}
	for _, program := range built {
		h.fails(2, "could change", "create", "job", "--network", "none", "--mount", binDir+"/"+program.Name()+":/d")
	}
	succeed(t, os.Mkdir(helpers+"/nativesandbox-notes", 0o755))
	h.create("job", "--network", "none", "--mount", helpers+"/nativesandbox-notes:/notes", "--mount", binDir+":/d:ro")
}

func TestRmStopsAtAMountInTheWorkspace(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	require(t, os.Geteuid() == 0, "root")
	h.create("job", "--network", "none")
	const script = `touch "$1/kept"; mkdir "$2/in"; mount --bind "$1" "$2/in"; ` +
		`"$3" --root "$4" rm job 2>&1 | grep "something is mounted"; ls "$1/kept"`
	hostShell(
		t,
		`unshare --mount sh -ec "$@"`,
		script,
		"sh",
		dir,
		h.inspect("job").Workspace,
		filepath.Join(binDir, "nativesandbox"),
		h.root,
	)
}

func TestEveryUserCanOwnFilesInAMount(t *testing.T) {
	require(t, os.Geteuid() == 0, "root")
	h := newHost(t)
	dir := t.TempDir()
	hostShell(t, `cd "$1"; echo >closed; chmod 600 closed; chown 555 closed; chown 1234:5678 .; chmod 777 .`, dir)
	h.create("box", "--network", "none", "--mount", dir+":/data")
	h.ok("exec", "-u", "999:999", "box", "touch", "/data/made")
	expect(t, "the owners inside", h.sh("box", `set -e; touch packed; tar -cf a.tar --owner 70 --group 65535 packed
		tar -C /data -xf a.tar; cd /data; touch by-root; stat -c %u:%g made packed by-root | xargs`),
		"999:999 70:65535 0:0")
	expect(t, "root's file on the host", hostShell(t, `stat -c %u:%g "$1/by-root"`, dir), "1234:5678")
	h.fails(1, "Permission denied", "exec", "box", "cat", "/data/closed")

	// A database's image does this to its volume.
	h.sh("box", "chown 999:999 /data; chmod 700 /data")
	h.ok("stop", "box")
	h.ok("exec", "-u", "999:999", "box", "touch", "/data/made", "/data/later")
	expect(t, "after a stop", h.sh("box", "stat -c %u:%g /data"), "999:999")
}
