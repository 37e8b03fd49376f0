package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	e2bAddress = "127.0.0.1:3000"
	e2bURL     = "http://" + e2bAddress
	e2bKey     = "e2b_00000000000000000000000000000000000000aa"
	e2bClients = 4
)

var e2bClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: e2bClients}}

// serveE2B starts `api` with its defaults, for the SDK and for e2bCall.
func serveE2B() (stop func()) {
	for name, value := range map[string]string{
		"NATIVESANDBOX_API_KEY": e2bKey, "E2B_API_KEY": e2bKey,
		"E2B_API_URL": e2bURL, "E2B_SANDBOX_URL": e2bURL, "E2B_DOMAIN": "e2b.invalid",
	} {
		check(os.Setenv(name, value))
	}
	_, stop = start("nativesandbox", "api", "--listen", e2bAddress)
	awaitReply(e2bURL + "/health")
	return stop
}

func e2bCall(method, path string, body []byte, headers ...string) ([]byte, error) {
	request, err := http.NewRequestWithContext(interrupted, method, e2bURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := e2bClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode > 299 {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, reply)
	}
	return reply, err
}

// createAndRun makes the requests of the SDK's create, commands.run and kill. It times the first two.
func createAndRun() (time.Duration, error) {
	began := time.Now()
	reply, err := e2bCall("POST", "/v2/sandboxes", []byte(`{"templateID":"base"}`), "X-API-Key", e2bKey)
	if err != nil {
		return 0, err
	}
	var created struct{ SandboxID, EnvdAccessToken string }
	if err := json.Unmarshal(reply, &created); err != nil {
		return 0, err
	}
	const process = `{"process":{"cmd":"/bin/bash","args":["-l","-c","true"]},"stdin":false}`
	envelope := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(process))), process...)
	reply, err = e2bCall("POST", "/process.Process/Start", envelope, "Content-Type", "application/connect+json",
		"E2b-Sandbox-Id", created.SandboxID, "E2b-Sandbox-Port", "49983", "X-Access-Token", created.EnvdAccessToken)
	took := time.Since(began)
	if err == nil && !bytes.Contains(reply, []byte("exit status 0")) {
		err = fmt.Errorf("true ended with %q", reply)
	}
	_, killErr := e2bCall("DELETE", "/sandboxes/"+created.SandboxID, nil, "X-API-Key", e2bKey)
	return took, errors.Join(err, killErr)
}

func e2bLatency() []row {
	defer serveE2B()()
	sdk := command("node", filepath.Join(work, "e2b.mjs"))
	sdk.Stderr = os.Stderr
	turns, figures := must(sdk.StdinPipe()), must(sdk.StdoutPipe())
	check(sdk.Start())
	defer func() {
		turns.Close()
		_ = sdk.Wait()
	}()
	bySDK := func() (took float64) {
		must(fmt.Fprintln(turns))
		must(fmt.Fscanln(figures, &took))
		return took
	}
	bare := func() float64 { return must(createAndRun()).Seconds() * 1000 }
	times := inTurn(40, atRest(bySDK), atRest(bare), bubblewrapAtRest())
	return []row{
		{
			work: "E2B's `Sandbox.create()` and one command", unit: "ms", ours: times[0],
			peer: "bubblewrap's run", theirs: times[2], within: 3,
		},
		{
			work: "The same requests, without the SDK", unit: "ms", ours: times[1],
			peer: "bubblewrap's run", theirs: times[2], within: 3,
		},
	}
}

func e2bRate() []row {
	const rounds, round = 12, 5 * time.Second
	defer serveE2B()()
	perSecond := func() float64 {
		var done atomic.Int64
		var clients sync.WaitGroup
		errs := make([]error, e2bClients)
		began := time.Now()
		for i := range e2bClients {
			clients.Go(func() {
				for errs[i] == nil && time.Since(began) < round {
					_, errs[i] = createAndRun()
					done.Add(1)
				}
			})
		}
		clients.Wait()
		check(errors.Join(errs...))
		return float64(done.Load()) / time.Since(began).Seconds()
	}
	var rates sample
	for range rounds {
		rates = append(rates, perSecond())
	}
	return []row{{
		work: "E2B's create, command and kill, a second for a minute", ours: rates, moreIsBetter: true,
		peer: "the goal", theirs: sample{100}, atLeast: 1,
	}}
}
