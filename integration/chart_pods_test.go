//go:build integration

package integration

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// This file does a kubelet's part for the chart: it runs a container's command as a process, with folders for volumes.

type workload struct {
	Spec struct {
		Template struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct {
				ServiceAccountName string
				InitContainers     []struct{ Command []string }
				Containers         []container
				Volumes            []volume
			}
		}
	}
}

type container struct {
	Name string
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef secretKey }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                  []struct{ Name, MountPath string }
	ReadinessProbe, LivenessProbe struct{ HTTPGet, TCPSocket httpGet }
	Lifecycle                     struct {
		PreStop struct{ Exec struct{ Command []string } }
	}
}

type volume struct {
	Name   string
	Secret struct {
		SecretName string
		Items      []struct{ Key, Path string }
		Optional   bool
	}
}

type secretKey struct{ Name, Key string }

type httpGet struct{ Scheme, Port, Path string }

type pod struct {
	container
	host    *host
	labels  map[string]string
	dir     string // has a folder for each mount
	secrets string // has a folder for each Secret
	ended   chan struct{}
}

func startPod(k *controlPlane, from workload, secrets string) *pod {
	template := from.Spec.Template
	p := &pod{container: template.Spec.Containers[0], labels: template.Metadata.Labels, secrets: secrets}
	p.dir = k.t.TempDir()
	p.host = newHostAt(k.t, filepath.Join(p.dir, "state/root"))
	for _, mount := range p.VolumeMounts {
		p.fill(p.dir+mount.MountPath, mount.Name, template.Spec.Volumes)
	}
	for _, first := range template.Spec.InitContainers {
		p.host.tool(p.dir, first.Command[0], p.allInMounts(first.Command[1:])...)
	}
	for _, variable := range p.Env {
		value := p.inMounts(variable.Value)
		if key := variable.ValueFrom.SecretKeyRef; key.Name != "" {
			value = hostShell(k.t, `cat "$1"`, filepath.Join(secrets, key.Name, key.Key))
		}
		p.host.env = append(p.host.env, variable.Name+"="+value)
	}
	args := p.allInMounts(p.Args)
	if account := template.Spec.ServiceAccountName; account != "" {
		args = append(args, "--kubeconfig="+k.kubeconfigOf("sandboxes", account))
	}
	p.start(args)
	return p
}

// fill makes a folder that every user may write to, as an emptyDir is.
func (p *pod) fill(folder, name string, volumes []volume) {
	t := p.host.t
	succeed(t, os.MkdirAll(folder, 0o777), os.Chmod(folder, 0o777))
	at := slices.IndexFunc(volumes, func(v volume) bool { return v.Name == name })
	if at < 0 || volumes[at].Secret.SecretName == "" {
		return
	}
	secret := volumes[at].Secret
	source := filepath.Join(p.secrets, secret.SecretName)
	if secret.Items == nil {
		succeed(t, os.CopyFS(folder, os.DirFS(source)))
	}
	for _, item := range secret.Items {
		if err := os.Link(filepath.Join(source, item.Key), filepath.Join(folder, item.Path)); !secret.Optional {
			succeed(t, err)
		}
	}
}

// inMounts moves a path, or a flag's, to the pod's folder.
func (p *pod) inMounts(text string) string {
	if strings.HasPrefix(text, "/") {
		return p.dir + text
	}
	return strings.Replace(text, "=/", "="+p.dir+"/", 1)
}

func (p *pod) allInMounts(args []string) (moved []string) {
	for _, arg := range args {
		moved = append(moved, p.inMounts(arg))
	}
	return moved
}

func (p *pod) start(args []string) {
	t := p.host.t
	var log strings.Builder
	cmd := p.host.command(args...)
	cmd.Stderr = &log
	succeed(t, cmd.Start())
	p.ended = make(chan struct{})
	go func() {
		_ = cmd.Wait() // its status is read below
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		<-p.ended
		expect(t, "the status of "+p.Name, cmd.ProcessState.ExitCode(), 0)
		if t.Failed() {
			t.Logf("the log of %s:\n%.2000s", p.Name, &log)
		}
	})
}

func (p *pod) awaitProbes() {
	for _, probe := range []struct{ HTTPGet, TCPSocket httpGet }{p.ReadinessProbe, p.LivenessProbe} {
		eventually(p.host.t, p.Name+" passes its probe", func() bool {
			select {
			case <-p.ended:
				p.host.t.Fatalf("%s ended", p.Name)
			default:
			}
			if probe.TCPSocket.Port != "" {
				return p.listens(probe.TCPSocket.Port)
			}
			_, ok := p.get(probe.HTTPGet, "")
			return ok
		})
	}
}

func (p *pod) runPreStop() {
	command := p.Lifecycle.PreStop.Exec.Command
	expect(p.host.t, "the program of the hook", command[0], "nativesandbox")
	p.host.ok(command[1:]...)
}

func (p *pod) port(name string) int {
	for _, port := range p.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	p.host.t.Fatalf("%s has no port %q", p.Name, name)
	return 0
}

// address is not on the loopback, as a pod's is not.
func (p *pod) address(port string) string { return fmt.Sprint(controlPlaneAddress, ":", p.port(port)) }

func (p *pod) listens(port string) bool {
	conn, err := net.DialTimeout("tcp", p.address(port), patience)
	return err == nil && conn.Close() == nil
}

// get checks no certificate, as a kubelet does not.
func (p *pod) get(target httpGet, bearer string) (body string, ok bool) {
	url := strings.ToLower(cmp.Or(target.Scheme, "http")) + "://" + p.address(target.Port) + target.Path
	request, err := http.NewRequest(http.MethodGet, url, nil)
	succeed(p.host.t, err)
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err == nil && response.StatusCode == http.StatusOK
}
