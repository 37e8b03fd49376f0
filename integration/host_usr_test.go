//go:build integration

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// privateUsr is a /usr with only a shell, which stands in for the host's in the calls that a test makes through it.
type privateUsr struct {
	*host
	dir  string
	wrap []string // a command that runs the CLI
}

func newPrivateUsr(t *testing.T) privateUsr {
	dir := mountSmallDisk(t, "ext4", 32) // it must allow id-mapped mounts
	hostShell(t, `cd "$1"; chmod 755 .; mkdir -p bin share local/bin; cp /bin/busybox bin
		for name in sh cat ls stat sleep cp; do ln -s busybox bin/$name; done`, dir)
	return privateUsr{host: newHost(t), dir: dir}
}

// ok is the host's ok, on a host whose /usr is the private one.
func (u privateUsr) ok(args ...string) string {
	u.t.Helper()
	const script = `mount --bind "$0" /usr && exec "$@"`
	call := append(
		[]string{"unshare", "--mount", "sh", "-c", script, u.dir, filepath.Join(binDir, "nativesandbox")},
		args...)
	call = append(u.wrap, call...)
	cmd := exec.CommandContext(u.t.Context(), call[0], call[1:]...)
	cmd.Env = append(os.Environ(), "NATIVESANDBOX_ROOT="+u.root)
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

const (
	plantSecrets = `cd "$1"; mkdir -m 700 share/closed local/libclosed; mkdir local/libclosed/open
		for name in share/public share/own share/group share/closed/in local/libclosed/open/in; do
			echo $name >$name
		done
		chmod 600 share/own; chmod 640 share/group`
	readSecrets = `cd /usr; for name in share/* share/closed/in local/libclosed/open/in; do
			cat $name; chmod -R a+rwx $name; cat $name; mv $name $name.moved; cat $name.moved
		done 2>/dev/null | busybox uniq; ls share/closed 2>/dev/null; :`
)

func TestTheDefaultRootShowsOnlyWhatEveryUserMayRead(t *testing.T) {
	t.Parallel()
	usr := newPrivateUsr(t)
	hostShell(t, plantSecrets+`; for name in chmod mv; do ln -s busybox bin/$name; done`, usr.dir)
	for _, capabilities := range []string{"none", "ALL"} {
		got := usr.ok("run", "--network", "none", "--cap-add", capabilities, "sh", "-c", readSecrets)
		expect(t, "what can be read with "+capabilities, got, "share/public")
	}
	usr.ok("create", "box", "--network", "none")
	for _, name := range []string{"own", "group", "closed/in"} {
		usr.fails(1, "permission denied", "cp", "box:/usr/share/"+name, t.TempDir())
	}
	const edit = "echo more >>/usr/share/public; stat -c %u /usr/share/public"
	expect(t, "the owner of a public file", usr.ok("run", "--network", "none", "sh", "-c", edit), "0")
}

func TestTheDefaultRootWorksWhereOverlaysRefuseMappedLayers(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("strace")
	require(t, err == nil, "strace")
	usr := newPrivateUsr(t)
	hostShell(t, plantSecrets, usr.dir)
	// This is how Linux 5.12 to 5.18 answer.
	usr.wrap = []string{
		"strace",
		"-f",
		"-o",
		os.DevNull,
		"-P",
		"/dev/pts/public-usr",
		"-e",
		"inject=mount:error=EINVAL",
	}
	const script = "echo tool >/usr/local/bin/tool; cat /usr/local/bin/tool; " +
		"stat -c %u /usr/bin/busybox; " + readSecrets
	expect(t, "the fallback", usr.ok("run", "--network", "none", "sh", "-c", script), "tool\n65534\nshare/public")
}

func TestAnIdleSandboxFollowsAnUpgradeOfTheHost(t *testing.T) {
	t.Parallel()
	usr := newPrivateUsr(t)
	hostShell(t, `echo old >"$1/share/replaced"`, usr.dir)
	usr.ok("create", "box", "--network", "none")
	look := func(also string) string {
		return usr.ok(
			"exec",
			"box",
			"sh",
			"-c",
			also+"; cat /usr/share/replaced /usr/share/added /etc/mine 2>/dev/null; :",
		)
	}
	expect(t, "before", look("echo mine >/etc/mine; echo kept >/dev/shm/file"), "old\nmine")
	hostShell(t, `cd "$1/share"; echo new >next; mv next replaced; echo added >added`, usr.dir)

	agent := usr.inspect("box").AgentPID
	look("cat /dev/shm/file; sleep 300 >/dev/null 2>&1 & busybox rm /dev/shm/file")
	look("busybox killall sleep")
	expect(t, "the agent, while a file was in memory or a process ran", usr.inspect("box").AgentPID, agent)
	eventually(t, "it sees the upgrade", func() bool { return look(":") == "new\nadded\nmine" })
}
