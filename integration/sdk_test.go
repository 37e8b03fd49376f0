//go:build integration

package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

// sdkFolder returns the SDK's source, whose dependencies are installed.
func sdkFolder(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs("../sdk")
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "node_modules"))
	}
	require(t, err == nil, "Node.js and `npm ci` in sdk/")
	return dir
}

// tool runs another program, which must succeed, with this root and these binaries in its reach.
func (h *host) tool(dir, program string, args ...string) string {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.WaitDelay = patience
	cmd.Env = slices.Concat(
		os.Environ(),
		[]string{"NATIVESANDBOX_ROOT=" + h.root, "PATH=" + binDir + ":" + os.Getenv("PATH")},
		h.env,
	)
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func TestSDKFromItsPackedTarball(t *testing.T) {
	t.Parallel()
	sdk := sdkFolder(t)
	h := newHost(t)
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS(filepath.Join(sdk, "test/consumer"))); err != nil {
		t.Fatal(err)
	}
	image := imagetest.Image(t, nil, imagetest.Layer(t, imagetest.File("marker", "")))
	h.env = append(
		h.env,
		"TEST_IMAGE="+imagetest.Push(t, imagetest.Registry(t, nil)+"/tiny:1", image),
		"npm_config_update_notifier=false",
	)

	tarball := strings.TrimSpace(h.tool(sdk, "npm", "pack", "--silent", "--pack-destination", project))
	h.tool(project, "npm", "install", "--offline", "--no-audit", "--no-fund", "./"+tarball)
	h.tool(
		project,
		filepath.Join(sdk, "node_modules/.bin/tsc"),
		"--typeRoots",
		filepath.Join(sdk, "node_modules/@types"),
	)
	suites, _ := filepath.Glob(filepath.Join(project, "out/*.test.js"))
	if len(suites) == 0 {
		t.Fatal("no test was compiled")
	}
	t.Log(h.tool(project, "node", append([]string{"--test"}, suites...)...))
}

func TestSDKOfAnotherProtocolIsRefused(t *testing.T) {
	newHost(t).fails(2, "install matching releases", "rpc", "2")
}
