//go:build integration

package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// clusterBridge joins a test's machines, inside the tests' own network namespace.
	clusterBridge = "cluster0"
	// clusterNet is kept for documentation. An endpoint may not be on the loopback.
	clusterNet          = "203.0.113."
	controlPlaneAddress = clusterNet + "1"
)

// controlPlane is a real etcd and kube-apiserver. It has no kubelet, so no pod ever runs.
type controlPlane struct {
	t          *testing.T
	tools, dir string
	kubeconfig string // the administrator's
}

// newControlPlane returns once the API server is ready. Its ports are fixed, so its test must not be parallel.
func newControlPlane(t *testing.T) *controlPlane {
	t.Helper()
	cache, err := os.UserCacheDir()
	succeed(t, err)
	k := &controlPlane{t: t, tools: filepath.Join(cache, "nativesandbox/kubernetes/bin"), dir: t.TempDir()}
	_, err = os.Stat(filepath.Join(k.tools, "kube-apiserver"))
	require(t, err == nil, "Kubernetes, which hack/need-kubernetes installs with micromamba")
	newClusterBridge(t)
	hostShell(t, `cd "$1"; openssl genrsa -out accounts.key 2048; echo admin,admin,1,system:masters >tokens`, k.dir)
	k.start("etcd", "--data-dir=etcd", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	k.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs",
		"--bind-address="+controlPlaneAddress, "--advertise-address="+controlPlaneAddress,
		"--endpoint-reconciler-type=none", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--allow-privileged", "--service-account-issuer=https://test",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
	k.kubeconfig = k.writeKubeconfig("admin", "admin")
	eventually(t, "the API server is ready", func() bool {
		_, err := k.try("", "kubectl", "get", "--raw=/readyz")
		if err != nil {
			time.Sleep(time.Second / 2) // kubectl is costly to start
		}
		return err == nil
	})
	return k
}

func newClusterBridge(t *testing.T) {
	t.Helper()
	require(t, os.Geteuid() == 0, "root")
	hostShell(t, `ip link add "$1" type bridge; ip addr add "$2/24" dev "$1"; ip link set "$1" up`,
		clusterBridge, controlPlaneAddress)
	t.Cleanup(func() { hostShell(t, `ip link delete "$1"`, clusterBridge) })
}

// command has an environment of its own, so that no tool can find another cluster.
func (k *controlPlane) command(ctx context.Context, tool string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(k.tools, tool), args...)
	cmd.Env = []string{"HOME=" + k.dir, "KUBECONFIG=" + k.kubeconfig}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// start runs a server until the test ends.
func (k *controlPlane) start(tool string, args ...string) {
	k.t.Helper()
	log, err := os.Create(filepath.Join(k.dir, tool+".log"))
	succeed(k.t, err)
	defer log.Close()
	ctx, kill := context.WithCancel(context.Background())
	cmd := k.command(ctx, tool, args...)
	cmd.Dir = k.dir
	cmd.Stderr = log
	k.t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
		if k.t.Failed() {
			k.t.Log(hostShell(k.t, `tail -n 3 "$1" | cut -c 1-300`, log.Name()))
		}
	})
	succeed(k.t, cmd.Start())
}

// startControllers runs those of kube-controller-manager that are named, such as endpointslice-controller.
func (k *controlPlane) startControllers(names ...string) {
	k.start("kube-controller-manager", "--kubeconfig="+k.kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers="+strings.Join(names, ","))
}

func (k *controlPlane) writeKubeconfig(name, token string) (path string) {
	const config = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://%s:6443", "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`
	path = filepath.Join(k.dir, name+".kubeconfig")
	authority := filepath.Join(k.dir, "certs/apiserver.crt")
	succeed(k.t, os.WriteFile(path, fmt.Appendf(nil, config, controlPlaneAddress, authority, token), 0o600))
	return path
}

// kubeconfigOf has the rights of a service account.
func (k *controlPlane) kubeconfigOf(namespace, account string) (path string) {
	return k.writeKubeconfig(account, k.kubectl("", "create", "token", "--namespace", namespace, account))
}

// try runs kubectl or helm as the administrator, and returns its stdout. An error holds its stderr.
func (k *controlPlane) try(stdin, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var problems strings.Builder
	cmd := k.command(ctx, tool, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", tool, args, err, &problems)
	}
	return strings.TrimSpace(string(output)), err
}

// kubectl must succeed.
func (k *controlPlane) kubectl(stdin string, args ...string) string {
	k.t.Helper()
	output, err := k.try(stdin, "kubectl", args...)
	succeed(k.t, err)
	return output
}

// helm must succeed.
func (k *controlPlane) helm(args ...string) string {
	k.t.Helper()
	output, err := k.try("", "helm", args...)
	succeed(k.t, err)
	return output
}
