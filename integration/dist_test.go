//go:build integration && dist

// `make test-dist` builds the packages and runs these tests. They change binDir and the mounts, so none is parallel.

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDistDeb(t *testing.T) {
	h, root := newHost(t), t.TempDir()
	dpkg := []string{"--root=" + root, "--force-script-chrootless", "--log=/dev/null"}
	h.tool(root, "mkdir", "-p", "var/lib/dpkg")
	h.tool(root, "dpkg", append(dpkg, "--install", builtPackage(t, "*.deb"))...)
	t.Run("installed", func(t *testing.T) {
		checkInstalled(t, filepath.Join(root, "usr"))
		checkLicences(t, filepath.Join(root, "usr"))
	})
	expect(t, "changed files", h.tool(root, "dpkg", append(dpkg, "--verify", "nativesandbox")...), "")
	h.tool(root, "dpkg", append(dpkg, "--purge", "nativesandbox")...)
	expect(t, "files left", h.tool(root, "find", ".", "-type", "f", "!", "-path", "./var/lib/dpkg/*"), "")
}

func TestDistTarballRunsFromAnyFolder(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "a folder")
	h := newHost(t)
	h.tool(".", "mkdir", prefix)
	h.tool(prefix, "tar", "--strip-components=1", "-xf", builtPackage(t, "*.tar.gz"))
	checkInstalled(t, prefix)
	checkLicences(t, prefix)
}

func TestDistMakeInstallReplacesARunningRelease(t *testing.T) {
	h, prefix := newHost(t), filepath.Join(t.TempDir(), "a prefix")
	runMake := func(target string) { h.tool("..", "make", "--old-file=stage", target, "PREFIX="+prefix, "DESTDIR=") }
	runMake("install")
	t.Run("upgraded", func(t *testing.T) {
		useInstalled(t, filepath.Join(prefix, "bin"))
		h := newHost(t)
		h.ok("create", "job", "--network", "none")
		gateway := h.serve(h.functionFiles("answer.js", answerFunction)...)
		gateway.answers("/answer/", 200, "42")
		h.tool(filepath.Join(prefix, "libexec/nativesandbox"), "touch", "nativesandbox-pull", "nativesandbox-mcp")
		runMake("install")
		gateway.answers("/answer/", 200, "42")
		expect(t, "a sandbox from before", h.sh("job", "echo alive"), "alive")
		for _, unit := range []string{"nativesandbox.service", "nativesandbox-api.service"} {
			h.tool(prefix, "systemd-analyze", "verify", "--man=no", "./lib/systemd/system/"+unit)
		}
	})
	t.Run("installed", func(t *testing.T) { checkInstalled(t, prefix) })
	runMake("uninstall")
	expect(t, "files left", h.tool(prefix, "find", ".", "-type", "f"), "")
}

func TestDistGoInstallGivesContainers(t *testing.T) {
	builder, bin := newHost(t), t.TempDir()
	builder.tool("..", "env", "GOBIN="+bin, "go", "install", "./cmd/...")
	t.Run("installed", func(t *testing.T) {
		useInstalled(t, bin)
		hideBuild(t)
		h := newHost(t)
		expect(t, "a command", h.ok("run", "--memory", "64MiB", "--", "cat", "/sys/fs/cgroup/memory.max"), "67108864")
		h.fails(125, "install the .deb or the tarball", "js", h.functionFiles("main.js", "")[0])
	})
}

func TestDistRefusesAnOutdatedV8(t *testing.T) {
	h, stage := newHost(t), t.TempDir()
	h.tool("..", "cp", "-R", "build/stage/.", stage)
	labelV8AsOutdated(t, filepath.Join(stage, "libexec/nativesandbox"))
	dist := exec.Command("make", "--old-file=stage", "dist", "STAGE="+stage, "COMPRESSION=fast")
	dist.Dir = ".."
	dist.Env = append(os.Environ(), allowOldV8+"=1")
	output, err := dist.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "A package needs a V8 that gets security fixes") {
		t.Errorf("make dist: %v\n%s", err, output)
	}
}

const answerFunction = "export default { fetch: () => new Response(String(6 * 7)) }"

func builtPackage(t *testing.T, pattern string) string {
	t.Helper()
	pattern, _ = filepath.Abs(filepath.Join("../build/test-dist", pattern))
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q; run `make test-dist`", pattern, found)
	}
	return found[0]
}

// useInstalled points the harness at other binaries, with no hint of where their helpers are.
func useInstalled(t *testing.T, bin string) {
	built := binDir
	binDir = bin
	t.Cleanup(func() { binDir = built })
	t.Setenv("NATIVESANDBOX_LIBEXEC", "")
}

// hideBuild covers the checkout and the V8 that it was built with, in the tests' own mount namespace.
func hideBuild(t *testing.T) {
	t.Helper()
	require(t, os.Geteuid() == 0, "root")
	checkout, _ := filepath.Abs("..")
	v8 := strings.TrimSpace(newHost(t).tool(checkout, "sh", "-c", `. build/v8.env; echo "$V8_PREFIX"`))
	hidden := []string{v8, checkout}
	if v8 == "/usr" || v8 == "/usr/local" {
		libraries, _ := filepath.Glob(v8 + "/lib/*/libnode.so.*")
		scripts, _ := filepath.Glob(v8 + "/share/nodejs")
		hidden = slices.Concat(libraries, scripts, []string{checkout})
	}
	t.Chdir(t.TempDir())
	for _, path := range hidden {
		cover := t.TempDir()
		info, err := os.Stat(path)
		if err == nil && !info.IsDir() {
			cover = os.DevNull
		}
		if err := unix.Mount(cover, path, "", unix.MS_BIND, ""); err != nil {
			t.Fatalf("cover %s: %v", path, err)
		}
		t.Cleanup(func() { expect(t, "uncovering "+path, unix.Unmount(path, unix.MNT_DETACH), nil) })
	}
}

func checkInstalled(t *testing.T, prefix string) {
	t.Helper()
	useInstalled(t, filepath.Join(prefix, "bin"))
	hideBuild(t)
	h := newHost(t)
	const helpers = "nativesandbox-agent nativesandbox-bundler nativesandbox-full nativesandbox-kubernetes " +
		"nativesandbox-launcher nativesandbox-relay nativesandbox-runtime"
	installed := strings.Fields(h.tool(prefix, "ls", "libexec/nativesandbox"))
	expect(t, "the helpers", strings.Join(installed, " "), helpers)

	const source = `import { basename } from "node:path"; console.log(basename("/a/module" as string))`
	files := h.functionFiles("main.ts", source, "answer.js", answerFunction)
	expect(t, "a command", h.ok("run", "--", "echo", "command"), "command")
	expect(t, "a module", h.ok("js", files[0]), "module")
	h.serve(files[1]).answers("/answer/", 200, "42")

	const complete = `. share/bash-completion/completions/nativesandbox
		COMP_WORDS=(nativesandbox create --mem) COMP_CWORD=2; _nativesandbox nativesandbox; echo "${COMPREPLY[@]}"`
	expect(t, "completion", h.tool(prefix, "bash", "-c", complete), "--memory\n")
	h.tool(prefix, "zgrep", "-q", "max-heap-mib", "share/man/man1/nativesandbox.1.gz")
	h.tool(prefix, "grep", "-qx", "Delegate=yes", "lib/systemd/system/nativesandbox.service")
	h.tool(prefix, "grep", "-qx", "KillMode=process", "lib/systemd/system/nativesandbox-api.service")
	wrongModes := h.tool(prefix, "find", ".", "-mindepth", "1", "!", "-perm", "-o=r", "-o", "-perm", "/go=w")
	expect(t, "files that others cannot read, or can write", wrongModes, "")
}

func checkLicences(t *testing.T, prefix string) {
	t.Helper()
	index, _ := os.ReadFile(filepath.Join(prefix, "share/doc/nativesandbox/licenses/INDEX"))
	libraries, err := os.ReadDir(filepath.Join(prefix, "libexec/nativesandbox/nativesandbox-runtime/lib"))
	expect(t, "reading the libraries", err, nil)
	carried := []string{
		"ld-linux",
		"github.com/opencontainers/runc ",
		"github.com/evanw/esbuild ",
		"web-streams-polyfill ",
	}
	for _, library := range libraries {
		carried = append(carried, library.Name()+",")
	}
	for _, name := range carried {
		expect(t, "a licence for "+name, strings.Contains(string(index), "\t"+name), true)
	}
}
