//go:build integration

package integration

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/vishvananda/netns"
)

// machine is a network namespace on the cluster's bridge.
type machine struct {
	t             *testing.T
	name, address string // the name is also that of its port on the bridge
	namespace     netns.NsHandle
}

func newMachine(t *testing.T, number int) *machine {
	m := &machine{t: t, name: fmt.Sprint("machine", number), address: fmt.Sprint(clusterNet, number)}
	returningToOwnNetwork(t, func() {
		var err error
		m.namespace, err = netns.New()
		succeed(t, err)
	})
	hostShell(t, `ip link add "$1" master "$2" up type veth peer name eth0 netns "$3"`,
		m.name, clusterBridge, fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), int(m.namespace)))
	t.Cleanup(func() {
		hostShell(t, `ip link delete "$1"`, m.name)
		succeed(t, m.namespace.Close())
	})
	m.inside(func() {
		hostShell(t, `ip link set lo up; ip addr add "$1/24" dev eth0; ip link set eth0 up`, m.address)
	})
	return m
}

// inside has the processes that do starts run on the machine.
func (m *machine) inside(do func()) {
	returningToOwnNetwork(m.t, func() {
		succeed(m.t, netns.Set(m.namespace))
		do()
	})
}

func returningToOwnNetwork(t *testing.T, do func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := netns.Get()
	succeed(t, err)
	defer func() { succeed(t, netns.Set(own), own.Close()) }()
	do()
}

// unplug makes the machine go silent, as a power cut would: nothing is told.
func (m *machine) unplug() { hostShell(m.t, `ip link set "$1" nomaster`, m.name) }

func (m *machine) plugIn() { hostShell(m.t, `ip link set "$1" master "$2"`, m.name, clusterBridge) }

const (
	nodeObject = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q}}`
	// podObject has the labels and the port of a pod of the chart's DaemonSet.
	podObject = `{"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": %[1]q, "labels": {"app.kubernetes.io/name": "nativesandbox",
			"app.kubernetes.io/instance": "box", "app.kubernetes.io/component": "nodes"}},
		"spec": {"nodeName": %[1]q, "serviceAccountName": "nodes",
			"containers": [{"name": "nodes", "image": "a:1", "ports": [{"name": "api", "containerPort": 3001}]}]}}`
	readyStatus = `{"status": {"phase": "Running", "podIP": %[1]q, "podIPs": [{"ip": %[1]q}],
		"conditions": [{"type": "Ready", "status": "True"}]}}`
)

// join does a kubelet's part for a machine whose server runs. The cluster's own controller then writes its endpoint.
func (k *controlPlane) join(m *machine) {
	k.kubectl(fmt.Sprintf(nodeObject, m.name)+fmt.Sprintf(podObject, m.name), "create", chartNamespace, "--filename=-")
	k.kubectl("", "patch", "pod", m.name, chartNamespace, "--subresource=status", "--type=merge",
		"--patch="+fmt.Sprintf(readyStatus, m.address))
}
