//go:build integration

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// pooled opens the root with a pool, which is closed when the test ends.
func (h *host) pooled(size int) *sandbox.Manager {
	h.t.Helper()
	m, err := sandbox.Open(sandbox.Options{Root: h.root, Pool: size})
	succeed(h.t, err)
	h.t.Cleanup(func() { succeed(h.t, m.Close()) })
	return m
}

// spares lists the folders of all spares, started or not.
func (h *host) spares() []string {
	folders, _ := filepath.Glob(filepath.Join(h.root, "sandboxes", ".spare-*"))
	return folders
}

func (h *host) awaitSpares(count int) {
	h.t.Helper()
	eventually(h.t, fmt.Sprintf("%d spares have started", count), func() bool {
		records, _ := filepath.Glob(filepath.Join(h.root, "sandboxes", ".spare-*", "record.json"))
		return len(records) == count && len(h.spares()) == count
	})
}

// fromPool warms the pool for one spec, and creates another, which must get the spare.
func fromPool(t *testing.T, m *sandbox.Manager, warmed, asked sandbox.Spec) *sandbox.Sandbox {
	t.Helper()
	succeed(t, m.Warm(t.Context(), warmed, 1))
	sb, err := m.Create(t.Context(), asked)
	succeed(t, err)
	if !sb.Pooled() {
		t.Fatalf("sandbox %s did not get the spare", asked.Name)
	}
	return sb
}

func shellIn(t *testing.T, sb *sandbox.Sandbox, script string) string {
	t.Helper()
	var output bytes.Buffer
	command := sandbox.Command{Args: []string{"sh", "-ec", script}, Stdout: &output, Stderr: &output}
	result, err := sb.Exec(t.Context(), command)
	if err != nil || result.ExitCode != 0 {
		t.Fatalf("%s: %v, %+v: %s", script, err, result, &output)
	}
	return strings.TrimSpace(output.String())
}

func TestKernelAPooledSandboxIsLikeOneThatStartedCold(t *testing.T) {
	t.Parallel()
	expectLikeCold(t, sandbox.Spec{ReadOnly: new(true), CapDrop: []string{"ALL"}, Network: sandbox.NetworkNone})
}

func TestAPooledSandboxWithANetworkOrADiskIsLikeOneThatStartedCold(t *testing.T) {
	t.Parallel()
	expectLikeCold(t, sandbox.Spec{})
	require(t, os.Geteuid() == 0, "root, for a disk")
	expectLikeCold(t, sandbox.Spec{Disk: units.Bytes(32 << 20), Network: sandbox.NetworkNone})
}

// expectLikeCold compares what a sandbox of a kind shows, cold and from a spare that had other limits.
func expectLikeCold(t *testing.T, kind sandbox.Spec) {
	t.Helper()
	const look = `uname -n; cat /etc/hostname /etc/hosts; env | sort; nproc; ls -A /workspace /tmp
		cd /sys/fs/cgroup; cat memory.max pids.max cpu.max; grep MemTotal /proc/meminfo
		grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; df --output=size /dev/shm; ls /sys/class/net
		cut -d' ' -f5,6 /proc/self/mountinfo | sort; hostname other 2>&1 || true; ls /proc/self/fd`
	h := newHost(t)
	asked := kind
	asked.Name = "job"
	asked.Memory = units.Bytes(48 << 20)
	asked.CPUs = 0.25
	asked.Pids = 33
	asked.Env = []string{"ASKED=yes"}
	asked.Labels = map[string]string{"team": "blue"}
	asked.IdleTimeout = time.Hour
	describe := func(sb *sandbox.Sandbox) string {
		seen := shellIn(t, sb, look)
		info := sb.Info()
		succeed(t, sb.Remove(t.Context()))
		return fmt.Sprint(seen, info.State, info.Limits, info.Labels, info.IdleTimeoutMs, info.Temporary)
	}
	cold, err := h.manager().Create(t.Context(), asked)
	succeed(t, err)
	want := describe(cold)
	expect(t, "the pooled one", describe(fromPool(t, h.pooled(1), kind, asked)), want)
}

func TestAPooledSandboxHasItsLimitsAndLifetime(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(1)
	offline := sandbox.Spec{Network: sandbox.NetworkNone}
	small := sandbox.Spec{Name: "small", Network: sandbox.NetworkNone, Memory: units.Bytes(16 << 20)}
	fromPool(t, m, offline, small)
	expect(t, "the limit", h.sh("small", "cat /sys/fs/cgroup/memory.max"), "16777216")
	expect(t, "a hog", h.exec("small", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1").Reason, "oom")

	brief := sandbox.Spec{Name: "brief", Network: sandbox.NetworkNone, IdleTimeout: 100 * time.Millisecond}
	sb := fromPool(t, m, offline, brief)
	eventually(t, "it idles", func() bool { return sb.Info().State == sandbox.StateStopped })
	expect(t, "its name once it starts again", h.sh("brief", "cat /etc/hostname"), "brief")
}

func TestARequestThatNoSpareMatchesStartsCold(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(1)
	succeed(t, m.Warm(t.Context(), sandbox.Spec{}, 1))
	before := h.spares()
	for name, spec := range map[string]sandbox.Spec{
		"image":     {Image: "scratch"},
		"mount":     {Mounts: []sandbox.Mount{{Source: t.TempDir(), Target: "/data", ReadOnly: true}}},
		"caps":      {CapDrop: []string{"CHOWN"}},
		"read-only": {ReadOnly: new(true)},
		"offline":   {Network: sandbox.NetworkNone},
		"allowlist": {AllowHosts: []string{}},
		"denied":    {DenyNet: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}},
		"private":   {AllowPrivateNet: []netip.Prefix{netip.MustParsePrefix("10.99.0.0/16")}},
	} {
		spec.Name = name
		sb, err := m.Create(t.Context(), spec)
		succeed(t, err)
		expect(t, name+" took the spare", sb.Pooled(), false)
	}
	h.create("taken")
	h.sh("taken", "echo mine >file")
	sb, err := m.Create(t.Context(), sandbox.Spec{Name: "taken"})
	succeed(t, err)
	expect(t, "the file of a sandbox that is reused", shellIn(t, sb, "cat file"), "mine")
	expect(t, "the spare is untouched", slices.Equal(h.spares(), before), true)
}

func TestEachSpareServesOneCallerAndThePoolStaysInItsBounds(t *testing.T) {
	t.Parallel()
	const size, callers = 3, 6
	h := newHost(t)
	m := h.pooled(size)
	succeed(t, m.Warm(t.Context(), sandbox.Spec{Network: sandbox.NetworkNone}, 2*size))
	expect(t, "spares", len(h.spares()), size)
	expect(t, "the list", h.ok("ls", "--json"), "[]")
	h.fails(2, "invalid sandbox name", "inspect", filepath.Base(h.spares()[0]))

	made := make([]*sandbox.Sandbox, callers)
	errs := make([]error, callers)
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			spec := sandbox.Spec{Name: fmt.Sprint("s", i/2), Network: sandbox.NetworkNone}
			made[i], errs[i] = m.Create(t.Context(), spec)
		})
	}
	group.Wait()
	succeed(t, errs...)
	for i := 0; i < callers; i += 2 {
		expect(t, "the build that two callers of one name get", made[i].ID(), made[i+1].ID())
		expect(t, "what it finds", shellIn(t, made[i], "ls -A . /tmp/x 2>/dev/null || true; touch x /tmp/x"), ".:")
	}
	h.awaitSpares(size)
}

func TestClosingAPoolRemovesItsSparesAndKeepsItsSandboxes(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(2)
	sb := fromPool(t, m, sandbox.Spec{}, sandbox.Spec{Name: "kept"})
	agent := sb.Info().AgentPID
	succeed(t, m.Warm(t.Context(), sandbox.Spec{}, 2))
	h.ok("sweep")
	expect(t, "spares after a sweep", len(h.spares()), 2)
	succeed(t, m.Close())
	expect(t, "spares", len(h.spares()), 0)
	expect(t, "its name", h.sh("kept", "uname -n"), "kept")
	expect(t, "its agent", h.inspect("kept").AgentPID, agent)
	h.ok("fork", "kept", "copy")
	expect(t, "the name of its fork", h.sh("copy", "cat /etc/hostname"), "copy")
}

func TestThrowawaySandboxesGetSparesFromTheSecondOne(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(1)
	next := func() *sandbox.Sandbox {
		sb, err := m.Temporary(t.Context(), sandbox.Spec{Network: sandbox.NetworkNone})
		succeed(t, err)
		expect(t, "its name", shellIn(t, sb, "cat /etc/hostname"), sb.Name())
		h.ok("sweep")
		expect(t, "its state after a sweep", sb.Info().State, sandbox.StateRunning)
		succeed(t, sb.Remove(t.Context()))
		return sb
	}
	expect(t, "the first is pooled", next().Pooled(), false)
	expect(t, "spares", len(h.spares()), 0)
	eventually(t, "one is pooled", func() bool { return next().Pooled() })
}

func TestASpareThatDiedOrRefusesTheRequestCostsTheCallerNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(1)
	offline := sandbox.Spec{Network: sandbox.NetworkNone}
	succeed(t, m.Warm(t.Context(), offline, 1))
	for _, process := range h.processes() {
		var pid int
		_, err := fmt.Sscan(process, &pid)
		succeed(t, err)
		_ = syscall.Kill(pid, syscall.SIGKILL) // a launcher may have ended by itself
	}
	eventually(t, "the spare is dead", func() bool { return len(h.processes()) == 0 })
	sb, err := m.Create(t.Context(), sandbox.Spec{Name: "job", Network: sandbox.NetworkNone})
	succeed(t, err)
	expect(t, "its name", shellIn(t, sb, "uname -n"), "job")

	succeed(t, m.Warm(t.Context(), offline, 1))
	odd := sandbox.Spec{Name: "odd", Network: sandbox.NetworkNone, ShmSize: units.Bytes(1 << 30)}
	_, err = m.Create(t.Context(), odd)
	expect(t, "a /dev/shm above the memory is invalid", errors.Is(err, sandbox.ErrInvalid), true)
	_, err = m.Get(t.Context(), "odd")
	expect(t, "nothing has its name", errors.Is(err, sandbox.ErrNotFound), true)
}

func TestAKilledServersSparesEndAtOnceAndItsSandboxesStay(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t, "--pool", "1", "--max-sandboxes", "1")
	id := s.createFromPool() // spares do not count towards the ceiling
	owners := s.sh(id, "stat -c %U:%G /home/user /home/user/.profile /workspace | uniq")
	expect(t, "the owner of the account's files", owners, "user:user")
	var listed []e2bSandbox
	s.call(s.key, "GET", "/v2/sandboxes", "", &listed)
	expect(t, "the tenant's list", len(listed), 1)
	eventually(t, "the pool refills", func() bool { return len(s.spares()) > 0 })

	s.stop(syscall.SIGKILL)
	expect(t, "the sandbox's name", s.sh(id, "uname -n"), id)
	s.ok("rm", id)
	eventually(t, "the spares' processes end", func() bool { return len(s.processes()) == 0 })
	s.start()
	s.stop(syscall.SIGTERM)
	s.checkNoLeaks()
}

func TestSparesKeepNoImageOrSnapshotFromBeingRemoved(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(2)
	ref := pushImage(t, imagetest.Registry(t, nil)+"/app:1", imagetest.File("version", "1"))
	onImage := sandbox.Spec{Name: "first", Image: ref, Network: sandbox.NetworkNone}
	expect(t, "the image", shellIn(t, fromPool(t, m, onImage, onImage), "echo saved >file; cat /version"), "1")
	h.snapshot("first", "saved")
	onSnapshot := sandbox.Spec{Name: "second", From: "saved", Network: sandbox.NetworkNone}
	seen := shellIn(t, fromPool(t, m, onSnapshot, onSnapshot), "cat file /etc/hostname")
	expect(t, "the snapshot", seen, "saved\nsecond")

	h.snapshot("second", "other")
	h.ok("rm", "first", "second")
	succeed(t, m.Warm(t.Context(), onImage, 1), m.Warm(t.Context(), onSnapshot, 1))
	h.ok("snapshot", "rm", "saved", "other")
	expect(t, "spares without the snapshot", len(h.spares()), 1)
	h.ok("images", "rm", ref)
	expect(t, "spares without the image", len(h.spares()), 0)
	h.checkNoLayersLeft()
}

func TestAPooledSandboxHasItsPortsAndSecrets(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	asked := sandbox.Spec{
		Name:    "job",
		Publish: []sandbox.Port{{Port: 80}},
		Secrets: []sandbox.Secret{{Name: "TOKEN", Value: boundToken, Hosts: []string{"bound.test"}}},
	}
	sb := fromPool(t, h.pooled(1), sandbox.Spec{}, asked)
	h.serveEcho("job", "127.0.0.1", 80)
	expect(t, "its port", talkAt("127.0.0.1", sb.Info().Ports[0].HostPort), "job hello")
	placeholder := shellIn(t, sb, `test -s "$SSL_CERT_FILE"; echo "$TOKEN"`)
	expect(t, "it holds a placeholder", placeholder != "" && placeholder != boundToken, true)
}

func TestAPooledSandboxReachesOnlyWhatItsPolicyAllows(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.h.env = append(n.h.env, "NATIVESANDBOX_API_KEY="+e2bKey)
	s := n.h.serveE2B("--pool", "1", "--allow-host", "one.test")
	id := s.createFromPool()
	s.expectReached(id, n.port, "one.test")
	s.expectRefused(id, n.port, outsideAddress, privateAddress, hostAddress)
}

// createFromPool returns the id of a sandbox that was a spare. Its server is in the network of the caller's thread.
func (s *e2bServer) createFromPool() string {
	s.t.Helper()
	const call = `curl -fsS -H "X-API-Key: $1" -X "$2" -d '{}' "$3"`
	var created e2bSandbox
	eventually(s.t, "a create gets a spare", func() bool {
		if created.SandboxID != "" {
			hostShell(s.t, call, s.key, "DELETE", s.url+"/sandboxes/"+created.SandboxID)
		}
		s.awaitSpares(1)
		spare := s.spares()[0]
		succeed(s.t, json.Unmarshal([]byte(hostShell(s.t, call, s.key, "POST", s.url+"/v2/sandboxes")), &created))
		return strings.HasSuffix(spare, s.inspect(created.SandboxID).ID)
	})
	return created.SandboxID
}

func TestAPreparationIsDoneOnceAndASpareThatRanACommandIsNotHandedOut(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.pooled(2)
	specOf := func(name string, do func(context.Context, *sandbox.Sandbox) error) sandbox.Spec {
		preparation := &sandbox.Preparation{Key: name, Do: do}
		return sandbox.Spec{Name: name, Network: sandbox.NetworkNone, Preparation: preparation}
	}
	writes := specOf("writes", func(ctx context.Context, sb *sandbox.Sandbox) error {
		return sb.WriteFile(ctx, "/etc/motd", []byte("prepared"))
	})
	expect(t, "its file", shellIn(t, fromPool(t, m, writes, writes), "cat /etc/motd; echo mine >/etc/motd"), "prepared")
	sb, err := m.Create(t.Context(), writes)
	succeed(t, err)
	expect(t, "the file once it is reused", shellIn(t, sb, "cat /etc/motd"), "mine")

	runs := specOf("runs", func(ctx context.Context, sb *sandbox.Sandbox) error {
		_, err := sb.Exec(ctx, sandbox.Command{Args: []string{"touch", "ran"}})
		return err
	})
	succeed(t, m.Warm(t.Context(), runs, 1))
	sb, err = m.Create(t.Context(), runs)
	succeed(t, err)
	expect(t, "it took the spare", sb.Pooled(), false)
	expect(t, "its files", shellIn(t, sb, "ls"), "ran")

	_, err = m.Create(t.Context(), specOf("fails", func(context.Context, *sandbox.Sandbox) error { return io.EOF }))
	expect(t, "the preparation's error", errors.Is(err, io.EOF), true)
	h.fails(1, "no sandbox is named", "inspect", "fails")
}
