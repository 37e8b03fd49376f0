package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	invocationsAtOnce  = 50
	invocationsInRound = 500
	stepsInInvocation  = 10

	postgresPort = "5432"
	workflowPort = "4100"
	dbosPort     = "4101"
)

var pooledClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: invocationsAtOnce}}

// startPostgres runs a server with its default settings, so that each commit is synced.
func startPostgres() (pid int, stop func()) {
	bins := must(filepath.Glob("/usr/lib/postgresql/*/bin"))
	if len(bins) == 0 {
		check(errors.New("PostgreSQL is missing; install Debian's postgresql package"))
	}
	bin := bins[len(bins)-1]
	account := must(user.Lookup("postgres"))
	uid, gid := must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
	dir := must(os.MkdirTemp("/var/tmp", "nativesandbox-bench-pg."))
	check(os.Chown(dir, uid, gid))
	asPostgres := func(name string, args ...string) []string {
		become := []string{"setpriv", "--reuid", account.Uid, "--regid", account.Gid, "--clear-groups"}
		return append(append(become, filepath.Join(bin, name)), args...)
	}
	run(asPostgres("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "-D", dir)...)
	pid, stopServer := start(asPostgres("postgres", "-D", dir, "-k", dir, "-h", "127.0.0.1", "-p", postgresPort)...)
	stop = func() {
		_ = syscall.Kill(pid, syscall.SIGINT) // it does not wait for clients
		stopServer()
		os.RemoveAll(dir)
	}
	for range 600 {
		if command(filepath.Join(bin, "pg_isready"), "-h", "127.0.0.1", "-p", postgresPort).Run() == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return pid, stop
}

// answer is what both servers say.
type answer struct {
	InvocationID string
	Result       int
}

func ask(method, url, body string) (got answer, err error) {
	request := must(http.NewRequestWithContext(interrupted, method, url, strings.NewReader(body)))
	response, err := pooledClient.Do(request)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	return got, json.NewDecoder(response.Body).Decode(&got)
}

func invokeOurs() (answer, error) {
	const base = "http://127.0.0.1:" + workflowPort + "/v1/"
	input := fmt.Sprintf(`{"input": {"steps": %d}}`, stepsInInvocation)
	accepted, err := ask("POST", base+"workflows/sum/invocations", input)
	if err != nil {
		return accepted, err
	}
	return ask("GET", base+"invocations/"+accepted.InvocationID+"?waitMs=30000", "")
}

func invokeDBOS() (answer, error) {
	return ask("POST", fmt.Sprintf("http://127.0.0.1:%s/%d", dbosPort, stepsInInvocation), "")
}

// engine is a server under load, with a figure for each round.
type engine struct {
	invoke                           func() (answer, error)
	cpu                              func() float64
	perSecond, perCPUSecond, latency sample
}

// round has clients each start an invocation, wait for its result and start the next.
func (e *engine) round() {
	latencies := make(sample, invocationsInRound)
	var next atomic.Int64
	var clients errgroup.Group
	cpuBefore, began := e.cpu(), time.Now()
	for range invocationsAtOnce {
		clients.Go(func() error {
			for i := next.Add(1) - 1; i < invocationsInRound; i = next.Add(1) - 1 {
				asked := time.Now()
				got, err := e.invoke()
				if want := stepsInInvocation * (stepsInInvocation - 1) / 2; err != nil || got.Result != want {
					return errors.Join(err, fmt.Errorf("an invocation gave %d, not %d", got.Result, want))
				}
				latencies[i] = time.Since(asked).Seconds() * 1000
			}
			return nil
		})
	}
	check(clients.Wait())
	const steps = invocationsInRound * stepsInInvocation
	e.perSecond = append(e.perSecond, steps/time.Since(began).Seconds())
	e.perCPUSecond = append(e.perCPUSecond, steps/(e.cpu()-cpuBefore))
	e.latency = append(e.latency, latencies.median())
}

func workflows() []row { return append(besideDBOS(), stepsThatMakeFiles()) }

func besideDBOS() []row {
	postgres, stopPostgres := startPostgres()
	defer stopPostgres()
	check(os.Setenv("DATABASE_URL", "postgres://postgres@127.0.0.1:"+postgresPort+"/postgres?sslmode=disable"))
	// A small host has fewer workers by default than there are invocations.
	server, stopServer := start("nativesandbox", "workflow", "serve", "--store", "postgres", "--port", workflowPort,
		"--workflows", filepath.Join(work, "workflows"), "--workers", strconv.Itoa(invocationsAtOnce))
	defer stopServer()
	node, stopNode := start("node", filepath.Join(work, "dbos.js"), dbosPort)
	defer stopNode()
	awaitReply("http://127.0.0.1:" + workflowPort + "/health")
	awaitReply("http://127.0.0.1:" + dbosPort + "/0")

	ourCPU := func() float64 { return cpuSeconds(append(agents(), server, postgres)...) }
	ours := &engine{invoke: invokeOurs, cpu: ourCPU}
	theirs := &engine{invoke: invokeDBOS, cpu: func() float64 { return cpuSeconds(node, postgres) }}
	const warmUps, rounds = 2, 7
	for range warmUps + rounds {
		ours.round()
		theirs.round()
	}
	title := fmt.Sprintf("Workflows of %d steps on PostgreSQL, %d at once", stepsInInvocation, invocationsAtOnce)
	return []row{
		{
			work: title, unit: "steps/s", moreIsBetter: true,
			ours: ours.perSecond[warmUps:],
			peer: "DBOS", theirs: theirs.perSecond[warmUps:], atLeast: 1,
		},
		{
			work: "The same, from start to finish", unit: "ms",
			ours: ours.latency[warmUps:],
			peer: "DBOS", theirs: theirs.latency[warmUps:], atLeast: 1,
		},
		{
			work: "The same, by CPU time with the database's", unit: "steps/s", moreIsBetter: true,
			ours: ours.perCPUSecond[warmUps:],
			peer: "DBOS", theirs: theirs.perCPUSecond[warmUps:],
		},
	}
}

func stepsThatMakeFiles() row {
	making := func(steps int) trial {
		input := fmt.Sprintf(`{"steps": %d}`, steps)
		return timed("nativesandbox", "workflow", "run", filepath.Join(work, "files.js"), "--input", input)
	}
	times := inTurn(3, making(9000), making(4500))
	return row{
		work: "9,000 steps that each make a file", unit: "ms",
		ours: times[0],
		peer: "4,500", theirs: times[1], within: linear,
	}
}
