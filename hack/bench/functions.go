package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/evanw/esbuild/pkg/api"
)

const (
	gatewayAddress = "127.0.0.1:8080"
	adminAddress   = "127.0.0.1:9000"
	workerdAddress = "127.0.0.1:8081"
	adminKey       = "only-in-this-network-namespace"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func start(args ...string) (pid int, stop func()) {
	server := exec.Command(args[0], args[1:]...)
	check(server.Start())
	return server.Process.Pid, func() {
		_ = server.Process.Signal(syscall.SIGTERM)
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

// workerdConfig bundles a function for workerd, and returns the command that serves it.
func workerdConfig(name string) []string {
	built := api.Build(api.BuildOptions{
		EntryPoints: []string{filepath.Join(work, name+".js")}, Outfile: filepath.Join(scratch, name+".js"),
		Bundle: true, Format: api.FormatESModule, Write: true,
	})
	if len(built.Errors) > 0 {
		check(errors.New(built.Errors[0].Text))
	}
	config := filepath.Join(scratch, name+".capnp")
	check(os.WriteFile(config, fmt.Appendf(nil, `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [(name = "main", worker = (
    modules = [(name = "main", esModule = embed "%s.js")], compatibilityDate = "2026-01-01"))],
  sockets = [(name = "http", address = %q, http = (), service = "main")]);`, name, workerdAddress), 0o644))
	return []string{"workerd", "serve", config}
}

// load is what wrk saw, a figure for each round.
type load struct{ perSecond, perCPUSecond, p99 sample }

var wrkReport = regexp.MustCompile(`(?s)\s99%\s+(\S+).*?(\d+) requests in.*Requests/sec:\s+(\S+)`)

func (l *load) add(url string, connections int, cpu func() float64) {
	before := cpu()
	report := run("wrk", "--threads=1", "--duration=3s", "--latency", "--connections="+strconv.Itoa(connections), url)
	spent := cpu() - before
	figures := wrkReport.FindStringSubmatch(report)
	if figures == nil || strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
		check(fmt.Errorf("requests to %s failed:\n%s", url, report))
	}
	l.p99 = append(l.p99, must(time.ParseDuration(figures[1])).Seconds()*1000)
	l.perCPUSecond = append(l.perCPUSecond, must(strconv.ParseFloat(figures[2], 64))/spent)
	l.perSecond = append(l.perSecond, must(strconv.ParseFloat(figures[3], 64)))
}

func underLoad(name string, connections int) (ours, theirs load) {
	file := filepath.Join(work, name+".js")
	gateway, stopGateway := start("nativesandbox", "serve", "--listen", gatewayAddress, "--admin", "off", file)
	defer stopGateway()
	workerd, stopWorkerd := start(workerdConfig(name)...)
	defer stopWorkerd()
	path := "/" + name + "/?user=ada"
	awaitReply("http://" + gatewayAddress + path)
	awaitReply("http://" + workerdAddress + path)
	ourCPU := func() float64 { return cpuSeconds(append(agents(), gateway)...) }
	theirCPU := func() float64 { return cpuSeconds(workerd) }
	for round := range 6 {
		if round == 1 { // the first was to warm up
			ours, theirs = load{}, load{}
		}
		ours.add("http://"+gatewayAddress+path, connections, ourCPU)
		theirs.add("http://"+workerdAddress+path, connections, theirCPU)
	}
	return ours, theirs
}

func firstReplies() []sample {
	file := filepath.Join(scratch, "hello.eszip")
	run("nativesandbox", "bundle", filepath.Join(work, "hello.js"), "-o", file)
	bundle := must(os.ReadFile(file))
	workerd := workerdConfig("hello")
	_, stop := start("nativesandbox", "serve",
		"--listen", gatewayAddress, "--admin", adminAddress, "--api-key", adminKey)
	defer stop()
	awaitReply("http://" + adminAddress + "/_internal/health")
	const settle = 300 * time.Millisecond // for the gateway to start its next spare worker
	deploys := 0
	return inTurn(20, func() float64 {
		deploys++
		function := fmt.Sprintf("http://%s/_internal/functions/f%d", adminAddress, deploys)
		defer time.Sleep(settle)
		defer func() { check(send("DELETE", function, nil)) }()
		return millisecondsOf(func() {
			check(send("PUT", function, bundle))
			check(send("GET", fmt.Sprintf("http://%s/f%d/", gatewayAddress, deploys), nil))
		})()
	}, func() float64 {
		stop := func() {}
		defer func() { stop() }()
		return millisecondsOf(func() {
			_, stop = start(workerd...)
			awaitReply("http://" + workerdAddress + "/")
		})()
	})
}

func functions() []row {
	hello, theirHello := underLoad("hello", 64)
	hono, theirHono := underLoad("hono", 64)
	stream, theirStream := underLoad("stream", 4)
	first := firstReplies()
	return []row{
		{
			work: "Hello world, requests per CPU-second",
			ours: hello.perCPUSecond,
			peer: "workerd", theirs: theirHello.perCPUSecond, moreIsBetter: true, atLeast: 1.5,
		},
		{work: "Hello world, p99", unit: "ms", ours: hello.p99, peer: "workerd", theirs: theirHello.p99, atLeast: 1},
		{
			work: "Hono JSON route, requests a second",
			ours: hono.perSecond,
			peer: "workerd", theirs: theirHono.perSecond, moreIsBetter: true, atLeast: 1,
		},
		{
			work: "The same, per CPU-second",
			ours: hono.perCPUSecond,
			peer: "workerd", theirs: theirHono.perCPUSecond, moreIsBetter: true,
		},
		{
			work: "Streaming 10 MiB, responses a second",
			ours: stream.perSecond,
			peer: "workerd", theirs: theirStream.perSecond, moreIsBetter: true, atLeast: 1,
		},
		{
			work: "The same, per CPU-second",
			ours: stream.perCPUSecond,
			peer: "workerd", theirs: theirStream.perCPUSecond, moreIsBetter: true,
		},
		{
			work: "Deploy to first reply", unit: "ms",
			ours: first[0],
			peer: "workerd's start", theirs: first[1], atLeast: 3,
		},
	}
}
