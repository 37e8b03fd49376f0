//go:build integration

package integration

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestKernelCopyBothWays(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	hostShell(
		t,
		`cd "$1"; mkdir -p "my project/src" out; echo one >"my project/src/a:b"; ln -s src "my project/link"`,
		dir,
	)
	h.create("job", "--network", "none")
	h.ok("cp", dir+"/my project", "job:")
	h.ok("cp", dir+"/my project/.", "job:/opt/app")
	expect(t, "inside", h.sh("job", `cd "my project"; echo two >>link/a:b; cat /opt/app/src/a:b; stat -c %u src/a:b
		cp /bin/true tool; chmod 6755 tool; mkfifo fifo; ln -s /etc/shadow leak`), "one\n0")
	h.ok("stop", "job")
	h.fails(0, "skipped /workspace/my project/leak", "cp", "job:my project", dir+"/out")
	expect(
		t,
		"outside",
		hostShell(t, `cd "$1/out/my project"; ls; cat link/a:b; find . -perm /6000 -o ! -user "$(id -u)"`, dir),
		"link\nsrc\ntool\none\ntwo",
	)
	h.ok("cp", "job:my project/leak", dir+"/shadow")
	expect(t, "what the link leads to", hostShell(t, `cut -d: -f1,2 "$1/shadow"`, dir), "root:*\nnobody:*")
	h.fails(2, "not a plain file", "cp", "job:my project/fifo", dir)
	h.fails(2, "not a plain file", "cp", "job:/proc/1/environ", dir)
	h.fails(1, "too many levels", "cp", "job:/proc/1/root/etc/passwd", dir)
}

func TestCopyRefusesWrongCalls(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	h.create("job", "--network", "none", "--read-only")
	h.fails(2, "exactly one side", "cp", dir, dir)
	h.fails(2, "exactly one side", "cp", "job:a", "job:b")
	h.fails(1, "no sandbox is named", "cp", dir, "other:")
	h.fails(1, "no such file", "cp", dir+"/missing", "job:")
	h.fails(1, "write beneath /workspace", "cp", dir, "job:/etc")
	h.fails(2, "not a plain file", "cp", "job:/etc/passwd", "/dev/null")
}

func TestFileCallsWorkInEveryState(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	ctx := t.Context()
	sb, err := h.manager().Create(ctx, sandbox.Spec{Name: "job", Network: sandbox.NetworkNone, Image: "scratch"})
	succeed(t, err)
	wantContent := func(state, want string) {
		t.Helper()
		got, err := sb.ReadFile(ctx, "/workspace/a/b.txt")
		succeed(t, err)
		expect(t, state, string(got), want)
	}
	succeed(t, sb.WriteFile(ctx, "a/b.txt", []byte("running")), sb.Mkdir(ctx, "a/c"))
	wantContent("running", "running")
	succeed(t, sb.Pause(ctx), sb.WriteFileFrom(ctx, "a/b.txt", strings.NewReader("paused")))
	wantContent("paused", "paused")
	succeed(t, sb.Stop(ctx))
	wantContent("stopped", "paused")

	list, err := sb.ReadDir(ctx, "a")
	if err != nil || len(list) != 2 || list[0].Name != "b.txt" || list[0].SizeBytes != 6 || list[0].Mode != 0o644 ||
		list[1].Type != "directory" {
		t.Errorf("listed %+v, %v", list, err)
	}
	succeed(
		t,
		sb.RemoveFile(ctx, "a/c"),
		sb.RemoveAll(ctx, "a/c"),
		sb.WriteFile(ctx, "huge", nil),
		os.Truncate(filepath.Join(sb.Info().Workspace, "huge"), 1<<40),
	)
	_, missing := sb.Stat(ctx, "a/c")
	_, huge := sb.ReadFile(ctx, "huge")
	for i, pair := range [][2]error{
		{missing, fs.ErrNotExist},
		{huge, sandbox.ErrInvalid},
		{sb.RemoveAll(ctx, "/workspace"), syscall.EBUSY},
		{sb.RemoveFile(ctx, "/.nativesandbox"), syscall.EBUSY},
		{sb.WriteFile(ctx, "/.nativesandbox-agent", nil), nil},
		{sb.WriteFile(ctx, "/sys/fs/cgroup/memory.max", nil), sandbox.ErrInvalid},
	} {
		if pair[0] == nil || pair[1] != nil && !errors.Is(pair[0], pair[1]) {
			t.Errorf("call %d gave %v, want %v", i, pair[0], pair[1])
		}
	}

	succeed(t, syscall.Kill(sb.Info().AgentPID, syscall.SIGKILL))
	eventually(t, "it is dead", func() bool { return sb.Info().State == sandbox.StateDead })
	wantContent("dead", "paused")
}

func TestReadOnlyRootAndShmSize(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("job", "--network", "none", "--read-only", "--shm-size", "8MiB")
	expect(
		t,
		"writable",
		h.sh(
			"job",
			"for d in / /etc /usr /usr/local /var/tmp /tmp /workspace /dev/shm; "+
				"do touch $d/x 2>/dev/null && echo $d; done",
		),
		"/tmp\n/workspace\n/dev/shm",
	)
	expect(t, "/dev/shm", h.sh("job", "df -B1 --output=size /dev/shm | tail -1"), "8388608")
	expect(t, "left out", h.create("job").Action, "reused")
	expect(t, "turned off", h.create("job", "--read-only=false").Action, "rebuilt")
	h.sh("job", "touch /etc/x")
}

func TestCapAddAllowsOwnershipAndNothingMore(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	require(t, os.Geteuid() == 0, "root")
	h.create("job", "--network", "none", "--cap-add", "chown,cap_setuid", "--cap-add", "SETGID")
	expect(
		t,
		"ids",
		h.sh("job", "touch f; chown 42:43 f; stat -c %u:%g f; setpriv --reuid 42 --regid 42 --clear-groups id -u"),
		"42:43\n42",
	)
	h.fails(2, "cannot be added", "create", "job", "--cap-add", "SYS_ADMIN")
	h.create("job", "--cap-add", "none")
	h.fails(1, "not permitted", "exec", "job", "chown", "0", "f")
}
