package workflow

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const testSecret = `sk-"live"-0123456789`

// grantedRig may reach one server of the test's, at process.env.URL, and has a secret for it.
func grantedRig(t *testing.T, handler http.HandlerFunc) *rig {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	allowed, err := egress.ParseAllowlist([]string{host})
	must(t, err)
	secret, err := egress.NewSecret("KEY", testSecret, host)
	must(t, err)
	guard := egress.New(egress.Config{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}).
		For(egress.Policy{
			Allow:        allowed,
			AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
			Secrets:      []egress.Secret{secret},
		})
	t.Cleanup(guard.CloseIdleConnections)
	r := newRig(t)
	r.runner.GrantOf = func(string) Grant {
		env := map[string]string{"URL": server.URL, "KEY": secret.Placeholder}
		return Grant{Guard: guard, Env: env, Secrets: []string{testSecret}}
	}
	return r
}

func TestAGrantOpensTheOutsideToStepsAlone(t *testing.T) {
	t.Parallel()
	calls := make(chan string, 10)
	r := grantedRig(t, func(w http.ResponseWriter, request *http.Request) {
		calls <- request.URL.Path
		fmt.Fprint(w, request.Header.Get("X-Key") == testSecret)
	})
	r.complete(helpers+mainOf(`
		const uses = [() => fetch(process.env.URL), () => setTimeout(() => {}), () => setInterval(() => {}),
			() => crypto.randomUUID(), () => crypto.subtle.digest("SHA-256", new Uint8Array())];
		const outside = await Promise.all(uses.map(async (use) => (await failure(use)).includes("inside a step")));
		const frozen = Date.now();
		const inside = await step("s", async () => {
			const began = [Date.now(), performance.now()];
			let ticks = 0;
			clearTimeout(setTimeout(() => ticks = NaN));
			await new Promise((resolve) => setInterval(() => ++ticks === 3 && resolve(), 10));
			const response = await fetch(process.env.URL + "/once", { headers: { "x-key": process.env.KEY } });
			const digest = await crypto.subtle.digest("SHA-256", crypto.getRandomValues(new Uint8Array(4)));
			return [await response.json(), +new Date() - began[0] >= 30, performance.now() > began[1],
				digest.byteLength,
				(await fetch("https://unlisted.test/").catch((e) => e.message)).includes("--allow-host")];
		});
		return [outside, inside, Date.now() === frozen, performance.now()];
	`)).wantResult(t, `[[true, true, true, true, true], [true, true, true, 32, true], true, 0]`)
	wantEqual(t, len(calls), 1)
}

func TestWithoutAGrantTheErrorNamesTheFlag(t *testing.T) {
	t.Parallel()
	newRig(t).run(mainOf(`await step("s", () => fetch("https://unlisted.test/"))`)).
		wantFailure(t, "exception", "fetch is not defined", "--allow-host")
}

func TestTheEndOfAnAttemptEndsItsCalls(t *testing.T) {
	t.Parallel()
	r := grantedRig(t, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	r.complete(helpers+mainOf(`
		const { URL: url } = process.env;
		const names = (promise) => promise.catch((e) => e.name);
		return [
			await names(step("timeout", () => fetch(url), { timeout: 50 })),
			await names(step("signal", () => fetch(url, { signal: AbortSignal.timeout(50) }))),
			await step("forgotten", () => { fetch(url); setInterval(() => {}, 1); return "done"; }),
			await names(step("callback", () => new Promise(() => setTimeout(() => { throw new RangeError(); })))),
		];`)).wantResult(t, `["TimeoutError", "TimeoutError", "done", "RangeError"]`)
}

func TestASecretThatAServerEchoesReachesNoJournal(t *testing.T) {
	t.Parallel()
	r := grantedRig(t, func(w http.ResponseWriter, request *http.Request) {
		// In this spelling the guard cannot find it.
		fmt.Fprint(w, strings.Replace(strconv.Quote(request.Header.Get("X-Key")), "s", `\u0073`, 1))
	})
	got := r.run(mainOf(`
		const echo = async () => (await fetch(process.env.URL, { headers: { "x-key": process.env.KEY } })).json();
		await step("error", async () => { throw new Error("bad key " + await echo()); }).catch(() => {});
		return step("all", async () => {
			const key = await echo();
			log(key);
			for (const before of ["", "a", "ab"]) await writeFile("f" + before, before + key);
			return [key, JSON.stringify({ key })];
		});`))
	stored, err := json.Marshal([]any{r.entries(), r.record(), got.output})
	must(t, err)
	const tail = "0123456789"
	if got.Error != nil || bytes.Contains(stored, []byte(tail)) || !bytes.Contains(stored, []byte("[secret]")) {
		t.Errorf("got %+v, and stored %s", got.Error, stored)
	}
	var changes []struct{ Data string }
	entries := r.entries()
	must(t, json.Unmarshal(entries[len(entries)-1].Args, &changes))
	wantEqual(t, len(changes), 3)
	for _, change := range changes {
		content, err := base64.StdEncoding.DecodeString(change.Data)
		if err != nil || strings.Contains(string(content), "live") {
			t.Errorf("a file holds %q, %v", content, err)
		}
	}
}

func TestAServerThatFallsSilentFailsTheCall(t *testing.T) {
	t.Parallel()
	r := grantedRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/body" {
			fmt.Fprint(w, "begun")
			w.(http.Flusher).Flush()
		}
		<-request.Context().Done()
	})
	grant := r.runner.GrantOf("")
	grant.silence = 200 * time.Millisecond
	r.runner.GrantOf = func(string) Grant { return grant }
	r.complete(mainOf(`
		const call = (path) => step(path, async () => (await fetch(process.env.URL + path)).text());
		return Promise.all(["/head", "/body"].map((path) => call(path).catch((error) => error.cause.code)));
	`)).wantResult(t, `["ETIMEDOUT", "ETIMEDOUT"]`)
}

func TestAForgottenGrantIsJournaledAsNoFailure(t *testing.T) {
	const call = `(await fetch(url)).text()`
	for name, c := range map[string]struct{ top, body, want string }{
		"fetch":              {``, call, `"up"`},
		"fetch that is safe": {``, `{ try { return await ` + call + `; } catch { return "down"; } }`, `"up"`},
		"a variable":         {``, `process.env.URL === url`, `true`},
		"all variables":      {``, `Object.keys(process.env).length`, `2`},
		"the top level":      {`const { URL: top } = process.env;`, `top === url`, `true`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			code := c.top + mainOf(`
				const url = await step("url", () => process.env.URL);
				await hitl.wait({ title: "t" });
				return step("use", async () => `+c.body+`).catch(() => "failed");`)
			r := grantedRig(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "up") })
			r.run(code)
			grantOf := r.runner.GrantOf
			r.runner.GrantOf = nil
			r.answer("", journal.Answer{Action: "go"})
			_, err := r.try(t.Context(), code)
			wantError(t, err, ErrNeedsGrant)
			r.runner.GrantOf = grantOf
			r.complete(code).wantResult(t, c.want)
		})
	}
}
