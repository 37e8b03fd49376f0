package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	gatewayAddress = "127.0.0.1:8080"
	adminAddress   = "127.0.0.1:9000"
	workerdAddress = "127.0.0.1:8081"
	releaseAddress = "127.0.0.1:8082"
	adminKey       = "only-in-this-network-namespace"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func start(args ...string) (pid int, stop func()) {
	server := exec.Command(args[0], args[1:]...)
	check(server.Start())
	return server.Process.Pid, func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(20*time.Second, func() { _ = server.Process.Kill() }).Stop()
		_ = server.Wait()
	}
}

func send(method, url string, body []byte) error {
	request := must(http.NewRequestWithContext(interrupted, method, url, bytes.NewReader(body)))
	request.Header.Set("X-API-Key", adminKey)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text := must(io.ReadAll(response.Body)); response.StatusCode > 299 {
		check(fmt.Errorf("%s: %s: %s", url, response.Status, text))
	}
	return nil
}

func awaitReply(url string) {
	deadline := time.Now().Add(30 * time.Second)
	for {
		err := send("GET", url, nil)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			check(err)
			return
		}
		time.Sleep(500 * time.Microsecond)
	}
}

// server is a gateway or a peer that is running.
type server struct {
	address string
	pid     int
	cpu     func() float64 // in seconds, so far
	stop    func()
}

// startGateway serves with a state root of its own, which a later gateway can name again.
func startGateway(program, root, address string, args ...string) server {
	root = filepath.Join(scratch, root)
	pid, stop := start(append([]string{program, "--root", root, "serve", "--listen", address}, args...)...)
	cpu := func() float64 {
		var sandboxes []sandbox.Info
		check(json.Unmarshal([]byte(run(program, "--root", root, "ls", "--json")), &sandboxes))
		pids := []int{pid}
		for _, info := range sandboxes {
			if info.AgentPID != 0 {
				pids = append(pids, info.AgentPID)
			}
		}
		return cpuSeconds(pids...)
	}
	return server{address: address, pid: pid, cpu: cpu, stop: stop}
}

// serveFiles starts a gateway that has only the functions which its arguments name.
func serveFiles(args ...string) server {
	return startGateway("nativesandbox", "files", gatewayAddress, append([]string{"--admin", "off"}, args...)...)
}

// serveStored starts a gateway that has the functions stored in a root, and returns once it takes deploys.
func serveStored(root string, args ...string) server {
	args = append([]string{"--admin", adminAddress, "--api-key", adminKey}, args...)
	gateway := startGateway("nativesandbox", root, gatewayAddress, args...)
	awaitReply("http://" + adminAddress + "/_internal/health")
	return gateway
}

// bundleOf returns a module as the admin API takes it.
func bundleOf(module string) []byte {
	file := filepath.Join(scratch, "function.eszip")
	run("nativesandbox", "bundle", module, "-o", file)
	return must(os.ReadFile(file))
}

func adminURL(number int) string {
	return fmt.Sprintf("http://%s/_internal/functions/f%d", adminAddress, number)
}

func functionURL(number int) string { return fmt.Sprintf("http://%s/f%d/", gatewayAddress, number) }

// workerdCommand bundles a module for workerd, and returns the command that serves it.
// The settings are more fields of its worker, each after a comma.
func workerdCommand(module, settings string) []string {
	built := api.Build(api.BuildOptions{
		EntryPoints: []string{module}, Outfile: filepath.Join(scratch, "workerd.js"),
		Bundle: true, Format: api.FormatESModule, Write: true, External: []string{"cloudflare:*", "node:*"},
	})
	if len(built.Errors) > 0 {
		check(errors.New(built.Errors[0].Text))
	}
	config := filepath.Join(scratch, "workerd.capnp")
	check(os.WriteFile(config, fmt.Appendf(nil, `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [(name = "main", worker = (
    modules = [(name = "main", esModule = embed "workerd.js")], compatibilityDate = "2026-01-01" %s))],
  sockets = [(name = "http", address = %q, http = (), service = "main")]);`, settings, workerdAddress), 0o644))
	return []string{"workerd", "serve", config}
}

func startWorkerd(module, settings string) server {
	pid, stop := start(workerdCommand(module, settings)...)
	return server{address: workerdAddress, pid: pid, cpu: func() float64 { return cpuSeconds(pid) }, stop: stop}
}

// awaitAll returns once each server takes connections.
func awaitAll(servers []server) {
	deadline := time.Now().Add(30 * time.Second)
	for _, s := range servers {
		socket, err := net.Dial("tcp", s.address)
		for errors.Is(err, syscall.ECONNREFUSED) && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
			socket, err = net.Dial("tcp", s.address)
		}
		must(socket, err).Close()
	}
}
