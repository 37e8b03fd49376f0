//go:build integration && image

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/moby/go-archive"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// builtImage is what `make image` wrote, unpacked, with a volume that outlasts its containers.
type builtImage struct {
	t         *testing.T
	runc, dir string
	config    v1.Config
}

func unpackBuiltImage(t *testing.T) *builtImage {
	cache, err := os.UserCacheDir()
	succeed(t, err)
	b := &builtImage{t: t, runc: filepath.Join(cache, "nativesandbox/runc/bin/runc"), dir: t.TempDir()}
	_, err = os.Stat(b.runc)
	require(t, err == nil && os.Geteuid() == 0, "root, and the runc that `make test-image` installs with micromamba")
	index, err := layout.ImageIndexFromPath("../dist/image")
	succeed(t, err)
	manifest, err := index.IndexManifest()
	succeed(t, err)
	image, err := index.Image(manifest.Manifests[0].Digest)
	succeed(t, err)
	config, err := image.ConfigFile()
	succeed(t, err)
	b.config = config.Config
	layers, err := image.Layers()
	succeed(t, err)
	hostShell(t, `cd "$1"; mkdir -m 755 image state`, b.dir)
	for _, layer := range layers {
		content, err := layer.Uncompressed()
		succeed(t, err)
		_, err = archive.UnpackLayer(filepath.Join(b.dir, "image"), content, nil)
		succeed(t, err, content.Close())
	}
	return b
}

func (b *builtImage) command(args ...string) *exec.Cmd {
	return exec.Command(b.runc, append([]string{"--root", filepath.Join(b.dir, "runc")}, args...)...)
}

// writeBundle describes a privileged container, as the chart's nodes are.
func (b *builtImage) writeBundle(name string) (bundle string) {
	bundle = filepath.Join(b.dir, name)
	hostShell(b.t, `mkdir -m 755 "$1"; cd "$1"; mkdir -m 755 rootfs upper work; "$2" spec`, bundle, b.runc)
	file := filepath.Join(bundle, "config.json")
	text, err := os.ReadFile(file)
	var spec specs.Spec
	succeed(b.t, err, json.Unmarshal(text, &spec))
	all := strings.Split(strings.ToUpper(hostShell(b.t,
		`/usr/sbin/capsh --decode="$(sed -n 's/^CapEff:\s*//p' /proc/self/status)" | cut -d= -f2`)), ",")
	spec.Process = &specs.Process{
		Args:         slices.Concat(b.config.Entrypoint, b.config.Cmd),
		Env:          append(b.config.Env, "NATIVESANDBOX_API_KEY="+e2bKey, "NATIVESANDBOX_ROOT=/state/root"),
		Cwd:          "/",
		Capabilities: &specs.LinuxCapabilities{Bounding: all, Effective: all, Permitted: all},
	}
	spec.Root.Readonly = false
	for i := range spec.Mounts {
		spec.Mounts[i].Options = slices.DeleteFunc(spec.Mounts[i].Options, func(o string) bool { return o == "ro" })
	}
	state := specs.Mount{Destination: "/state", Source: filepath.Join(b.dir, "state"), Options: []string{"bind"}}
	spec.Mounts = append(spec.Mounts, state)
	spec.Linux.MaskedPaths = nil
	spec.Linux.ReadonlyPaths = nil
	// A relative path is beneath the test's own cgroups.
	spec.Linux.CgroupsPath = fmt.Sprintf("image-test-%d-%s", os.Getpid(), name)
	text, err = json.Marshal(spec)
	succeed(b.t, err, os.WriteFile(file, text, 0o644))
	return bundle
}

// start runs the image's own command on an overlay, as an engine does, and returns once it serves.
func (b *builtImage) start(name string) (stop func()) {
	const script = `mount -t overlay -o lowerdir=../image,upperdir=upper,workdir=work overlay rootfs && exec "$@"`
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, b.command("run", name).Args...)...)
	cmd.Dir = b.writeBundle(name)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	var log strings.Builder
	cmd.Stderr = &log
	succeed(b.t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // stop reads its status
		close(ended)
	}()
	b.t.Cleanup(func() {
		_ = b.command("delete", "--force", name).Run() // it may be gone
		<-ended
		if b.t.Failed() {
			b.t.Logf("the log of %s:\n%s", name, &log)
		}
	})
	eventually(b.t, "it serves", func() bool {
		select {
		case <-ended:
			b.t.Fatal("it ended")
		default:
		}
		return b.command("exec", name, "curl", "-sf", "127.0.0.1:3000/health").Run() == nil
	})
	return func() {
		succeed(b.t, b.command("kill", name, "TERM").Run())
		<-ended
		expect(b.t, "its status", cmd.ProcessState.ExitCode(), 0)
	}
}

func (b *builtImage) sh(name, script string) string {
	output, err := b.command("exec", name, "sh", "-c", script).CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// withSDK runs a module that has E2B's Sandbox, in a container's network.
func (b *builtImage) withSDK(name, source string) string {
	text, err := b.command("state", name).Output()
	var state specs.State
	succeed(b.t, err, json.Unmarshal(text, &state))
	const url = "http://127.0.0.1:3000"
	client := &host{t: b.t, env: []string{
		"E2B_API_URL=" + url, "E2B_SANDBOX_URL=" + url, "E2B_API_KEY=" + e2bKey, "E2B_DOMAIN=e2b.invalid",
	}}
	return strings.TrimSpace(client.tool(e2bSuites, "nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", state.Pid),
		nodeForE2B(b.t), "--input-type=module", "--eval", `import { Sandbox } from "e2b";`+source))
}

func TestTheBuiltImageServesSandboxesWhoseFilesOutlastIt(t *testing.T) {
	b := unpackBuiltImage(t)
	const traces = `cd "$1/image"; grep -rlF copy:/ etc var || true
		find etc var -name '*.list' -path '*/apt/*' -o -name '*.sources' -o -name '*_Packages*' \
			-o -path etc/resolv.conf -o -path etc/hostname -o -path 'etc/apt/auth.conf*' -type f`
	expect(t, "what tells of the host that built it", hostShell(t, traces, b.dir), "")

	stop := b.start("first")
	programs, err := filepath.Glob("../cmd/nativesandbox-*")
	succeed(t, err)
	for _, program := range programs {
		name := strings.Replace(filepath.Base(program), "-worker", "-runtime", 1)
		b.sh("first", "test -e /opt/nativesandbox/libexec/nativesandbox/"+name)
	}
	allowOld := "NATIVESANDBOX_ALLOW_OLD_V8=" + cmp.Or(os.Getenv("NATIVESANDBOX_ALLOW_OLD_V8"), "0")
	expect(t, "a script", b.sh("first", "echo 'console.log(6 * 7)' | "+allowOld+" nativesandbox js -"), "42")
	id, output, _ := strings.Cut(b.withSDK("first", `
		const box = await Sandbox.create();
		const { stdout } = await box.commands.run("whoami; sudo whoami; python3 -c 'print(1 + 1)'; " +
			"git init -q -b main repo && curl --version >/dev/null && " +
			"echo home >kept && echo usr | sudo tee /usr/local/bin/kept");
		const sleeper = await box.commands.run("exec sleep 600", { background: true, timeoutMs: 0 });
		await sleeper.disconnect();
		await (await Sandbox.create()).kill();
		console.log(box.sandboxId + "\n" + stdout);`), "\n")
	expect(t, "a command", output, "user\nroot\n2\nusr")
	eventually(t, "no agent is left unreaped", func() bool {
		return !strings.Contains(b.sh("first", "ps -e -o stat="), "Z")
	})
	stop()

	b.start("second")
	expect(t, "the sandbox in the next container", b.withSDK("second", fmt.Sprintf(`
		console.log((await Sandbox.getInfo(%[1]q)).state);
		const box = await Sandbox.connect(%[1]q);
		console.log((await box.commands.run("cat kept /usr/local/bin/kept; pgrep -c sleep || true")).stdout);
		await box.kill();`, id)), "paused\nhome\nusr\n0")
}
