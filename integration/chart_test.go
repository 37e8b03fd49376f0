//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

const (
	chartFolder    = "../deploy/nativesandbox"
	chartValues    = "--values=testdata/chart-values.yaml"
	chartNamespace = "--namespace=sandboxes"

	// podMonitorKind stands in for the Prometheus Operator's, and takes any field.
	podMonitorKind = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "podmonitors.monitoring.coreos.com"},
		"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
			"names": {"kind": "PodMonitor", "plural": "podmonitors"},
			"versions": [{"name": "v1", "served": true, "storage": true,
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

	// nodesSlice is what the cluster would write once the pod of a node is ready.
	nodesSlice = `{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
		"metadata": {"name": "nodes", "labels": {"kubernetes.io/service-name": "box-nodes"}},
		"ports": [{"name": "api", "port": %d}], "endpoints": [{"addresses": [%q]}]}`
)

func TestTheChartInstallsAndItsContainersRun(t *testing.T) {
	k := newControlPlane(t)
	k.kubectl(podMonitorKind, "create", "--filename=-")
	k.kubectl("", "create", "namespace", "sandboxes")
	k.kubectl("", "wait", "--for=condition=Established", "crd/podmonitors.monitoring.coreos.com")
	k.helm("lint", "--strict", chartFolder, chartValues)
	checkChartRefusesBadValues(k)

	// Helm would let an unknown field pass.
	apply := []string{"apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"}
	fewest := "--set=image=a:1,nodes.nodeSelector=null"
	k.kubectl(k.helm("template", "box", chartFolder, chartNamespace, fewest), apply...)
	k.kubectl(k.helm("template", "box", chartFolder, chartNamespace, chartValues), apply...)
	k.helm("install", "box", chartFolder, chartNamespace, chartValues)

	k.kubectl("", "create", "namespace", "strict")
	k.kubectl("", "label", "namespace", "strict", "pod-security.kubernetes.io/warn=restricted")
	routers := "--show-only=templates/routers.yaml"
	k.kubectl(k.helm("template", "box", chartFolder, "--namespace=strict", chartValues, routers), apply...)

	checkEveryContainerSuitsAQuota(k)
	checkRoutersMayOnlyWatchEndpoints(k)
	pods := startChartsPods(k)
	checkServicesAndBudgets(k, pods)
	checkPodMonitors(k, pods)
	pods["nodes"].runPreStop()
}

func checkChartRefusesBadValues(k *controlPlane) {
	for values, cause := range map[string]string{
		"domain=a":                         "set image",
		"image=a:1,workflows.enabled=true": "set workflows.code",
		"image=a:1,routers.replica=3":      "replica",
	} {
		_, err := k.try("", "helm", "template", chartFolder, "--set="+values)
		_, said, _ := strings.Cut(fmt.Sprint(err), "\n")
		expect(k.t, values+" is refused with its cause", strings.Contains(said, cause), true)
	}
}

// A quota on a namespace refuses a pod that has a container with no requests.
func checkEveryContainerSuitsAQuota(k *controlPlane) {
	type requester struct {
		Name      string
		Resources struct{ Requests map[string]string }
	}
	type podSpec struct{ InitContainers, Containers []requester }
	type part struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	for _, found := range installed[part](k, "daemonsets,deployments,statefulsets") {
		spec := found.Spec.Template.Spec
		for _, each := range slices.Concat(spec.InitContainers, spec.Containers) {
			expect(k.t, "the requests of "+each.Name, len(each.Resources.Requests), 2)
		}
	}
}

func checkRoutersMayOnlyWatchEndpoints(k *controlPlane) {
	rightsOf := func(account, namespace string) []string {
		as := "--as=system:serviceaccount:sandboxes:" + account
		table := k.kubectl("", "auth", "can-i", "--list", "--no-headers", as, "--namespace="+namespace)
		var rights []string
		for line := range strings.Lines(table) {
			rights = append(rights, strings.Join(strings.Fields(line), " "))
		}
		return rights
	}
	anyones := rightsOf("other", "sandboxes")
	isAnyones := func(right string) bool { return slices.Contains(anyones, right) }
	here := slices.DeleteFunc(rightsOf("box-router", "sandboxes"), isAnyones)
	expect(k.t, "the routers' rights", strings.Join(here, "; "), "endpointslices.discovery.k8s.io [] [] [list watch]")
	expect(k.t, "those elsewhere", len(slices.DeleteFunc(rightsOf("box-router", "default"), isAnyones)), 0)
}

// installed returns the release's objects of some kinds, as the API server has stored them.
func installed[T any](k *controlPlane, kinds string) []T {
	var list struct{ Items []T }
	succeed(k.t, json.Unmarshal([]byte(k.kubectl("", "get", kinds, chartNamespace, "--output=json")), &list))
	return list.Items
}

// startChartsPods returns them by part, once each has passed its probes.
func startChartsPods(k *controlPlane) map[string]*pod {
	secrets := k.t.TempDir()
	hostShell(k.t, `cd "$1"; mkdir box-keys login tls; echo {} >login/.dockerconfigjson
		for key in api router gateway workflow; do printf %s $(openssl rand -hex 20) >box-keys/$key-key; done
		printf %s "$2" >box-keys/database-url
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls/tls.key -out tls/tls.crt \
			-subj /CN=test -addext subjectAltName=DNS:box-nodes.sandboxes.svc,DNS:sandboxes.example.com 2>/dev/null
		cp tls/tls.crt tls/ca.crt`, secrets, journaltest.StartPostgres(k.t).NewDatabase(k.t))
	pods := map[string]*pod{}
	for _, found := range installed[workload](k, "daemonsets,deployments,statefulsets") {
		started := startPod(k, found, secrets)
		pods[started.Name] = started
	}
	expect(k.t, "the parts", len(pods), 4)
	k.kubectl(fmt.Sprintf(nodesSlice, pods["nodes"].port("api"), controlPlaneAddress),
		"create", chartNamespace, "--filename=-")
	for _, started := range pods {
		started.awaitProbes()
	}
	return pods
}

// selected returns the one pod that has the labels.
func selected(t *testing.T, pods map[string]*pod, labels map[string]string) *pod {
	var found []*pod
	for _, candidate := range pods {
		matches := true
		for key, value := range labels {
			matches = matches && candidate.labels[key] == value
		}
		if matches {
			found = append(found, candidate)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%v selects %d parts", labels, len(found))
	}
	return found[0]
}

func checkServicesAndBudgets(k *controlPlane, pods map[string]*pod) {
	type service struct {
		Spec struct {
			Selector map[string]string
			Ports    []struct{ TargetPort string }
		}
	}
	for _, found := range installed[service](k, "services") {
		target := selected(k.t, pods, found.Spec.Selector)
		expect(k.t, "a Service's port is open", target.listens(found.Spec.Ports[0].TargetPort), true)
	}
	type budget struct {
		Spec struct{ Selector labelSelector }
	}
	var guarded []string
	for _, found := range installed[budget](k, "poddisruptionbudgets") {
		guarded = append(guarded, selected(k.t, pods, found.Spec.Selector.MatchLabels).Name)
	}
	expect(k.t, "the parts with a budget", strings.Join(guarded, " "), "gateway routers workflows")
}

type labelSelector struct{ MatchLabels map[string]string }

func checkPodMonitors(k *controlPlane, pods map[string]*pod) {
	type monitor struct {
		Spec struct {
			Selector            labelSelector
			PodMetricsEndpoints []struct {
				httpGet
				Authorization struct{ Credentials secretKey }
			}
		}
	}
	monitors := installed[monitor](k, "podmonitors")
	expect(k.t, "the monitors", len(monitors), 3)
	for _, found := range monitors {
		target := selected(k.t, pods, found.Spec.Selector.MatchLabels)
		endpoint := found.Spec.PodMetricsEndpoints[0]
		credentials := endpoint.Authorization.Credentials
		key, err := os.ReadFile(filepath.Join(target.secrets, credentials.Name, credentials.Key))
		succeed(k.t, err)
		metrics, ok := target.get(endpoint.httpGet, string(key))
		expect(k.t, "the metrics of "+target.Name, ok && strings.Contains(metrics, "# TYPE nativesandbox_"), true)
	}
}
