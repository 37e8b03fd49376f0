package gateway

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
)

func TestSecretsChangeOneFunctionLiveAndOutliveARestart(t *testing.T) {
	grant := func(o *Options) { o.Grants = []deploy.Grant{{Name: "REGION", Value: "eu"}} }
	r := newRig(t, grant)
	r.deploy("shop", showsEnv)
	r.deploy("other", showsEnv)
	r.serve("local", showsEnv)
	for _, name := range []string{"shop", "local"} {
		r.api("PATCH", "/functions/"+name+"/secrets", `{"KEY":"`+name+`","REGION":"own"}`).has(200, `"name":"KEY"`)
		r.get("/"+name).is(200, "KEY,"+name+" REGION,own")
		r.api("DELETE", "/functions/"+name+"/secrets/REGION", "").has(200)
		r.api("DELETE", "/functions/"+name+"/secrets/REGION", "").has(404, "no such secret")
		r.get("/"+name).is(200, "KEY,"+name+" REGION,eu")
	}
	r.get("/other").is(200, "REGION,eu")

	r = r.restart(grant)
	r.get("/local").has(404)
	r.serve("local", showsEnv)
	r.get("/local").is(200, "KEY,local REGION,eu")
	// They stay through a deploy whose manifest does not ask for them, and a rollback.
	r.api("PUT", "/functions/shop", pack(t, showsEnv), manifestHeader, b64(manifestWith("shop", ""))).has(200)
	r.get("/shop").is(200, "KEY,shop")
	r.api("POST", "/functions/shop/rollback", "").has(200)
	r.get("/shop").is(200, "KEY,shop REGION,eu")

	r.api("DELETE", "/functions/shop", "").has(200)
	r.deploy("shop", showsEnv)
	r.get("/shop").is(200, "REGION,eu")
}

func TestAFunctionThatNeedsASecretToLoadCanHaveItFirst(t *testing.T) {
	r := newRig(t)
	const needs = `const key = process.env.KEY.trim(); export default () => key`
	r.api("PUT", "/functions/f", pack(t, needs)).has(400)
	r.api("PATCH", "/functions/f/secrets", `{"KEY":"k"}`).has(404)
	r.api("PATCH", "/functions/f/secrets?before_deploy=1", `{"KEY":"k"}`).has(200)
	r.api("GET", "/functions", "").is(200, "[]")
	r.api("POST", "/functions", pack(t, needs), nameHeader, "f").has(201)
	r.get("/f").is(200, "k")
	r.api("DELETE", "/functions/f/secrets/KEY", "").has(200)
	r.get("/f").has(502)
}

func TestNoRouteOrLogGivesASecretBack(t *testing.T) {
	const value = "sk_live_0123456789"
	r := newRig(t)
	r.deploy("f", paths(`prints(_, __, env) { console.log(env, JSON.stringify(env), env.KEY); return "printed" },
		throws(_, __, env) { throw new Error(env.KEY) }`))
	answers := []reply{r.api("PATCH", "/functions/f/secrets", `{"KEY":"`+value+`","PEM":"a'\n\"`+value+`x"}`).has(200)}
	r.get("/f/prints").is(200, "printed")
	answers = append(answers,
		r.get("/f/throws").has(500),
		r.api("PUT", "/functions/f", pack(t, "throw new Error(process.env.KEY)")).has(400, "[secret]"),
		r.api("PATCH", "/functions/f/secrets", `{"`+value+`!":"x"}`).has(400, "invalid secret name"),
		r.api("PATCH", "/functions/f/secrets", `{"KEY":`+value).has(400, "invalid json body"),
		r.api("PATCH", "/functions/f/secrets", `{"KEY":"`+value+`\u0000"}`).has(400, "invalid secret"),
		r.api("GET", "/functions/f/secrets/KEY", "").has(405),
	)
	r.awaitLog(`"msg":"console"`, "KEY: '[secret]'")
	for _, path := range []string{"", "/f", "/f/secrets", "/f/versions", "/f/logs"} {
		answers = append(answers, r.api("GET", "/functions"+path, "").has(200))
	}
	for _, answer := range append(answers, reply{body: r.logText()}) {
		if strings.Contains(answer.body, value) {
			t.Errorf("the value is in %s", answer.body)
		}
	}
}

func TestSecretsHaveLimits(t *testing.T) {
	r := newRig(t)
	r.deploy("f", `export default { fetch: (_, env) => env.A.length + env.B.length }`)
	largest := strings.Repeat(`\u0001`, deploy.MaxSecretBytes)
	r.api("PATCH", "/functions/f/secrets", `{"A":"x`+largest+`"}`).has(400, "at most 64 KiB")
	r.api("PATCH", "/functions/f/secrets", `{"A":"`+largest+`","B":"`+largest+`"}`).has(200)
	r.api("PATCH", "/functions/f/secrets", `{"C":"x"}`).has(400, "too many secrets")
	r.get("/f").is(200, "131072")
}

func TestALogIsFollowedAcrossDeploysUntilItsFunctionIsDeleted(t *testing.T) {
	r := newRig(t)
	logs := func(text string) string { return `export default () => (console.log("` + text + `"), "ok")` }
	r.deploy("f", logs("first"))
	r.deploy("other", logs("of another"))
	r.get("/f")
	r.awaitLog("first")
	request, err := http.NewRequest("GET", r.admin.URL+"/_internal/functions/f/logs?follow=1", nil)
	must(t, err)
	request.Header.Set("X-API-Key", testKey)
	response, err := r.client.Do(request)
	must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	readUntil := func(part string) {
		t.Helper()
		for lines.Scan() && !strings.Contains(lines.Text(), part) {
			if strings.Contains(lines.Text(), "of another") {
				t.Errorf("the log has %s", lines.Text())
			}
		}
		if !strings.Contains(lines.Text(), part) {
			t.Fatalf("the log ended before %s: %v", part, lines.Err())
		}
	}
	readUntil(`"text":"first"`)
	r.get("/other")
	r.deploy("f", logs("second"))
	r.get("/f")
	readUntil(`"text":"second"`)
	r.api("DELETE", "/functions/f", "").has(200)
	readUntil(`"msg":"deleted"`)
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("the log goes on with %q, %v", lines.Text(), lines.Err())
	}
}
